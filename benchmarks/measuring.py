"""What the retrieval benchmarks share: arguments, timing, accuracy and tables."""

import argparse
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import Dataset, Query
from benchmarks.shelf import Shelf
from visword import Index, NoFeaturesError, Results
from visword.threads import streamed


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of benchmark images")
    parser.add_argument("work", type=Path, help="a folder for features and indexes, kept for reuse")
    return parser


def milliseconds(call: Callable[..., Any], *given: Any, **options: Any) -> float:
    start = time.perf_counter()
    call(*given, **options)
    return 1000 * (time.perf_counter() - start)


def median_ms(call: Callable[..., Any], items: Iterable[Any], **options: Any) -> float:
    return float(np.median([milliseconds(call, item, **options) for item in items]))


def filled(path: Path, shelf: Shelf, images: Sequence[str], **settings: Any) -> Index:
    """The index at `path`, made or completed so that it holds these images."""
    index = Index.open(path) if path.exists() else Index.create(path, **settings)
    present = set(index)
    index.put_many(shelf.items(image for image in images if image not in present))
    return index


def ask(index: Index, shelf: Shelf, query: Query, k: int, **options: Any) -> Results:
    try:
        return index.search(shelf.get(query.image, query.region), k, region=query.region, **options)
    except NoFeaturesError:
        return Results()


def accuracy(index: Index, shelf: Shelf, dataset: Dataset, **options: Any) -> dict[str, float]:
    scores = {}
    for task in dataset.tasks:

        def ranking(query: Query, depth: int | None = task.depth) -> list[str]:
            k = len(index) if depth is None else depth + len(query.ignored)
            return [hit.key for hit in ask(index, shelf, query, k, **options)]

        scores[task.name] = task.score(streamed(ranking, task.queries))
    return scores


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Markdown, with a column for every name that any row has."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([_cell(row.get(n)) for n in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.{3 if abs(value) < 5 else 1 if abs(value) < 1000 else 0}f}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
