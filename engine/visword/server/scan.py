"""`Index.duplicates` as a background job that runs only a little ahead of its readers."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from visword.backend.info import Turnover
from visword.errors import ViswordError
from visword.index import Index
from visword.server.answers import ScanState
from visword.server.parameters import NewScan

if TYPE_CHECKING:
    from visword.collection.duplicates.groups import Group
    from visword.collection.duplicates.scan import Duplicates

AHEAD = 200  # groups found beyond the last one that anybody has asked for

log = logging.getLogger(__name__)


class Scan:
    def __init__(self, index: Index, duplicates: Duplicates, asked: NewScan) -> None:
        self.id = secrets.token_hex(8)
        self.removals: set[str] = set()  # the names of those that took its spares
        self._index = index
        self._seen = self._contents()
        self.duplicates, self.asked = duplicates, asked
        self.error: str | None = None
        self.spares = self.spare_bytes = 0
        self._found: list[Group] = []
        self._wanted = AHEAD
        self._ended = self._stopped = False
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name="visword-scan", daemon=True).start()

    @property
    def state(self) -> ScanState:
        if self._stopped:
            return "stopped"
        if self._ended:
            return "done" if self.error is None else "failed"
        return "running" if len(self._found) < self._wanted else "paused"

    @property
    def is_stale(self) -> bool:
        return self._contents() != self._seen

    @contextmanager
    def own_change(self) -> Iterator[None]:
        """Removing its spares, or bringing them back, leaves a scan as true as it was."""
        was_stale = self.is_stale
        yield
        if not was_stale:
            self._seen = self._contents()

    def _contents(self) -> object:
        backend = self._index.backend
        return backend, backend.run(Turnover())

    def read(self, start: int, limit: int) -> tuple[ScanState, int, list[Group]]:
        """The state, the number of groups so far, and some of them, all of one moment."""
        with self._changed:
            self._wanted = max(self._wanted, start + limit + AHEAD)
            self._changed.notify()
            return self.state, len(self._found), self._found[start : start + limit]

    def stop(self) -> None:
        with self._changed:
            self._stopped = not self._ended
            self.duplicates.stop()
            self._changed.notify()

    def _run(self) -> None:
        try:
            for group in self.duplicates:
                with self._changed:
                    self._found.append(group)
                    self.spare_bytes += group.spare_bytes
                    self.spares += len(group) - 1 if group.kind == "copies" else 0
                    self._changed.wait_for(lambda: self.state != "paused")
                    if self._stopped:
                        break
        except Exception as error:
            if not self._stopped:  # a stopped scan may end by finding its index closed
                self.error = str(error) or type(error).__name__
                log.error(
                    "the scan for duplicates failed: %s",
                    self.error,
                    exc_info=not isinstance(error, ViswordError),
                )
        self._ended = True


@dataclass
class Scans:
    latest: Scan | None = None
