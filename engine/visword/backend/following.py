"""Moving over to another collection when one takes the place of the one that was opened."""

import functools
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from visword.backend.protocol import Backend
from visword.errors import ViswordError
from visword.presets import Settings
from visword_storage.errors import IndexChangedError

if TYPE_CHECKING:
    from visword.vocabulary.vocabulary import Vocabulary

ATTEMPTS = 10


class Opened:
    """A collection, with what is read from it only once. Nothing here suits any other."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        try:
            self.settings = Settings.from_bytes(backend.header("settings"))
        except BaseException:
            backend.close()
            raise

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        from visword.vocabulary.vocabulary import Vocabulary

        name = f"the vocabulary of {self.backend.path}"
        return Vocabulary.from_bytes(self.backend.header("vocabulary"), name)


class Following:
    def __init__(self, backend: Backend) -> None:
        self.latest = Opened(backend)
        self._moving = threading.Lock()

    def current(self) -> Opened:
        """What is at the path now. It takes no writes until they are allowed."""
        if self.latest.backend.is_replaced():
            with self._moving:
                if (old := self.latest.backend).is_replaced():
                    successor = old.successor()
                    successor.is_unexpected = True
                    self.latest = Opened(successor)
                    old.close()
        return self.latest

    def on_one[Result](self, read: Callable[[], Result]) -> Result:
        """Repeat `read` until one collection has served all of it."""
        for _ in range(ATTEMPTS - 1):
            with suppress(IndexChangedError):
                opened = self.current()
                try:
                    result = read()
                except ViswordError:
                    if self.current() is opened:
                        raise
                else:
                    if self.latest is opened:
                        return result
        return read()

    def close(self) -> None:
        with self._moving:
            self.latest.backend.close()
