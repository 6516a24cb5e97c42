"""How far a scan has come, for a progress bar and for another thread, which may stop it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from visword.progress import Advance, Progress, progress_bar


class StoppedError(Exception):
    """Unwinds a scan that was asked to stop. It never reaches the caller."""


@dataclass(frozen=True)
class Status:
    stage: str
    done: int
    total: int


class Stages:
    def __init__(self, show: Progress) -> None:
        self._show = show
        self._name, self._done, self._total = "Starting", 0, 0
        self._counting = threading.Lock()
        self.is_stopped = False

    @property
    def status(self) -> Status:
        with self._counting:
            return Status(self._name, self._done, self._total)

    def check(self) -> None:
        if self.is_stopped:
            raise StoppedError

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Advance]:
        with self._counting:
            self._name, self._done, self._total = name, 0, total
        with progress_bar(name, total, self._show, transient=not callable(self._show)) as draw:

            def advance(steps: int) -> None:
                self.check()
                with self._counting:
                    self._done += steps
                draw(steps)

            yield advance
