"""Which file each entry belongs to. Content decides first, and the path only where it cannot."""

import bisect
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from visword.sources.names import ImageFile, is_url
from visword_storage.catalogue.dropped import Dropped
from visword_storage.catalogue.entries import Entry

# Telling whether a file was only retagged costs decoding it, so few files are asked.
MOST_TAG_BYTES = 256 << 10
FEW_FILES = 256  # of more, only one with the same name is compared with a dropped entry


@dataclass(frozen=True, eq=False, slots=True)
class Claim:
    """An entry, in the index or dropped from it, that wants its file."""

    entry: Entry
    home: str  # where its file was last seen
    labelled: bool  # it has a chosen key or metadata, on any of its file's pictures

    @property
    def dropped(self) -> Dropped | None:
        return self.entry if isinstance(self.entry, Dropped) else None

    @property
    def removed(self) -> bool:
        return isinstance(self.entry, Dropped) and self.entry.on_purpose

    @property
    def rank(self) -> int:
        """Of two claims to one file, the lower wins: that with more to lose."""
        if self.labelled:
            return 1 if self.dropped else 0
        return 2 if not self.dropped else 3 if self.removed else 4


class Evidence(Protocol):
    """What matching asks of files and of the index. None stands for an answer that is unknown."""

    def digests(self, files: Sequence[ImageFile]) -> Iterable[str | None]: ...

    def pictures(self, files: Sequence[ImageFile]) -> Iterable[str | None]:
        """Digests of what files show, which their tags do not change."""

    def stored_pictures(self, entries: Sequence[Entry]) -> Iterable[str | None]: ...

    def is_at(self, source: str, entry: Entry) -> bool:
        """Whether a file outside the walk still has the entry's content."""


def is_labelled(entry: Entry) -> bool:
    return bool(entry.metadata) or not has_path_key(entry)


def has_path_key(entry: Entry) -> bool:
    """Such a key follows the file. Any other was chosen, and stays."""
    return entry.key == entry.source


def looks_unchanged(entry: Entry, file: ImageFile) -> bool:
    return (entry.file_bytes, entry.mtime) == (file.bytes, file.mtime)


