"""Time and peak memory of every public operation, through Python, the command line and HTTP.

Each runs on a small collection and on one ten times as large, and so do queries: a photo, and the
same at ten times the pixels. DATA is a folder of photos with a folder for each class.
"""

import argparse
import csv
import itertools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil
from PIL import Image

import visword
from benchmarks.datasets import images_in
from benchmarks.measuring import milliseconds, table
from benchmarks.server import Client, serving

Timing = tuple[str, float, float]  # an operation, its milliseconds, and its peak megabytes
REPEATS = 5  # of operations on one image


def watched(
    call: Callable[[], object], repeats: int, process: psutil.Process
) -> tuple[float, float]:
    """The median time, and the most memory that the process and its children held."""
    done, peaks = threading.Event(), [0]

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peaks.append(sum(member.memory_info().rss for member in family))
            if done.wait(0.1):
                return

    (watcher := threading.Thread(target=watch)).start()
    try:
        took = np.median([milliseconds(call) for _ in range(repeats)])
    finally:
        done.set()
        watcher.join()
    return float(took), max(peaks) / 1e6


def in_python() -> Iterator[Timing]:
    with visword.Index.create("python.db") as index:
        names = (f"put{number}" for number in itertools.count())
        once = {
            "add": lambda: index.add("photos"),
            "add, unchanged": lambda: index.add("photos"),
            "sync": lambda: index.sync("photos"),
            "search_many": lambda: index.search_many("photos"),
            "duplicates": lambda: list(index.duplicates()),
            "duplicates, views": lambda: list(index.duplicates("views")),
            "evaluate": lambda: index.evaluate("answers.csv"),
            "pairs": lambda: list(index.pairs()),
            "vectors": index.vectors,
            "check": index.check,
            "compact": index.compact,
            "backup": lambda: index.backup("python-copy.db"),
            "restore": lambda: visword.restore("python-copy.db", "python-restored.db"),
            "add a PDF": lambda: index.add("book.pdf"),
            "remove a PDF": lambda: index.remove(Path("book.pdf")),
            "rebuild": lambda: index.rebuild("python-fast.db", preset="fast"),
            "train": lambda: visword.Vocabulary.train("photos", 1000),
        }
        repeated = {
            "search": lambda: index.search("query.jpg"),
            "search, mirrored": lambda: index.search("query.jpg", mirror=True),
            "search, closer": lambda: index.search("query.jpg", detail=True),
            "search, unconfirmed": lambda: index.search("query.jpg", confirm=False),
            "search by key": lambda: index.search_key(next(iter(index))),
            "compare": lambda: visword.compare("query.jpg", "query.jpg"),
            "put": lambda: index.put(next(names), "query.jpg"),
            "update": lambda: index.update("put0", {"seen": True}),
            "get": lambda: index.get("put0"),
            "list": index.keys,
            "remove": lambda: index.remove(index.keys(prefix="put")[0]),
            "info": index.info,
        }
        for name, call in (once | repeated).items():
            yield name, *watched(call, REPEATS if name in repeated else 1, psutil.Process())


FIRST_SEARCH = "search, compiling its kernels"
COMMANDS = {
    "--help": "--help",
    "create": "create shell.db",
    "add": "add shell.db photos",
    "add, unchanged": "add shell.db photos",
    "sync": "sync shell.db photos",
    "search": "search shell.db query.jpg",
    FIRST_SEARCH: "search shell.db query.jpg",
    "search_many": "search shell.db photos --json",
    "compare": "compare query.jpg query.jpg",
    "duplicates": "duplicates shell.db",
    "duplicates, views": "duplicates shell.db --kind views",
    "evaluate": "evaluate shell.db answers.csv",
    "list": "list shell.db --json",
    "pairs": "pairs shell.db",
    "plot": "plot results shell.db query.jpg -o results.png",
    "info": "info shell.db",
    "check": "check shell.db",
    "compact": "compact shell.db",
    "backup": "backup shell.db shell-copy.db",
    "restore": "restore shell-copy.db shell-restored.db",
    "add a PDF": "add shell-copy.db book.pdf",
    "rebuild": "rebuild shell.db shell-fast.db --preset fast",
    "shard": "shard shell.db shards --shards 2",
    "remove": "remove shell.db --prefix photos/",
    "train": "train shell.vocab photos --words 1000",
    "classify train": "classify train model.npz photos",
    "classify predict": "classify predict model.npz query.jpg",
    "themes": "themes photos --themes 3",
}


