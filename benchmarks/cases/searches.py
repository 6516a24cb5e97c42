"""Right and wrong matches on drawn cases: python -m benchmarks.cases.searches CASES.

CASES/searches has a folder for each case, with `collection/`, `queries/` and `answers.csv`, which
lists the right matches. Any other match is wrong.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import visword
from benchmarks.measuring import table
from visword.presets import PRESETS

HITS = 60


def score(folder: Path, preset: str) -> dict[str, object]:
    rows = read_answers(folder)
    with (
        tempfile.TemporaryDirectory() as scratch,
        visword.Index.create(f"{scratch}/a.db", preset=preset) as index,
    ):
        index.add(folder / "collection", progress=False)
        answers = index.search_many(folder / "queries", HITS, progress=False)
    matches = {_names(found.query, hit.key) for found in answers for hit in found.matches}
    firsts = {_names(found.query, found[0].key) for found in answers if found}
    return {
        "case": folder.name,
        "right matches": f"{len(matches & rows)} of {len(rows)}",
        "wrong matches": len(matches - rows),
        "first hit right": f"{len(firsts & rows)} of {len({query for query, _ in rows})}",
    }


def read_answers(folder: Path) -> set[tuple[str, str]]:
    with open(folder / "answers.csv", newline="", encoding="utf-8") as file:
        return {_names(row["query"], row["relevant"]) for row in csv.DictReader(file)}


def _names(query: str, found: str) -> tuple[str, str]:
    return Path(query).name, Path(found).name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--only", nargs="+", metavar="CASE")
    parser.add_argument("--preset", choices=PRESETS, default="default")
    asked = parser.parse_args()
    folders = sorted((asked.cases / "searches").iterdir())
    wanted = [folder for folder in folders if folder.name in (asked.only or [folder.name])]
    print(table([score(folder, asked.preset) for folder in wanted]))


if __name__ == "__main__":
    main()
