"""The shards that one process has open, and how calls reach them."""

import contextvars
import enum
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from xxhash import xxh3_128_hexdigest

from visword.cluster.folder import Manifest
from visword.cluster.session import SearchInterruptedError, Visit
from visword.cluster.shard import Shard, callers_layout
from visword.errors import IndexDamagedError, IndexFileError, ShardLostError
from visword.threads import parallel
from visword_storage.store import Store


@dataclass(frozen=True, eq=False)
class Errand:
    """One method, to be called on several shards with arguments of their own."""

    manifest: Manifest
    method: str
    arguments: dict[int, tuple]  # by shard
    visit: str | None  # names the search that this is a step of
    timeout: float


class Patience(enum.Enum):
    """What a call does about a shard that cannot be reached."""

    WAIT = enum.auto()  # until the deadline
    LOOK = enum.auto()  # ask the workers once more
    GLANCE = enum.auto()  # as LOOK, but lose no time over a shard that is known to be lost


class Carrier(Protocol):
    """Takes errands to the processes that have the shards."""

    def carry(self, errand: Errand, patience: Patience) -> dict[int, Any]:
        """By shard, the answer or the exception. A lost one has a `ShardLostError`."""

    def post(self, errand: Errand) -> None:
        """Carry without waiting, and drop the answers."""

    def place(self, manifest: Manifest, shards: range) -> None:
        """Choose where each of these shards will be made, unless it exists."""

    def worker(self, shard: int) -> str | None: ...

    def close(self) -> None: ...


class Host:
    """It is the carrier too, for an index whose shards are all in this process."""

    def __init__(self, root: Path | None, memory: int, readonly: bool = False) -> None:
        """Shards are in the folder `root`, or else in their index's. They share `memory`."""
        self._root, self._memory, self._readonly = root, memory, readonly
        self._shards: dict[Path, Shard] = {}
        self._visits: dict[tuple[str, int], Visit] = {}
        self._opening = threading.Lock()

    def folder(self, manifest: Manifest) -> Path:
        return (self._root or manifest.folder).resolve()

    def open_shards(self, manifest: Manifest) -> list[Shard]:
        ending = f"-{manifest.id}.db"
        return [shard for path, shard in self._shards.copy().items() if path.name.endswith(ending)]

    def carry(self, errand: Errand, patience: Patience = Patience.LOOK) -> dict[int, Any]:
        folder = self.folder(errand.manifest)

        def attempt(number: int) -> Any:
            path = folder / errand.manifest.name(number)
            try:  # in an empty context, so that the caller's layout ends with the call
                return contextvars.Context().run(self._answer, errand, number, path)
            except IndexDamagedError as error:
                return IndexDamagedError(f"shard {path}: {error}")
            except Exception as error:
                return error

        numbers = list(errand.arguments)
        return dict(zip(numbers, parallel(attempt, numbers), strict=True))

    def post(self, errand: Errand) -> None:
        self.carry(errand)

    def place(self, manifest: Manifest, shards: range) -> None:
        pass

    def worker(self, shard: int) -> None:
        return None

    def sweep(self, idle_seconds: float) -> None:
        """Let go of searches that were abandoned, and of files that were deleted."""
        for name, visit in self._visits.copy().items():
            if visit.is_idle_for(idle_seconds):
                self._end(name)
        for path in self._shards.copy():
            if not path.exists():
                self._close(path)

    def close(self) -> None:
        for path in self._shards.copy():
            self._close(path)

    def _answer(self, errand: Errand, number: int, path: Path) -> Any:
        arguments = errand.arguments[number]
        if errand.method == "create":
            return _create(path, errand.manifest, *arguments)
        if errand.visit and errand.method == "end":
            return self._end((errand.visit, number))
        if errand.visit and errand.method != "greet":
            if not (visit := self._visits.get((errand.visit, number))):
                raise SearchInterruptedError(f"the search lost its snapshot of {path}")
            return visit.call(errand.method, arguments)
        shard = self._shard(errand, path)
        callers_layout.set(errand.manifest.layout)
        if errand.method == "copy":
            return _copy(shard, self.folder(*arguments) / arguments[0].name(number))
        if not errand.visit:
            return getattr(shard, errand.method)(*arguments)
        self._end((errand.visit, number))  # if the greeting is a retried one
        visit = self._visits[errand.visit, number] = Visit(shard)
        return visit.call("greet", arguments)

    def _shard(self, errand: Errand, path: Path) -> Shard:
        if not path.is_file():
            raise ShardLostError(f"there is no such file in {path.parent}")
        if not (shard := self._shards.get(path)):
            with self._opening:
                shard = self._shards.get(path) or _open(path, errand, self._readonly)
                self._shards[path] = shard
        siblings = self.open_shards(errand.manifest)
        for sibling in siblings:
            sibling.store.allow(self._memory // len(siblings))
        shard.store.database.timeout = errand.timeout
        return shard

    def _end(self, name: tuple[str, int]) -> None:
        if visit := self._visits.pop(name, None):
            visit.end()

    def _close(self, path: Path) -> None:
        if shard := self._shards.pop(path, None):
            shard.close()


def _open(path: Path, errand: Errand, readonly: bool) -> Shard:
    shard = Shard(path, readonly, errand.timeout)
    try:
        if xxh3_128_hexdigest(shard.header("vocabulary")) != errand.manifest.digest:
            raise IndexFileError(f"{path} has another vocabulary than the rest of its index")
    except BaseException:
        shard.close()
        raise
    return shard


def _create(path: Path, manifest: Manifest, words: int, vocabulary: bytes) -> None:
    if _is_vacant(path):
        header = {"settings": manifest.settings.to_bytes(), "vocabulary": vocabulary}
        Store.create(path, words, header | Shard.header_of(manifest.layout))


def _copy(shard: Shard, path: Path) -> None:
    if _is_vacant(path):
        shard.backup(path)


def _is_vacant(path: Path) -> bool:
    """A shard appears whole or not at all, so one that exists is an earlier attempt's."""
    with suppress(OSError):  # making the file names the cause
        path.parent.mkdir(parents=True, exist_ok=True)
    return not path.exists()
