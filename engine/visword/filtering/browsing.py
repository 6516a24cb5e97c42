"""Leafing through a collection in both directions, with counts."""

from dataclasses import dataclass

from visword.filtering.understanding import Files
from visword.progress import Advance
from visword_storage.catalogue.browsing import Window, window
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.store import Store


@dataclass(frozen=True)
class CountedPage:
    """`earlier` of the `total` images come before these. `previous` is that page's `after`."""

    images: list[Entry]
    total: int
    earlier: int
    previous: str | None


@dataclass(frozen=True)
class Browse:
    matching: Filter
    name: str  # any part of the key, in either case
    after: str | None
    limit: int

    def run(self, store: Store, advance: Advance) -> Window:
        with store.reading() as snapshot:
            return window(snapshot.connection, self.matching, self.name, self.after, self.limit)

    def page(self, files: Files) -> CountedPage:
        windows = files.run(self)
        found = {entry.key: entry for each in windows for entry in each.entries}
        before = sorted({key for each in windows for key in each.keys_before}, reverse=True)
        return CountedPage(
            [found[key] for key in sorted(found)[: self.limit]],
            sum(each.total for each in windows),
            sum(each.earlier for each in windows),
            before[self.limit] if len(before) > self.limit else None,
        )
