"""What runs in a Dask worker: its `Host`, behind one more handler of the worker's own server."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from tornado.ioloop import PeriodicCallback

from visword import memory
from visword.cluster.folder import Manifest
from visword.cluster.host import Host

HANDLER = "visword"
THREADS = 64  # apart from Dask's task threads, so that a search never queues behind extraction
IDLE_SEARCH = "60s"


@dataclass(frozen=True)
class Holdings:
    """What a worker has of one index."""

    folder: str
    shards: list[int]  # whose files it can see
    open: list[str]  # the names of those that it has opened


class _Service:
    def __init__(self, worker: Any) -> None:
        root = dask.config.get("visword.shards", None)
        limit = min(worker.memory_manager.memory_limit or float("inf"), memory.machine_bytes())
        budget = memory.budget_for(dask.config.get("visword.memory", memory.DEFAULT_SHARE * limit))
        self.host = Host(Path(str(root)) if root else None, budget)
        self._threads = ThreadPoolExecutor(THREADS, "visword-shards")
        idle = parse_timedelta(dask.config.get("visword.idle-search", IDLE_SEARCH))
        sweeper = PeriodicCallback(lambda: self._sweep(idle), 1000 * idle / 4)
        worker.periodic_callbacks[HANDLER] = sweeper  # the worker stops it when it closes
        sweeper.start()
        worker.handlers[HANDLER] = self.handle

    async def handle(self, message: bytes) -> bytes:
        return await asyncio.wrap_future(self._threads.submit(self._answer, message))

    def _answer(self, message: bytes) -> bytes:
        return pickle.dumps(self.host.send(pickle.loads(message)), pickle.HIGHEST_PROTOCOL)

    def _sweep(self, idle_seconds: float) -> None:
        self._threads.submit(self.host.sweep, idle_seconds)


def enlist(manifest: Manifest, dask_worker: Any) -> bytes:
    """Start serving shards, if this worker does not yet, and return its pickled `Holdings`."""
    if HANDLER not in dask_worker.extensions:
        dask_worker.extensions[HANDLER] = _Service(dask_worker)
    host = dask_worker.extensions[HANDLER].host
    folder, opened = host.folder(manifest), host.open_shards(manifest)
    names = [shard.path.name for shard in opened]
    return pickle.dumps(Holdings(str(folder), manifest.shards_in(folder), names))
