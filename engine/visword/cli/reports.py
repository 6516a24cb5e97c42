"""How reports and hits are printed."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from visword.cli.output import say, show, show_json, show_table
from visword.cli.status import finish
from visword.search.results import verdict

if TYPE_CHECKING:
    from visword.indexing.pipeline import Report
    from visword.indexing.sync import SyncReport
    from visword.matching.outline import Outline
    from visword.search.results import Hit, Results


def end_with_report(report: Report | SyncReport, as_json: bool, lead: str = "") -> None:
    """Name what was skipped, print the counts, and set the exit status."""
    for item in report.skipped:
        say(f"skipped {item.key}: {item.reason}")
    counts = {name: count for name, count in vars(report).items() if name != "skipped"}
    if as_json:
        show_json(asdict(report))
    else:
        every = counts | {"skipped": len(report.skipped)}
        show(lead + ", ".join(f"{count:,} {name}" for name, count in every.items()))
    finish(sum(counts.values()), len(report.skipped))


def show_hits(results: Results) -> None:
    """A table of hits, without the columns that none of them fills."""
    if not results:
        show("no hits")
        return
    rows = [_cells(rank, hit) for rank, hit in enumerate(results, 1)]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    align = "".join(">" if name in ("#", "score", "inliers") else "<" for name in names)
    show_table([names, *([row[name] for name in names] for row in rows)], align)


def corners(outline: Outline) -> str:
    return " ".join(f"({round(x)}, {round(y)})" for x, y in outline)


def _cells(rank: int, hit: Hit) -> dict[str, str]:
    return {
        "#": str(rank),
        "verdict": verdict(hit),
        "score": f"{hit.score:.5f}",
        "inliers": "" if hit.inliers is None else str(hit.inliers),
        "at x,y,w,h": _box(hit.outline, hit.size) if hit.outline else "",
        "key": hit.key,
        "metadata": json.dumps(hit.metadata, ensure_ascii=False) if hit.metadata else "",
    }


def _box(outline: Outline, size: tuple[int, int]) -> str:
    """The part of the found image that the outline covers, in the form that --region takes."""
    xs, ys = (
        [round(min(max(value, 0), side)) for value in values]
        for values, side in zip(zip(*outline, strict=True), size, strict=True)
    )
    return f"{min(xs)},{min(ys)},{max(xs) - min(xs)},{max(ys) - min(ys)}"
