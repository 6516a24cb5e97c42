"""`Index.duplicates` as a background job that runs only a little ahead of its readers."""

import logging
import threading
from typing import TYPE_CHECKING

from visword.errors import ViswordError
from visword.server.answers import ScanState
from visword.server.parameters import NewScan

if TYPE_CHECKING:
    from visword.collection.duplicates.groups import Group
    from visword.collection.duplicates.scan import Duplicates

AHEAD = 200  # groups found beyond the last one that anybody has asked for

log = logging.getLogger(__name__)


class Scan:
    def __init__(self, duplicates: Duplicates, asked: NewScan) -> None:
        self.duplicates, self.asked = duplicates, asked
        self.error: str | None = None
        self.spare_bytes = 0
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
