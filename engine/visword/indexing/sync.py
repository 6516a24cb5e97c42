"""Working out how an index differs from the folders that it follows."""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from visword.errors import ImageError
from visword.indexing.pipeline import is_current
from visword.sources.digests import digest_of
from visword.sources.files import ImageFile, Skipped, describe, find_files, is_url, read_file
from visword.threads import streamed
from visword_storage.catalogue.entries import Entry

# An empty folder that held this many images is taken for a disk that is not mounted.
LEAST_IMAGES_OF_A_DISK = 100


@dataclass(frozen=True)
class SyncReport:
    """What `sync` did, or in a dry run would do."""

    added: int = 0
    replaced: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: tuple[Skipped, ...] = ()


@dataclass(frozen=True)
class Plan:
    new: list[ImageFile]
    changed: list[ImageFile]  # under the keys that they have in the index
    moves: dict[str, ImageFile]  # from the key now, to the file under its key afterwards
    gone: list[str]
    unchanged: int
    skipped: list[Skipped]

    def report(self) -> SyncReport:
        new, changed, moves, gone = map(len, (self.new, self.changed, self.moves, self.gone))
        return SyncReport(new, changed, moves, gone, self.unchanged, tuple(self.skipped))


def plan(entries: Iterable[Entry], roots: Sequence[str]) -> Plan:
    """Compare an index's entries with the files under canonical `roots`."""
    unseen: dict[str, list[Entry]] = defaultdict(list)
    keys = set()
    for entry in entries:
        keys.add(entry.key)
        if entry.source:
            unseen[entry.source].append(entry)

    new, changed, skipped, unchanged, filled = [], [], [], 0, set[str]()
    for file in find_files(roots):
        if isinstance(file, Skipped):
            skipped.append(file)
            continue
        filled.update(root for root in roots if root not in filled and _is_under(file.source, root))
        owners = unseen.pop(file.source, [])
        stale = [replace(file, key=entry.key) for entry in owners if not is_current(entry, file)]
        changed += stale
        unchanged += len(owners) - len(stale)
        new += [] if owners else [file]

    moves = _moves(new, unseen, keys)
    arrived = {file.source for file in moves.values()}
    lost = {
        source: left
        for source, owners in unseen.items()
        if any(_is_under(source, root) for root in roots)
        and (left := [entry.key for entry in owners if entry.key not in moves])
        and _is_gone(source)
    }
    skipped += _unmounted(lost, [root for root in roots if root not in filled], skipped)
    gone = [
        key
        for source, left in lost.items()
        if not any(_is_under(source, doubtful.key) for doubtful in skipped)
        for key in left
    ]
    new = [file for file in new if file.source not in arrived]
    return Plan(new, changed, moves, gone, unchanged, skipped)


def _is_under(source: str, root: str) -> bool:
    """Archive members are named `zip://member::archive`."""
    places = (source, source.partition("::")[2]) if is_url(source) else (source,)
    folder = root.rstrip("/" if is_url(root) else os.sep) + ("/" if is_url(root) else os.sep)
    return any(place == root or place.startswith(folder) for place in places)


def _is_gone(source: str) -> bool:
    """A file that the walk passes over, but that was added by name, is still there."""
    return isinstance(describe(source), Skipped) if is_url(source) else not os.path.lexists(source)


def _moves(
    new: list[ImageFile], unseen: dict[str, list[Entry]], keys: set[str]
) -> dict[str, ImageFile]:
    """Pair new files with vanished ones of the same content, wherever those were."""
    sizes = {file.bytes for file in new}
    vanished: dict[str | None, list[list[Entry]]] = defaultdict(list)
    for source, owners in unseen.items():
        if owners[0].digest and owners[0].file_bytes in sizes and _is_gone(source):
            vanished[owners[0].digest].append(owners)
    sizes = {owners[0].file_bytes or 0 for group in vanished.values() for owners in group}

    moves = {}
    suspects = [file for file in new if file.bytes in sizes and file.key not in keys]
    for file, digest in zip(suspects, streamed(_digest, suspects), strict=True):
        if group := vanished.get(digest):
            # Of several identical files, the one whose path ends most alike is the one that moved.
            owners = max(group, key=functools.partial(_likeness, file))
            group.remove(owners)
            for entry in owners:
                chosen = entry.key != entry.source
                moves[entry.key] = replace(file, key=entry.key) if chosen else file
    return moves


def _likeness(file: ImageFile, owners: list[Entry]) -> list[bool]:
    paths = (reversed(PurePath(path or "").parts) for path in (file.source, owners[0].source))
    return [new == old for new, old in zip(*paths, strict=False)]


def _digest(file: ImageFile) -> str | None:
    try:
        return digest_of(read_file(file.source))
    except ImageError:
        return None


def _unmounted(
    lost: dict[str, list[str]], empty_roots: list[str], skipped: list[Skipped]
) -> list[Skipped]:
    """The folders whose missing images are kept, because they look like a disk that is away."""
    named = {item.key for item in skipped}
    folders = [
        root
        for root in empty_roots
        if root not in named and any(_is_under(source, root) for source in lost)
    ]
    homes = Counter(_nearest_folder(source) for source in lost if not is_url(source))
    folders += [
        home
        for home, count in homes.items()
        if count >= LEAST_IMAGES_OF_A_DISK
        and not any(_is_under(home, known) for known in (*named, *folders))
        and not os.listdir(home)
    ]
    reason = "the folder is empty, as if not mounted, so its images stay; use remove to drop them"
    return [Skipped(folder, reason) for folder in folders]


def _nearest_folder(path: str) -> str:
    while not os.path.isdir(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path
