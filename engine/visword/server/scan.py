"""`Index.duplicates` as a background job that runs only a little ahead of its readers."""

import logging
import threading
from collections.abc import Iterator

from visword.errors import ViswordError
from visword.server.answers import ScanState

AHEAD = 200  # groups found beyond the last one that anybody has asked for

log = logging.getLogger(__name__)


class Scan:
    def __init__(self, groups: Iterator[tuple[str, ...]], mirror: bool) -> None:
        self.mirror = mirror
        self.error: str | None = None
        self._found: list[tuple[str, ...]] = []
        self._wanted = AHEAD
        self._ended = self._stopped = False
        self._changed = threading.Condition()
        # A daemon, because the generator can only be left when it yields a group.
        threading.Thread(target=self._run, args=[groups], name="visword-scan", daemon=True).start()

    @property
    def state(self) -> ScanState:
        if self._ended:
            return "done" if self.error is None else "failed"
        return "running" if len(self._found) < self._wanted else "paused"

    def read(self, start: int, limit: int) -> tuple[ScanState, int, list[tuple[str, ...]]]:
        """The state, the number of groups so far, and some of them, all of one moment."""
        with self._changed:
            self._wanted = max(self._wanted, start + limit + AHEAD)
            self._changed.notify()
            return self.state, len(self._found), self._found[start : start + limit]

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def _run(self, groups: Iterator[tuple[str, ...]]) -> None:
        try:
            for group in groups:
                with self._changed:
                    self._found.append(group)
                    self._changed.wait_for(lambda: self._stopped or self.state == "running")
                    if self._stopped:
                        break
        except Exception as error:
            self.error = str(error) or type(error).__name__
            if not self._stopped:  # a stopped scan ends by finding its index closed
                log.error(
                    "the scan for duplicates failed: %s",
                    self.error,
                    exc_info=not isinstance(error, ViswordError),
                )
        self._ended = True