def in_a_shell() -> Iterator[Timing]:
    commands = {name: ["-m", "visword", *shlex.split(line)] for name, line in COMMANDS.items()}
    for name, arguments in ({"import": ["-c", "import visword"]} | commands).items():
        environment = os.environ | ({"NUMBA_CACHE_DIR": "empty"} if name == FIRST_SEARCH else {})
        with subprocess.Popen(
            [sys.executable, *arguments], stdout=subprocess.DEVNULL, env=environment
        ) as command:
            yield name, *watched(command.wait, 1, psutil.Process(command.pid))
        if command.returncode:
            raise RuntimeError(f"{name} ended with status {command.returncode}")


def over_http() -> Iterator[Timing]:
    image = Path("query.jpg").read_bytes()
    with serving(Path("python.db")) as (port, server), closing(Client(port)) as client:
        key = quote(client.send("GET", "/images?limit=1")[1]["images"][0]["key"])
        requests = {
            "search": ("POST", "/search", image),
            "search, mirrored": ("POST", "/search?mirror=true", image),
            "search, closer": ("POST", "/search?detail=true", image),
            "search, unconfirmed": ("POST", "/search?confirm=false", image),
            "search by key": ("GET", f"/search?key={key}", None),
            "compare": ("POST", f"/compare?other_key={key}", image),
            "put": ("PUT", "/image?key=put{}", image),
            "update": ("PATCH", "/image?key=put0&metadata=%7B%7D", None),
            "get": ("GET", "/image?key=put0", None),
            "list": ("GET", "/images", None),
            "remove": ("DELETE", "/image?key=put{}", None),
            "info": ("GET", "/info", None),
        }
        for name, request in requests.items():
            numbers = itertools.count()

            def send(request: tuple = request, numbers: Iterator[int] = numbers) -> None:
                method, path, body = request
                status, answer = client.send(method, path.format(next(numbers)), body)
                if status >= 300:
                    raise RuntimeError(f"{path}: {answer}")

            yield name, *watched(send, REPEATS, server)


INTERFACES = {"Python": in_python, "command": in_a_shell, "HTTP": over_http}


def lay_out(photos: list[str], enlargement: float) -> None:
    """One photo in ten is also a query with an answer, and a page of a PDF."""
    for number, photo in enumerate(photos):
        (folder := Path("photos", Path(photo).parent.name)).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder / f"{number}{Path(photo).suffix}")
    asked = images_in(Path("photos"))[::10]
    with open("answers.csv", "w", newline="") as answers:
        csv.writer(answers).writerows([("query", "relevant"), *zip(asked, asked, strict=True)])
    first, *later = (Image.open(photo).convert("RGB") for photo in asked)
    first.save("book.pdf", save_all=True, append_images=later)
    query = Image.open(photos[0]).convert("RGB")
    scale = (enlargement * 1e6 / (query.width * query.height)) ** 0.5
    query.resize((round(query.width * scale), round(query.height * scale))).save("query.jpg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=100, help="in the small collection")
    given = parser.parse_args()

    photos = np.random.default_rng(0).permutation(images_in(given.data)).tolist()
    found: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for factor in (1, 10):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            lay_out(photos[: factor * given.images], factor)
            for interface, run in INTERFACES.items():
                for name, took, peak in run():
                    found.setdefault((name, interface), []).append((took, peak))
    rows = [
        {"operation": name, "through": interface, "ms": small[0], "ms at 10x": large[0]}
        | {"growth": round(large[0] / small[0], 1), "MB": int(small[1]), "MB at 10x": int(large[1])}
        | {"": "worse than linear" if large[0] > 12 * small[0] else ""}
        for (name, interface), (small, large) in sorted(found.items())
    ]
    print(table(rows))


if __name__ == "__main__":
    main()
