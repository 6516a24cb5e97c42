"""Running `sync` again whenever the followed folders change."""

import os
import stat
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

import watchfiles

from visword.backend.protocol import Backend
from visword.errors import IndexBusyError
from visword.indexing.sync.report import SyncReport
from visword.sources.names import Skipped

QUIET_MILLISECONDS = 100  # without events, after which a burst of them is over
LONGEST_BURST_MILLISECONDS = 1000
TICK_MILLISECONDS = 250
COPYING_SECONDS = 10.0  # a file that was written to this lately may not be whole yet
RESCAN_SECONDS = 300.0  # network disks and object stores send no events

type Round = Callable[[], tuple[SyncReport, Sequence[str]]]  # and the folders that it walked


def watch(sync: Round, backend: Backend, stop: threading.Event) -> Iterator[SyncReport]:
    """Yield the first round's report, and then each that has news. It ends when `stop` is set."""
    problems = _Problems(backend)
    report, folders = sync()
    yield problems.news_of(report)
    while not stop.is_set():
        watched = _identities(folders)
        due = 0.0  # at once, for what changed before the watch began
        with closing(_ticks(list(watched), str(backend.path), stop)) as ticks:
            for has_changed in ticks:
                if _identities(folders) != watched:
                    break
                if not has_changed and time.monotonic() < due:
                    continue
                try:
                    report, folders = sync()
                except IndexBusyError:
                    due = 0.0
                    continue
                report = problems.news_of(report)
                due = time.monotonic() + min(RESCAN_SECONDS, problems.seconds_to_wait)
                if report.changes or report.skipped:
                    yield report


def _identities(folders: Sequence[str]) -> dict[str, tuple[int, int]]:
    """A watch ends in silence when its folder is replaced, or a disk is mounted on it."""
    found = {}
    for folder in folders:
        with suppress(OSError, ValueError):
            status = os.stat(folder)
            found[folder] = status.st_dev, status.st_ino
    return found


def _ticks(paths: list[str], index_path: str, stop: threading.Event) -> Generator[bool]:
    """Several times a second, whether anything has changed."""

    def is_news(_: watchfiles.Change, path: str) -> bool:
        return path != index_path and not path.startswith((f"{index_path}-", index_path + os.sep))

    if not paths:
        while not stop.wait(TICK_MILLISECONDS / 1000):
            yield False
        return
    events = watchfiles.watch(
        *paths,
        watch_filter=is_news,
        debounce=LONGEST_BURST_MILLISECONDS,
        step=QUIET_MILLISECONDS,
        rust_timeout=TICK_MILLISECONDS,
        yield_on_timeout=True,
        stop_event=stop,
        ignore_permission_denied=True,
    )
    with closing(events), suppress(FileNotFoundError):  # the folder has just gone
        yield from map(bool, events)


class _Problems:
    """Each is reported once, and not while its file may still be being copied."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.seconds_to_wait = RESCAN_SECONDS  # until one that is held back may be reported
        self._reported: set[Skipped] = set()

    def news_of(self, report: SyncReport) -> SyncReport:
        entries = self._backend.find([item.key for item in report.skipped]).values()
        paths = {entry.key: entry.source for entry in entries if entry.source}
        waits = {item: _seconds_to_settle(paths.get(item.key, item.key)) for item in report.skipped}
        settled = [item for item, wait in waits.items() if wait <= 0]
        self.seconds_to_wait = min(
            filter(lambda wait: wait > 0, waits.values()), default=RESCAN_SECONDS
        )
        news = tuple(item for item in settled if item not in self._reported)
        self._reported = set(settled)
        return replace(report, skipped=news)


def _seconds_to_settle(path: str) -> float:
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return 0.0
    age = abs(time.time() - status.st_ctime)  # a copy may set the other times to the original's
    return COPYING_SECONDS - age if stat.S_ISREG(status.st_mode) else 0.0
