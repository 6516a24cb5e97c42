"""Time one job in a process of its own, with the visword of any checkout.

The process runs this file alone, so it uses only calls that every release has.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
WARMING_IMAGES = 8


def timed(checkout: Path, job: str, **arguments: object) -> float:
    """Run one of `JOBS` with the code of this checkout."""
    path = os.pathsep.join(str(checkout.resolve() / part) for part in ("engine", "storage"))
    done = subprocess.run(
        [sys.executable, "-P", __file__, job],
        input=json.dumps(arguments),
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return float(done.stdout)


def add(images: list[str], warm: bool, preset: str = "default") -> float:
    """Seconds to add to a new index: once workers run, or else from before the import."""
    start = time.perf_counter()
    from visword import Index

    with tempfile.TemporaryDirectory() as folder:
        if warm:
            with Index.create(Path(folder) / "warming.db", preset=preset) as index:
                index.add(images[:WARMING_IMAGES], progress=False)
        with Index.create(Path(folder) / "timed.db", preset=preset) as index:
            start = time.perf_counter() if warm else start
            index.add(images, progress=False)
            return time.perf_counter() - start


def search(path: str, images: list[str], queries: list[str]) -> float:
    """The median seconds of a search from a file. The index is made if need be, and kept."""
    from statistics import median

    from visword import Index

    with Index.open(path) if Path(path).exists() else Index.create(path) as index:
        index.add(images, progress=False)
        index.warm()
        seconds = []
        for query in queries:
            start = time.perf_counter()
            index.search(query)
            seconds.append(time.perf_counter() - start)
    return median(seconds)


JOBS = {"add": add, "search": search}

if __name__ == "__main__":
    print(JOBS[sys.argv[1]](**json.load(sys.stdin)))
