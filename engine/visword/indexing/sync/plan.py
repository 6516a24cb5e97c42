"""The changes that bring an index up to date with a survey. Planning changes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import cast

from visword.indexing.sync.matching import (
    Claim,
    Evidence,
    Matching,
    has_path_key,
    is_labelled,
    looks_unchanged,
)
from visword.indexing.sync.report import Change
from visword.indexing.sync.survey import Survey
from visword.sources.names import ImageFile, Skipped
from visword_storage.batch import edited
from visword_storage.catalogue.dropped import Dropped
from visword_storage.catalogue.entries import Entry


@dataclass(frozen=True)
class Move:
    """An edit that gives an entry its key and file."""

    key: str
    source: str
    file_bytes: int | None
    mtime: int | None  # None until changed content has been read, so that a later run reads it

    def __call__[Kind: Entry](self, entry: Kind) -> Kind:
        return replace(entry, **vars(self))


@dataclass
class Plan:
    reunite: list[Dropped] = field(default_factory=list)  # their files were added again
    forget: list[Dropped] = field(default_factory=list)
    remember: list[Dropped] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)  # second entries of a file, with no label
    moves: dict[str, Move] = field(default_factory=dict)  # by the key now
    read: list[ImageFile] = field(default_factory=list)  # under their keys after the moves
    restore: list[Dropped] = field(default_factory=list)  # likewise
    changes: list[Change] = field(default_factory=list)
    unchanged: dict[str, ImageFile] = field(default_factory=dict)  # by key
    left_out: int = 0
    skipped: list[Skipped] = field(default_factory=list)


def plan(
    entries: Iterable[Entry], dropped: Iterable[Dropped], survey: Survey, evidence: Evidence
) -> Plan:
    return _Planner(entries, dropped, survey, evidence).plan


class _Planner:
    def __init__(
        self,
        entries: Iterable[Entry],
        dropped: Iterable[Dropped],
        survey: Survey,
        evidence: Evidence,
    ) -> None:
        self.plan = Plan()
        self._survey, self._evidence = survey, evidence
        self._live = {entry.key: entry for entry in entries}
        self._later: dict[tuple[str, str | None], list[Dropped]] = defaultdict(list)
        waiting = self._still_waiting(dropped)
        claims = [*self._live_claims(), *self._dropped_claims(waiting)]
        self._matching = Matching(claims, survey.files, evidence)
        self._drop_loose()

        owned = (claim for owners in self._matching.owners.values() for claim in owners)
        following = {c.entry.key for c in owned if not c.dropped and has_path_key(c.entry)}
        self._taken = self._live.keys() - following - set(self.plan.drop)
        for source, file in survey.files.items():
            self._settle(file, self._matching.owners.get(source, []))
        self.plan.skipped += survey.skipped

    def _still_waiting(self, dropped: Iterable[Dropped]) -> list[Dropped]:
        """Settle the dropped entries whose files have been added again, and return the others."""
        dropped = list(dropped)
        waiting: list[Dropped] = []
        indexed = {(e.source, e.digest) for e in self._live.values()} if dropped else set()
        for old in dropped:
            live = self._live.get(old.key)
            if old.on_purpose:
                is_void = (old.source, old.digest) in indexed
                (self.plan.forget if is_void else waiting).append(old)
            elif not live or live.digest != old.digest:
                waiting.append(old)
            elif not live.metadata or live.metadata == old.metadata:
                self.plan.reunite.append(old)
                self._live[old.key] = replace(live, metadata=old.metadata)
        return waiting

    def _live_claims(self) -> Iterator[Claim]:
        entries = self._live.values()
        with_labelled_pages = {entry.parent for entry in entries if entry.parent and entry.metadata}
        for entry in entries:
            if not entry.source and entry.key in self._survey.files:  # it was put as pixels
                entry = replace(entry, source=entry.key, digest=None)
            if entry.source and not entry.parent:
                labelled = is_labelled(entry) or entry.key in with_labelled_pages
                yield Claim(entry, self._survey.home(entry.source), labelled)

    def _dropped_claims(self, dropped: list[Dropped]) -> Iterator[Claim]:
        for old in dropped:
            if old.parent:
                self._later[old.parent, old.digest].append(old)
        for old in dropped:
            key_is_free = has_path_key(old) or old.key not in self._live
            if old.source and not old.parent and key_is_free:
                pages = self._later.get((old.key, old.digest), ())
                labelled = is_labelled(old) or any(page.metadata for page in pages)
                yield Claim(old, self._survey.home(old.source), labelled)

    def _drop_loose(self) -> None:
        loose = [claim for claim in self._matching.loose if not claim.dropped]
        files = self._survey.files
        deleted = self._survey.deleted([c.home for c in loose if c.home not in files])
        for claim in loose:
            if claim.home in deleted or claim.home in files:
                self._drop(claim)

    def _drop(self, claim: Claim) -> None:
        self.plan.drop.append(claim.entry.key)
        self.plan.changes.append(Change("removed", claim.entry.key, claim.home))

    def _settle(self, file: ImageFile, owners: list[Claim]) -> None:
        removals = [claim.dropped for claim in owners if claim.dropped and claim.removed]
        keepers = [claim for claim in owners if not claim.removed]
        if removals and not keepers:
            for removal in removals:
                self._follow(removal, file)
            self.plan.left_out += 1
            return
        self.plan.forget += removals

        served = False
        for claim in sorted(keepers, key=lambda claim: _order(claim, file)):
            key = file.key if has_path_key(claim.entry) else claim.entry.key
            if not claim.dropped and not has_path_key(claim.entry):
                self._move(claim, replace(file, key=key))
            elif key in self._taken:
                self._give_way(claim)
                continue
            elif claim.dropped:
                self._restore(claim.dropped, replace(file, key=key))
            else:
                self._move(claim, file)
            self._taken.add(key)
            served = True
        if not served:
            self._add(file)

    def _add(self, file: ImageFile) -> None:
        if file.key in self._taken:
            reason = f"its path is the key of another file, {self._live[file.key].source}"
            self.plan.skipped.append(Skipped(file.key, reason))
        else:
            self.plan.read.append(file)
            self.plan.changes.append(Change("added", file.key, file.source))

    def _give_way(self, claim: Claim) -> None:
        """Another entry has the key of the claim's file."""
        if claim.dropped:
            self.plan.forget += [] if claim.labelled else [claim.dropped]
        elif claim.labelled:
            self._drop(claim)
        else:
            self.plan.remove.append(claim.entry.key)
            self.plan.changes.append(Change("removed", claim.entry.key, claim.home))

    def _move(self, claim: Claim, file: ImageFile) -> None:
        entry = claim.entry
        same = entry.digest is not None and entry.digest == self._matching.digests.get(file.source)
        moved = entry.source != file.source
        if moved or same != looks_unchanged(entry, file):
            stamp = (file.bytes, file.mtime) if same else (entry.file_bytes, None)
            self.plan.moves[entry.key] = Move(file.key, file.source, *stamp)
        if moved:
            self.plan.changes.append(Change("moved", file.key, file.source, entry.source))
        if not same:
            self.plan.read.append(file)
            self.plan.changes.append(Change("replaced", file.key, file.source))
            is_behind_a_link = claim.home == file.source and entry.key != file.key
            if claim.labelled and is_behind_a_link:
                self._keep_until_read(entry, file)
        elif not moved:
            self.plan.unchanged[file.key] = file

    def _keep_until_read(self, entry: Entry, file: ImageFile) -> None:
        """Shards drop an entry to change its key, and its old content would not find this file."""
        (digest,) = self._evidence.digests([file])
        if digest:
            move = Move(file.key, file.source, file.bytes, file.mtime)
            kept = move(Dropped.of(entry, digest=digest))
            self.plan.remember.append(kept)
            self.plan.restore.append(kept)

    def _restore(self, old: Dropped, file: ImageFile) -> None:
        self.plan.restore += self._follow(old, file)
        self.plan.read.append(replace(file, metadata=old.metadata))
        self.plan.changes.append(Change("restored", file.key, file.source, old.source))

    def _follow(self, old: Dropped, file: ImageFile) -> list[Dropped]:
        """Point a dropped file's entries at it, where a run that is interrupted will find them."""
        move = Move(file.key, file.source, file.bytes, file.mtime)
        digest = self._matching.digests.get(file.source) or old.digest
        before = {entry.key: entry for entry in (old, *self._later.get((old.key, old.digest), ()))}
        moved = edited(before, {old.key: lambda entry: replace(move(entry), digest=digest)})
        after = cast(list[Dropped], list(moved.values()))
        if after[0] != old:
            self.plan.forget += before.values()
            self.plan.remember += after
        return after


def _order(claim: Claim, file: ImageFile) -> tuple[int, bool, str]:
    return claim.rank, claim.entry.source != file.source, claim.entry.key
