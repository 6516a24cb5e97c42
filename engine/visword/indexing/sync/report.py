"""What `sync` did, or in a dry run would do."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from visword.sources.names import Skipped
from visword.sources.passed_over import Leftovers


@dataclass(frozen=True)
class Change:
    action: Literal["added", "restored", "replaced", "moved", "removed"]
    key: str
    source: str
    before: str | None = None  # the source that a moved or restored file had


@dataclass(frozen=True)
class SyncReport(Leftovers):
    """Counts of files. One that has both moved and changed counts under both."""

    added: int = 0  # or restored
    replaced: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: tuple[Skipped, ...] = ()
    left_out: int = 0  # because they were removed from the index on purpose
    changes: tuple[Change, ...] = field(default=(), repr=False, compare=False)


def report(
    changes: Iterable[Change], unchanged: int, skipped: Iterable[Skipped], left_out: int
) -> SyncReport:
    """A file that was skipped was not read, whatever was planned for it."""
    skipped = tuple(skipped)
    unread = {item.key for item in skipped}
    made = tuple(c for c in changes if c.key not in unread or c.action in ("moved", "removed"))
    count = Counter(change.action for change in made)
    added = count["added"] + count["restored"]
    return SyncReport(
        added,
        count["replaced"],
        count["moved"],
        count["removed"],
        unchanged,
        skipped,
        left_out,
        made,
    )
