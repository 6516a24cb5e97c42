"""Processes that decode for the server, one picture each at a time: a crash costs that one."""

import contextvars
import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from visword.errors import ImageError
from visword.features.workers import start_workers
from visword.images.isolation import prepare_process
from visword.threads import cores

LONGEST_SECONDS = 120.0  # for one picture
SPARE_IDLE_SECONDS = 60  # a process beyond one for each core exits after this


class Decoders:
    """There are as many processes as threads have needed at once."""

    def __init__(self) -> None:
        self._decoders = [_Decoder(idle_seconds=None) for _ in range(cores())]
        self._choosing = threading.Lock()

    def start(self, count: int) -> None:
        """Start this many of the lasting processes, without waiting for them."""
        for decoder in self._decoders[: count if _may_have_children() else 0]:
            if decoder.busy.acquire(blocking=False):
                try:
                    decoder.start()
                finally:
                    decoder.busy.release()

    def run[Result](self, call: Callable[[], Result]) -> Result:
        if not _may_have_children():
            return contextvars.Context().run(call)
        with self._choosing:
            decoder = next((d for d in self._decoders if d.busy.acquire(blocking=False)), None)
            if decoder is None:
                self._decoders.append(decoder := _Decoder(SPARE_IDLE_SECONDS))
                decoder.busy.acquire()
        try:
            return decoder.run(call)
        finally:
            decoder.busy.release()

    def close(self) -> None:
        for decoder in self._decoders:
            decoder.stop()


class _Decoder:
    def __init__(self, idle_seconds: float | None) -> None:
        self.busy = threading.Lock()
        self._idle_seconds = idle_seconds
        self._process: Any = None

    def start(self) -> None:
        if self._process is None:
            self._process = start_workers(1, self._idle_seconds)
            self._process.submit(prepare_process)

    def run[Result](self, call: Callable[[], Result]) -> Result:
        try:
            return self._submit(call).result(LONGEST_SECONDS)
        except BrokenExecutor:
            self.stop()
            self.start()
            raise ImageError("the decoder crashed on this image, or memory ran out") from None
        except TimeoutError:
            self.stop()
            raise ImageError(f"the image took over {LONGEST_SECONDS:g} s to decode") from None

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.shutdown(kill_workers=True)

    def _submit[Result](self, call: Callable[[], Result]) -> Future[Result]:
        self.start()
        try:
            return self._process.submit(call)
        except BrokenExecutor:  # it died while idle, which is not this picture's fault
            self.stop()
            self.start()
            return self._process.submit(call)


def _may_have_children() -> bool:
    return not multiprocessing.current_process().daemon
