"""How reports and hits are printed."""

import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

from visword.cli.output import say, show, show_json, show_rows
from visword.cli.status import finish
from visword.search.results import verdict

if TYPE_CHECKING:
    from visword.indexing.pipeline import Report
    from visword.indexing.sync.report import SyncReport
    from visword.matching.outline import Outline
    from visword.search.results import Hit, Results

type Box = tuple[int, int, int, int]  # x, y, width, height

MOST_OF_A_QUERY = 2 / 3  # of its area; a match that covers less leaves room for other things


def end_with_report(
    report: Report | SyncReport, as_json: bool, lead: str = "", name_changes: bool = False
) -> None:
    """Show the report, and set the exit status."""
    show_report(report, as_json, lead, name_changes)
    finish(sum(_counts(report).values()), len(report.skipped))


def show_report(
    report: Report | SyncReport, as_json: bool, lead: str = "", name_changes: bool = False
) -> None:
    """Name what was skipped, and print the counts."""
    for item in report.skipped:
        say(f"skipped {item.key}: {item.reason}")
    show_passed_over(report)
    if as_json:
        fields = asdict(report)
        show_json({name: fields[name] for name in fields if name_changes or name != "changes"})
        return
    for change in getattr(report, "changes", ()) if name_changes else ():
        origin = f" (was {change.before})" if change.before not in (None, change.source) else ""
        key = f" as {change.key}" if change.key != change.source else ""
        show(f"{change.action:8} {change.source}{key}{origin}")
    counts = _counts(report) | {"skipped": len(report.skipped)}
    show(lead + ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    sys.stdout.flush()


def show_passed_over(report: Report | SyncReport) -> None:
    for kind, count in report.passed_over.items():
        say(f"passed over {count:,} {kind} file{'s' * (count > 1)}: {report.advice[kind]}")


def _counts(report: Report | SyncReport) -> dict[str, int]:
    counts = {name: count for name, count in vars(report).items() if isinstance(count, int)}
    if left_out := counts.pop("left_out", 0):
        counts["left out as removed on purpose"] = left_out
    return counts


def show_hits(results: Results) -> None:
    """A table of hits, with their boxes in the query if it shows more than what they match."""
    if not results:
        show("no hits")
        return
    in_query = [_box(hit.query_outline, results.query_size) for hit in results]
    width, height = results.query_size or (0, 0)
    if not any(box and box[2] * box[3] < MOST_OF_A_QUERY * width * height for box in in_query):
        in_query = [None] * len(results)
    rows = [_cells(place + 1, hit, in_query[place]) for place, hit in enumerate(results)]
    show_rows(rows, text=rows[0].keys() - {"#", "score", "inliers"})


def corners(outline: Outline) -> str:
    return " ".join(f"({round(x)}, {round(y)})" for x, y in outline)


def _cells(rank: int, hit: Hit, in_query: Box | None) -> dict[str, str]:
    return {
        "#": str(rank),
        "verdict": verdict(hit),
        "score": f"{hit.score:.5f}",
        "inliers": "" if hit.inliers is None else str(hit.inliers),
        "at x,y,w,h": _as_region(_box(hit.outline, hit.size)),
        "in query": _as_region(in_query),
        "key": hit.key,
        "metadata": json.dumps(hit.metadata, ensure_ascii=False) if hit.metadata else "",
    }


def _box(outline: Outline | None, size: tuple[int, int] | None) -> Box | None:
    """The part of a picture of this size that the outline covers."""
    if not outline or not size:
        return None
    xs, ys = (
        [round(min(max(value, 0), side)) for value in values]
        for values, side in zip(zip(*outline, strict=True), size, strict=True)
    )
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _as_region(box: Box | None) -> str:
    """In the form that --region takes."""
    return ",".join(map(str, box or ()))
