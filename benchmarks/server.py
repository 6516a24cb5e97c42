"""What HTTP adds to a search, and whether a busy server stays right and level.

    python -m benchmarks.server speed INDEX QUERIES
    python -m benchmarks.server soak INDEX QUERIES --seconds 300

QUERIES is a folder of JPEGs. A real `visword serve` runs on a temporary copy of the index, and its
clients share the machine with it. The two sides of each comparison take turns.
"""

import argparse
import http.client
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.measuring import milliseconds
from visword import Index

BOUNDARY = "visword-benchmark-boundary"
CLIENTS = 32
ROUNDS = 3


class Client:
    """One kept-alive connection, through the standard library, which costs the least CPU."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def send(self, method: str, path: str, image: bytes | None = None) -> tuple[int, Any]:
        head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="image"; filename="q"\r\n\r\n'
        body = image and head.encode() + image + f"\r\n--{BOUNDARY}--\r\n".encode()
        kind = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
        self._connection.request(method, path, body, kind)
        response = self._connection.getresponse()
        return response.status, json.loads(response.read() or "null")

    def search(self, image: bytes) -> Any:
        status, found = self.send("POST", "/search", image)
        if status != 200:
            raise RuntimeError(f"{status}: {found}")
        return found

    def close(self) -> None:
        self._connection.close()


@contextmanager
def serving(path: Path) -> Iterator[tuple[int, psutil.Process]]:
    command = [sys.executable, "-c", "from visword.cli import main; main()", "serve", str(path)]
    with subprocess.Popen(
        [*command, "--port", "0", "--write"], stderr=subprocess.PIPE, text=True
    ) as server:
        assert server.stderr
        try:
            for line in server.stderr:
                if port := re.search(r":(\d+)/ ", line):
                    break
                sys.stderr.write(line)
            else:
                sys.exit("the server did not start")
            ThreadPoolExecutor(1).submit(sys.stderr.writelines, server.stderr)
            yield int(port[1]), psutil.Process(server.pid)
        finally:
            server.terminate()
            server.wait()


def overhead(index: Index, port: int, queries: list[bytes]) -> None:
    times = []
    with closing(Client(port)) as client:
        for turn, query in enumerate(queries[:4] + queries):
            order = (index.search, client.search)[:: 1 if turn % 2 else -1]
            times.append([milliseconds(side, query) for side in order][:: 1 if turn % 2 else -1])
    python, served = np.array(times[4:]).T
    low, middle, high = np.percentile(served - python, [25, 50, 75])
    print(
        f"median of {len(queries)} queries: Python {np.median(python):.1f} ms, "
        f"HTTP {np.median(served):.1f} ms; paired difference {middle:.1f} ms "
        f"(quartiles {low:.1f} and {high:.1f})"
    )


def throughput(index: Index, port: int, queries: list[bytes]) -> None:
    def served() -> None:
        waiting = iter(queries)

        def ask(_: int) -> None:
            with closing(Client(port)) as client:
                for query in waiting:
                    client.search(query)

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(ask, range(CLIENTS)))

    rates = []
    for _ in range(ROUNDS):
        index.search_many(queries[:16], progress=False)  # idle workers exit, and start slowly
        spent = milliseconds(index.search_many, queries, progress=False), milliseconds(served)
        rates.append(1000 * len(queries) / np.array(spent))
        print(f"queries a second: search_many {rates[-1][0]:.1f}, HTTP {rates[-1][1]:.1f}")
    print(f"HTTP over search_many, median: {np.median([b / a for a, b in rates]):.0%}")


def speed(path: Path, queries: list[bytes]) -> None:
    with serving(path) as (port, _), Index.open(path, readonly=True) as index:
        index.warm()
        overhead(index, port, queries[:100])
        throughput(index, port, queries[:160])


def soak(path: Path, queries: list[bytes], seconds: float) -> None:
    kept: set[str] = set()

    def search(first: int) -> Counter[int]:
        with closing(Client(port)) as client:
            turns = itertools.takewhile(is_running, itertools.count(first, CLIENTS))
            return Counter(client.send("POST", "/search", query(turn))[0] for turn in turns)

    def write() -> Counter[int]:
        """Puts without pause, and after each third put removes an earlier one."""
        statuses: Counter[int] = Counter()
        with closing(Client(port)) as client:
            for turn in itertools.takewhile(is_running, itertools.count()):
                steps = [("PUT", f"soak-{turn}", query(turn), kept.add)]
                if turn % 3 == 2:
                    steps.append(("DELETE", f"soak-{turn - 2}", None, kept.discard))
                for method, key, image, note in steps:
                    status, _ = client.send(method, f"/image?key={key}", image)
                    statuses[status] += 1
                    if status == 204:
                        note(key)
        return statuses

    def query(turn: int) -> bytes:
        return queries[turn % len(queries)]

    def is_running(_: object = None) -> bool:
        return time.monotonic() < end

    with serving(path) as (port, server), ThreadPoolExecutor(CLIENTS + 1) as pool:
        end = time.monotonic() + seconds
        writer = pool.submit(write)
        searchers = [pool.submit(search, first) for first in range(CLIENTS)]
        resident = []
        while is_running():
            time.sleep(0.25)
            resident.append(server.memory_info().rss / 1e6)
        searches, writes = sum((each.result() for each in searchers), Counter()), writer.result()
        server.kill()  # what was acknowledged must not depend on a clean stop
    with Index.open(path) as index:
        index.check(progress=False)
        wrong = kept.symmetric_difference(index.keys(prefix="soak-"))
    tenths = [round(np.median(part)) for part in np.array_split(resident, 10)]
    print(f"statuses of searches: {dict(searches)}; of writes: {dict(writes)}")
    print(f"after SIGKILL: {len(kept)} images should remain, and {len(wrong)} writes were lost")
    print(f"resident MB in each tenth of the run: {tenths}; peak {max(resident):.0f}")
    if wrong or searches.keys() - {200, 503} or writes.keys() - {204, 503}:
        sys.exit("the soak failed")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("test", choices=["speed", "soak"])
    parser.add_argument("index", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--seconds", type=float, default=300, help="of the soak")
    given = parser.parse_args()
    queries = [file.read_bytes() for file in sorted(given.queries.glob("*.jpg"))]
    with tempfile.TemporaryDirectory() as folder:
        with Index.open(given.index, readonly=True) as index:
            index.backup(copy := Path(folder, "served.db"))
            print(f"{len(index):,} images; queries of {np.mean([*map(len, queries)]):,.0f} bytes")
        if given.test == "speed":
            speed(copy, queries)
        else:
            soak(copy, queries, given.seconds)


if __name__ == "__main__":
    main()
