"""What `duplicates` finds and loses: python -m benchmarks.cases.duplicates CASES [--peer PYTHON].

CASES/duplicates has a folder for each case. A file is named PICTURE__version, and the versions
`best` and `same` are the ones to keep. PYTHON is an interpreter that has imagededup.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import visword

type Groups = Sequence[Sequence[str]]

# imagededup lists each file's neighbours, at its default distance. The largest file is kept.
_PEER = """
import json, os, sys, time
from imagededup.methods import PHash
folder, start = sys.argv[1], time.perf_counter()
near = PHash(verbose=False).find_duplicates(image_dir=folder)
seconds, groups, seen = time.perf_counter() - start, [], set()
for name in sorted(near, key=lambda name: -os.path.getsize(os.path.join(folder, name))):
    if name not in seen and (others := [other for other in near[name] if other not in seen]):
        groups.append([name, *others])
        seen.update(groups[-1])
print(json.dumps([groups, seconds]))
"""


def peer_groups(python: str, folder: Path) -> tuple[Groups, float]:
    ran = subprocess.run([python, "-c", _PEER, folder], capture_output=True, check=True)
    return tuple(json.loads(ran.stdout))  # type: ignore[return-value]


def own_groups(folder: Path, confirm: bool = True) -> tuple[Groups, float]:
    with tempfile.TemporaryDirectory() as scratch, visword.Index.create(f"{scratch}/a.db") as index:
        index.add(folder, progress=False)
        start = time.perf_counter()
        return list(index.duplicates(confirm=confirm, progress=False)), time.perf_counter() - start


def score(folder: Path, groups: Groups) -> str:
    """Pictures with no file left, spare files found behind their own picture, groups led well."""
    files = Counter(_picture(path.name) for path in folder.iterdir())
    left = files - Counter(_picture(key) for group in groups for key in group[1:])
    found = sum(_picture(key) == _picture(group[0]) for group in groups for key in group[1:])
    led = sum(Path(group[0]).stem.endswith(("__best", "__same")) for group in groups)
    spares = files.total() - len(files)
    return f"{len(files) - len(left)} | {found} of {spares} | {led} of {len(groups)}"


def _picture(key: str) -> str:
    return Path(key).name.partition("__")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--only", nargs="+", metavar="CASE")
    parser.add_argument("--no-confirm", action="store_true")
    parser.add_argument("--peer", metavar="PYTHON")
    asked = parser.parse_args()
    print("| case | lost | found | led | seconds |\n| --- | --- | --- | --- | --- |")
    for folder in sorted((asked.cases / "duplicates").iterdir()):
        if folder.name in (asked.only or [folder.name]):
            if asked.peer:
                groups, seconds = peer_groups(asked.peer, folder)
            else:
                groups, seconds = own_groups(folder, not asked.no_confirm)
            print(f"| {folder.name} | {score(folder, groups)} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
