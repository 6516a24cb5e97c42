"""Build the wheel, install it with no extras outside the checkout, and use it.

    check_wheel.py [--python PYTHON] [--git]

It gets the latest libraries, as a user does, and no compiler. It adds with nowhere to keep compiled
kernels, and then adds to, searches and finds the duplicates of an index that release 0.1.0 wrote.
"""

import argparse
import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OLD_INDEX = ROOT / "tests/storage/frozen/1.db.xz"
PHOTOS = Path(str(files("skimage") / "data"))


def install(folder: Path, python: str, from_git: bool) -> Path:
    """Return the folder of the new environment's programs."""
    pip = [sys.executable, "-m", "pip", "-q"]
    source = f"git+{ROOT.as_uri()}"
    if not from_git:
        subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
        (source,) = map(str, folder.glob("*.whl"))
    subprocess.run([python, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    target = ["--python", folder / "venv/bin/python", "install", "--no-compile"]
    subprocess.run([*pip, *target, "--only-binary=:all:", source], check=True)
    return folder / "venv/bin"


def block_caches(folder: Path) -> dict[str, str]:
    """Permissions do not bind root, so files stand where the cache folders would go."""
    for package in folder.glob("venv/lib/*/site-packages/visword*/**/__init__.py"):
        (package.parent / "__pycache__").touch()
    (folder / "home").touch()
    return {"HOME": str(folder / "home"), "PATH": os.devnull}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--git", action="store_true", help="install from the checkout's git URL")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs, environment = install(folder, given.python, given.git), block_caches(folder)

        def visword(*arguments: object) -> subprocess.CompletedProcess[str]:
            command = [programs / "visword", *map(str, arguments)]
            return subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )

        added = visword("add", "index.db", PHOTOS / "motorcycle_left.png", PHOTOS / "coffee.png")
        assert added.returncode == 0, added.stderr
        environment["NUMBA_CACHE_DIR"] = str(folder / "kernels")
        found = visword("search", "index.db", PHOTOS / "motorcycle_right.png", "--json")
        assert found.returncode == 0, found.stderr
        best = json.loads(found.stdout)["hits"][0]
        assert best["match"] and best["key"].endswith("motorcycle_left.png"), best
        (folder / "old.db").write_bytes(lzma.decompress(OLD_INDEX.read_bytes()))
        found = visword("search", "old.db", PHOTOS / "coffee.png", "--json")
        assert json.loads(found.stdout)["hits"][0]["key"] == "coffee", found.stderr
        twins = [shutil.copy(PHOTOS / "coins.png", folder / name) for name in ("a.png", "b.png")]
        assert visword("add", "old.db", *twins).returncode == 0
        groups = visword("duplicates", "old.db")
        assert sorted(groups.stdout.split()) == list(map(str, twins)), groups.stderr
        refused = visword("serve", "index.db")
        assert refused.returncode and 'pip install ".[server]"' in refused.stderr, refused.stderr
        assert list(folder.glob("venv/lib/*/site-packages/visword/server/**/index.html"))
    print("The installed package adds, searches and finds duplicates.")


if __name__ == "__main__":
    main()
