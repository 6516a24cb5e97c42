"""The index as requests use it: warmed in the background, and followed when it is replaced."""

import contextvars
import logging
import threading
from collections.abc import Callable

from visword.backend.protocol import Backend
from visword.errors import ViswordError
from visword.images import isolation
from visword.index import Index
from visword.server.decoders import Decoders
from visword.threads import cores
from visword_storage.errors import IndexChangedError

LONGEST_STOP_SECONDS = 10  # warming cannot be stopped while it compiles, or on other machines

log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


class Served:
    def __init__(self, index: Index) -> None:
        self._index, self._decoders = index, Decoders()
        self._backend: Backend | None = None
        self._warm: Backend | None = None
        self._warming: threading.Thread | None = None
        self._stopping = False
        self._moving = threading.Lock()

    def start(self) -> None:
        """Not before the application runs: a server that preloads it will fork first."""
        if self._backend is None:
            self._decoders.start(1)
            self._follow()

    @property
    def is_warm(self) -> bool:
        return self._warm is self._backend is not None

    def read[Result](self, work: Callable[[], Result]) -> Result:
        """Do work that changes nothing, all of it on one file."""
        return self._index._following.on_one(lambda: self.write(work))

    def write[Result](self, work: Callable[[], Result]) -> Result:
        """Do work once, with what it decodes decoded outside this process."""
        self._follow()
        context = contextvars.copy_context()
        context.run(isolation.elsewhere.set, self._decoders.run)
        return context.run(work)

    def close(self) -> None:
        self._stopping = True
        if self._warming:
            self._warming.join(LONGEST_STOP_SECONDS)
        self._decoders.close()

    def _follow(self) -> None:
        if self._index.backend is self._backend:
            return
        with self._moving:
            if (backend := self._index.backend) is not self._backend:
                if self._backend:
                    log.info("%s was replaced; serving the new index.", backend.path)
                self._index.reopen()
                self._backend = backend
                self._warming = threading.Thread(
                    target=self._warm_up, args=[backend], name="visword-warming", daemon=True
                )
                self._warming.start()

    def _warm_up(self, backend: Backend) -> None:
        def stop_if_asked(done: int, total: int | None) -> None:
            if self._stopping or backend is not self._backend:
                raise _Stopped

        try:
            self._index.warm(progress=stop_if_asked)
        except _Stopped, IndexChangedError:
            return
        except ViswordError as error:
            if not self._stopping:
                log.error("cannot warm the index: %s", error)
            return
        if not self._stopping and backend is self._backend:
            self._decoders.start(cores())
            self._warm = backend
