"""One run of `duplicates`: its options, its stages in order, and what it left out."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress

from visword.backend.protocol import Backend
from visword.collection.duplicates.families import Family, Sorting, families
from visword.collection.duplicates.groups import KINDS, Group
from visword.collection.duplicates.links import find_links
from visword.collection.duplicates.pictures import Pictures
from visword.collection.duplicates.stages import Stages, Status, StoppedError
from visword.collection.duplicates.versions import Versions
from visword.collection.duplicates.views import view_groups
from visword.errors import OptionError
from visword.options import check_choice
from visword.progress import Advance, Progress
from visword.search.options import SearchOptions
from visword.search.searcher import Searcher
from visword.sources.names import Skipped, canonical, is_url
from visword.threads import streamed

type Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Duplicates(Iterator[Group]):
    """Groups, found as they are asked for."""

    def __init__(
        self,
        backend: Backend,
        searcher: Searcher,
        kind: str,
        options: SearchOptions,
        keep: Folders,
        fetch: bool,
        progress: Progress,
    ) -> None:
        """Of the `options`, `mirror`, `confirm` and the filter count."""
        check_choice("kind", kind, KINDS)
        self._kind, self._options, self._keep = kind, options, _prefixes(keep)
        self._pictures = Pictures(backend, searcher.vocabulary, searcher.settings, fetch)
        self._searcher, self._stages = searcher, Stages(progress)
        self._groups = self._run()
        self.unconfirmed: list[Skipped] = []  # would-be copies left out so far, each with why

    def __next__(self) -> Group:
        return next(self._groups)

    @property
    def status(self) -> Status:
        """The current `stage`, and how many of its `total` steps are `done`."""
        return self._stages.status

    def stop(self) -> None:
        """End the iteration soon. Any thread may call it."""
        self._stages.is_stopped = True

    def close(self) -> None:
        self.stop()
        self._groups.close()

    def _run(self) -> Generator[Group]:
        pictures, stages = self._pictures, self._stages
        with suppress(StoppedError):
            with stages.stage("Listing", pictures.backend.count()) as advance:
                pictures.select(self._options.filter, advance)
            if self._kind == "views":
                with stages.stage("Searching", len(pictures)) as advance:
                    yield from view_groups(pictures, self._searcher, self._options, advance)
                return
            links = find_links(pictures, self._options.mirror, self._kind == "edits", stages)
            found = families(links, pictures.twins)
            with stages.stage("Confirming", len(links) + len(found)) as advance:
                for groups, unconfirmed in streamed(lambda each: self._sort(each, advance), found):
                    self.unconfirmed += unconfirmed
                    yield from groups

    def _sort(self, family: Family, advance: Advance) -> tuple[list[Group], list[Skipped]]:
        steps = len(family.links) + 1

        def step() -> None:
            """A family takes about one comparison for each link."""
            nonlocal steps
            advance(int(steps > 1))
            steps -= steps > 1

        versions = Versions(self._pictures, self._options.confirm, self._keep, self._stages.check)
        sorting = Sorting(family, versions, step)
        groups = list(sorting.copies() if self._kind == "copies" else sorting.edits())
        advance(steps)
        return groups, list(versions.unconfirmed.values()) if self._kind == "copies" else []


def _prefixes(keep: Folders) -> list[str]:
    """A folder that is not there is refused: a slip of the pen would make its files the spares."""
    folders = (
        [keep] if isinstance(keep, str | os.PathLike) or not isinstance(keep, Iterable) else keep
    )
    prefixes = []
    for folder in folders:
        if not isinstance(folder, str | os.PathLike):
            raise OptionError(f"keep names folders, not {folder!r}")
        name = os.fspath(folder)
        if not is_url(name) and not os.path.isdir(name):
            raise OptionError(f"keep names folders, and there is none at {name!r}")
        prefixes.append(
            name.rstrip("/") + "/" if is_url(name) else os.path.join(canonical(name), "")
        )
    return prefixes
