"""Putting off Ctrl-C while locks and connections change hands, where it would leak them."""

import functools
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


class _Deferral:
    """Python runs signal handlers in the main thread alone, so others need none of this."""

    def __init__(self) -> None:
        self._handler: Any = None  # the program's own, while ours stands in for it
        self._is_pending = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        if self._handler or not _in_main_thread() or not callable(signal.getsignal(signal.SIGINT)):
            yield
            return
        self._handler = handler = signal.signal(signal.SIGINT, self._note)
        try:
            yield
        finally:
            self._handler = None
            signal.signal(signal.SIGINT, handler)
            self._deliver_to(handler)

    def allow_now(self) -> None:
        """For a long wait inside `deferred`, at a point where an exception is safe."""
        if self._handler and _in_main_thread():
            self._deliver_to(self._handler)

    def _note(self, number: int, frame: object) -> None:
        self._is_pending = True

    def _deliver_to(self, handler: Any) -> None:
        was_pending, self._is_pending = self._is_pending, False
        if was_pending:
            handler(signal.SIGINT, None)


class _Shielded[Value](AbstractContextManager[Value]):
    def __init__(self, manager: AbstractContextManager[Value]) -> None:
        self._manager = manager

    def __enter__(self) -> Value:
        is_entered = False
        try:
            with deferred():
                value, is_entered = self._manager.__enter__(), True
        except BaseException as error:
            if is_entered:
                self.__exit__(type(error), error, error.__traceback__)
            raise
        return value

    def __exit__(self, *exception: Any) -> bool | None:
        with deferred():
            return self._manager.__exit__(*exception)


def shielded_contextmanager[**Given, Value](
    function: Callable[Given, Iterator[Value]],
) -> Callable[Given, AbstractContextManager[Value]]:
    """`contextmanager`, but Ctrl-C can interrupt only the caller's block."""
    manager = contextmanager(function)

    @functools.wraps(function)
    def shielded(*arguments: Given.args, **options: Given.kwargs) -> _Shielded[Value]:
        return _Shielded(manager(*arguments, **options))

    return shielded


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


_deferral = _Deferral()
deferred, allow_now = _deferral.deferred, _deferral.allow_now
