"""Moving spare files out of the way, and back. No file is ever deleted or written over."""

import errno
import functools
import itertools
import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from visword.backend.protocol import Backend
from visword.collection.duplicates.groups import Group, Member
from visword.collection.duplicates.spares import check_spare, kept_file, spares_of
from visword.errors import ImageError, OptionError, OutputError
from visword.indexing.labels import Metadata, lacking, with_fields, without_fields
from visword.sources.digests import digest_of_file
from visword.sources.disk import cause
from visword.sources.names import Skipped, canonical, is_url
from visword_storage.batch import Batch
from visword_storage.catalogue.entries import Entry
from visword_storage.lookups import WithLaterPictures

type Put = Callable[[str, str, Metadata], None]  # a key, its file and its metadata


@dataclass(frozen=True)
class MoveReport:
    moved: int = 0  # files
    moved_bytes: int = 0
    skipped: tuple[Skipped, ...] = ()
    undo_list: str | None = None  # its path, if anything was written to it


@dataclass(frozen=True)
class _Move:
    """One line of the list."""

    source: str
    target: str
    digest: str
    pictures: dict[
        str, dict[str, Metadata]
    ]  # by a key of the file: each picture's key and metadata
    kept: str  # the key of the group's first
    lent: Metadata  # the fields that the first was given


def move_spares(backend: Backend, groups: Iterable[Group], folder: str) -> MoveReport:
    """Each line of the list is on disk before its file moves, so a crash can be undone too."""
    backend.require_writable()
    root = Path(canonical(folder))
    try:
        root.mkdir(parents=True, exist_ok=True)
        name = _free_name(root / time.strftime("undo-%Y%m%d-%H%M%S.jsonl"))
        with name.open("x", encoding="ascii") as undo_list:
            outcomes = [
                outcome
                for group in groups
                for outcome in _move_group(backend, group, root, undo_list)
            ]
    except OSError as error:
        raise OutputError(f"cannot write in {root}: {cause(error)}") from error
    if name.stat().st_size == 0:
        name.unlink()
    return _report(outcomes, str(name) if name.exists() else None)


def undo_moves(backend: Backend, put: Put, undo_list: str) -> MoveReport:
    """It can be run again: a file that is back already is only indexed, if it is not."""
    backend.require_writable()
    outcomes: list[int | Skipped] = []
    for move in reversed(_read_list(undo_list)):
        try:
            if os.path.lexists(move.target):
                _rename(Path(move.target), Path(move.source))
                outcomes.append(os.path.getsize(move.source))
            elif not os.path.isfile(move.source) or digest_of_file(move.source) != move.digest:
                raise ImageError(f"it is no longer at {move.target}")
            _restore_entries(backend, put, move)
        except (ImageError, OSError) as error:
            outcomes.append(Skipped(move.source, cause(error)))
    return _report(outcomes, None)


def _report(outcomes: list[int | Skipped], undo_list: str | None) -> MoveReport:
    sizes = [outcome for outcome in outcomes if isinstance(outcome, int)]
    skipped = tuple(outcome for outcome in outcomes if isinstance(outcome, Skipped))
    return MoveReport(len(sizes), sum(sizes), skipped, undo_list)


def _move_group(
    backend: Backend, group: Group, root: Path, undo_list: TextIO
) -> Iterator[int | Skipped]:
    """For each spare file, its size or why it stays."""
    first, spares = spares_of(group)
    by_file = defaultdict(list)
    for spare in spares:
        by_file[spare.source].append(spare)
    for names in by_file.values():
        try:
            yield _move_file(backend, first, names, root, undo_list)
        except (ImageError, OSError) as error:
            yield Skipped(names[0].key, cause(error))


def _move_file(
    backend: Backend, first: Member, names: list[Member], root: Path, undo_list: TextIO
) -> int:
    spare = names[0]
    if spare.source is None or spare.digest is None or is_url(spare.source):
        raise ImageError("it is not a file on this machine")
    source = Path(spare.source)
    if source.is_relative_to(root) or Path(first.source or "").is_relative_to(root):
        raise ImageError(f"it or the copy to keep is in {root} already")
    check_spare(spare, kept_file(first, fetch=True), fetch=True)

    files = backend.read(WithLaterPictures(), [first.key, *(name.key for name in names)])
    own = files.pop(first.key, None)
    lent = lacking(own[0], (entry for entry, *_ in files.values())) if own else {}
    pictures = {
        key: {each.key: each.metadata for each in entries} for key, entries in files.items()
    }
    target = _free_name(root / source.relative_to(source.anchor))
    move = _Move(spare.source, str(target), spare.digest, pictures, first.key, lent)
    print(json.dumps(vars(move)), file=undo_list, flush=True)
    os.fsync(undo_list.fileno())
    _rename(source, target)
    edits = {first.key: functools.partial(with_fields, lent)} if lent else {}
    backend.commit(Batch(drop=list(files), edits=edits))
    return spare.file_bytes or 0


def _free_name(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem} ({number})") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not os.path.lexists(name))


def _rename(source: Path, target: Path) -> None:
    """`os.rename` would replace a file at the target. This raises FileExistsError instead."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except FileExistsError:
        raise FileExistsError(errno.EEXIST, "another file has taken its place") from None
    except OSError:  # another disk, or one without hard links
        _copy(source, target)
    try:
        source.unlink()
    except OSError:
        if source.exists():
            target.unlink()
        raise


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, target.open("xb") as copy:
        try:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())
            shutil.copystat(source, target)
        except BaseException:
            target.unlink()
            raise


def _read_list(path: str) -> list[_Move]:
    try:
        *lines, _unfinished = Path(path).read_text("ascii").split("\n")
        return [_Move(**json.loads(line)) for line in lines]
    except OSError as error:
        raise OptionError(f"cannot read {path}: {cause(error)}") from error
    except (ValueError, TypeError) as error:
        raise OptionError(f"{path} is not a list of moved files") from error


def _restore_entries(backend: Backend, put: Put, move: _Move) -> None:
    for key, pictures in move.pictures.items():
        if backend.find([key]):
            continue
        put(key, move.source, pictures[key])
        edits = {name: functools.partial(replace, metadata=own) for name, own in pictures.items()}
        dropped = [
            Entry(name, (1, 1), None, own, digest=move.digest) for name, own in pictures.items()
        ]
        backend.commit(Batch(forget=dropped, edits=edits))
        backend.commit(Batch(edits={move.kept: functools.partial(without_fields, move.lent)}))