class Matching:
    """Gives claims their files in rounds, each for the claims and files that are left."""

    def __init__(
        self, claims: Sequence[Claim], files: Mapping[str, ImageFile], evidence: Evidence
    ) -> None:
        self.owners: dict[str, list[Claim]] = {}  # by source; each file's, if it has any
        self.digests: dict[str, str | None] = {}  # by source; of files that a claim might own
        self.loose = list(claims)  # those with no file
        self._seen_elsewhere: set[Claim] = set()  # their pictures are at other paths now
        self._files, self._evidence = files, evidence
        self._find_digests()
        self._match_in_place()
        self._match_beside_backups()
        self._match_digests()
        self._match_pictures()
        self._match_paths()

    def _find_digests(self) -> None:
        """A file is not read if its path, size and time are an entry's, and nothing else's."""
        by_stamp: dict[tuple[int | None, int | None], str | None] = {}
        for entry in (claim.entry for claim in self.loose):
            stamp = entry.file_bytes, entry.mtime
            if by_stamp.setdefault(stamp, entry.digest) != entry.digest:
                by_stamp[stamp] = None
        # A file that was away is always read, since any other may have come in its place.
        watched = (claim for claim in self.loose if not claim.dropped or claim.removed)
        in_place = {
            file.source: claim.entry.digest
            for claim in watched
            if (file := self._files.get(claim.home)) and looks_unchanged(claim.entry, file)
        }
        strays = {(f.bytes, f.mtime) for f in self._files.values() if f.source not in in_place}
        for source, digest in in_place.items():
            stamp = self._files[source].bytes, self._files[source].mtime
            if (by_stamp[stamp] and stamp not in strays) or is_url(source):  # its time is an ETag
                self.digests[source] = digest

        sizes = {size for size, _ in by_stamp}
        others = (file for source, file in self._files.items() if source not in self.digests)
        unknown = [file for file in others if file.bytes in sizes]
        for file, digest in zip(unknown, self._evidence.digests(unknown), strict=True):
            self.digests[file.source] = digest or by_stamp.get((file.bytes, file.mtime))

    def _match_in_place(self) -> None:
        def is_in_place(claim: Claim) -> bool:
            if not claim.entry.digest or self.digests.get(claim.home) != claim.entry.digest:
                return False
            # A copy that was renamed into the place of a dropped file has the better claim.
            return not claim.dropped or looks_unchanged(claim.entry, self._files[claim.home])

        self._give({claim: claim.home for claim in self.loose if is_in_place(claim)})

    def _match_beside_backups(self) -> None:
        """A tool that retags a file may keep the original under another name, as ExifTool does."""
        free = {source: self.digests.get(source) for source in self._free()}
        copies, known = set(free.values()), {claim.entry.digest for claim in self.loose}
        claims = [
            claim
            for claim in self.loose
            if claim.labelled
            and not claim.dropped
            and claim.entry.digest in copies
            and claim.home in free
            and free[claim.home] not in known
        ]
        if claims:
            stored = self._evidence.stored_pictures([claim.entry for claim in claims])
            shown = self._evidence.pictures([self._files[claim.home] for claim in claims])
            marks = zip(claims, stored, shown, strict=True)
            self._give({claim: claim.home for claim, old, new in marks if old and old == new})

    def _match_digests(self) -> None:
        free = {source: self.digests.get(source) for source in self._free()}
        self._match_by({claim: claim.entry.digest for claim in self.loose}, free)

    def _match_pictures(self) -> None:
        """Follow files whose tags have changed, if a label or a removal depends on it."""
        if not any(claim.labelled or claim.removed for claim in self.loose):
            return
        free = [self._files[source] for source in self._free()]
        sizes = sorted(file.bytes for file in free)
        names = {os.path.basename(file.source) for file in free}
        claims = [
            claim
            for claim in self.loose
            if _is_one_picture(claim.entry)
            and _is_near(claim.entry.file_bytes, sizes)
            and (not claim.dropped or len(free) <= FEW_FILES or _name(claim) in names)
            and self._has_left(claim)
        ]
        if not any(claim.labelled or claim.removed for claim in claims):
            return
        sizes = sorted(claim.entry.file_bytes or 0 for claim in claims)
        free = [file for file in free if _is_near(file.bytes, sizes)]
        if len(free) > FEW_FILES and all(claim.dropped for claim in claims):
            names = set(map(_name, claims))
            free = [file for file in free if os.path.basename(file.source) in names]

        live = [claim for claim in claims if not claim.dropped]
        stored = self._evidence.stored_pictures([claim.entry for claim in live])
        wanted = dict(zip(live, stored, strict=True))
        wanted |= {claim: claim.dropped.pixel_digest for claim in claims if claim.dropped}
        shown = zip((file.source for file in free), self._evidence.pictures(free), strict=True)
        self._match_by(wanted, dict(shown))
        found = [file for file in free if file.source in self.owners]
        digests = self._evidence.digests(found)
        self.digests |= zip((file.source for file in found), digests, strict=True)

    def _match_paths(self) -> None:
        """A picture that is nowhere else was edited, if no known picture has taken its place."""
        # Of two new copies of a picture that has moved, either may be the one that moved.
        arrived = ((source, claims[0]) for source, claims in self.owners.items())
        moved = {self.digests.get(source) for source, claim in arrived if claim.home != source}
        moved.discard(None)
        free = {source for source in self._free() if self.digests.get(source) not in moved}
        # Of two old copies of one that has moved, likewise. The other is not taken for edited.
        unseen = (claim for claim in self.loose if claim not in self._seen_elsewhere)
        edited = (claim for claim in unseen if not claim.dropped and claim.home in free)
        self._give({claim: claim.home for claim in edited})

    def _match_by(self, wanted: Mapping[Claim, str | None], free: Mapping[str, str | None]) -> None:
        """Match claims and files that have the same mark. The claims of one file stay together."""
        sources = _grouped((mark, source) for source, mark in free.items() if mark)
        claims = _grouped(
            (mark, claim)
            for claim, mark in wanted.items()
            if mark and mark in sources and self._has_left(claim)
        )
        found: dict[Claim, str] = {}
        for mark, rivals in claims.items():
            self._seen_elsewhere.update(rivals)
            by_file = _grouped(((claim.home, bool(claim.dropped)), claim) for claim in rivals)
            by_rank = _grouped((min(c.rank for c in group), group) for group in by_file.values())
            for rank in sorted(by_rank):
                found |= _most_alike(by_rank[rank], sources[mark])
        self._give(found)

    def _has_left(self, claim: Claim) -> bool:
        return claim.home in self._files or not self._evidence.is_at(claim.home, claim.entry)

    def _free(self) -> list[str]:
        return [source for source in self._files if source not in self.owners]

    def _give(self, sources: Mapping[Claim, str]) -> None:
        for claim, source in sources.items():
            self.owners.setdefault(source, []).append(claim)
        self.loose = [claim for claim in self.loose if claim not in sources]


def _most_alike(groups: list[list[Claim]], sources: list[str]) -> dict[Claim, str]:
    """Of identical files, each group takes out of `sources` the one whose path ends most alike."""
    found: dict[Claim, str] = {}
    has_choice = len(groups) > 1 or len(sources) > 1
    deepest = max(len(_parts(group[0].home)) for group in groups) if has_choice else 0
    for depth in range(deepest, -1, -1):
        endings = _grouped((_parts(source)[:depth], source) for source in reversed(sources))
        for group in groups:
            alike = endings.get(_parts(group[0].home)[:depth])
            if alike and group[0] not in found:
                found |= dict.fromkeys(group, alike.pop())
        taken = set(found.values())
        sources[:] = [source for source in sources if source not in taken]
    return found


def _parts(source: str) -> tuple[str, ...]:
    """From the file's name upwards."""
    return tuple(reversed(source.replace(os.sep, "/").split("/")))


def _name(claim: Claim) -> str:
    return os.path.basename(claim.home)


def _is_one_picture(entry: Entry) -> bool:
    """A first page or shot does not tell its file from others with the same cover."""
    return entry.page is None and entry.time is None


def _is_near(size: int | None, sizes: list[int]) -> bool:
    if size is None:
        return False
    first = bisect.bisect_left(sizes, size - MOST_TAG_BYTES)
    return first < len(sizes) and sizes[first] <= size + MOST_TAG_BYTES


def _grouped[Key: Hashable, Item](pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return dict(groups)
