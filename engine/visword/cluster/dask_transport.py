"""Sending messages to Dask workers, over Dask's own connections.

The scheduler says which workers there are, and each worker says which shard files it can see.
Messages then go straight to the workers: a task would queue behind extraction, and one pinned to a
lost worker would wait for ever.
"""

import asyncio
import os
import pickle
import threading
import time
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cloudpickle
from distributed import Security
from distributed.comm.addressing import get_address_host
from distributed.core import ConnectionPool

from visword.cluster.folder import Manifest
from visword.cluster.messages import IfLost, Message, Request
from visword.cluster.scheduler import cause, unreachable
from visword.cluster.worker import HANDLER, Holdings, enlist
from visword.errors import ClusterError, IndexFileError, ShardLostError

# Shares of the deadline. Half of it goes to noticing a loss, and half to waiting for a return.
PING_AFTER, SILENCE, RETURN, CONNECTING = 0.1, 0.4, 0.5, 0.1
SURVEY_PAUSE_SECONDS = 0.25


class DaskTransport:
    """Its state belongs to the thread that runs its event loop."""

    def __init__(self, scheduler: str, security: Security, deadline: float) -> None:
        self._scheduler, self._deadline = scheduler, deadline
        self._workers: dict[int, str] = {}  # by shard
        self._lost: dict[int, str] = {}  # by shard, the reason
        self._trouble = ""  # of the last survey
        self._survey: asyncio.Task | None = None
        self._surveyed = 0.0
        self._posted: set[asyncio.Task] = set()
        self._pool = ConnectionPool(
            limit=4096,
            connection_args=security.get_connection_args("client"),
            timeout=CONNECTING * deadline,
        )
        self._process, self._loop = os.getpid(), asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._pool.start())

    def send(self, message: Message, if_lost: IfLost) -> dict[int, Any]:
        return self._run(self._send(message, if_lost))

    def post(self, message: Message) -> None:
        def start() -> None:
            self._posted.add(task := self._loop.create_task(self._deliver(message)))
            task.add_done_callback(self._posted.discard)

        with suppress(RuntimeError):  # closed meanwhile
            self._loop.call_soon_threadsafe(start)

    def place(self, manifest: Manifest, shards: range) -> None:
        self._run(self._place(manifest, shards))

    def worker(self, shard: int) -> str | None:
        return self._workers.get(shard)

    def close(self) -> None:
        if os.getpid() == self._process:
            self._run(self._wind_down())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        if os.getpid() != self._process or self._loop.is_closed():
            work.close()
            raise IndexFileError("the index was closed, or opened before a fork; open it again")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    async def _wind_down(self) -> None:
        if self._posted:
            await asyncio.wait(self._posted, timeout=PING_AFTER * self._deadline)
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for address in [*self._pool.occupied]:
            self._hang_up(address)
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._pool.close()

    async def _send(self, message: Message, if_lost: IfLost) -> dict[int, Any]:
        answers = await self._deliver(message)
        until, looked = time.monotonic() + RETURN * self._deadline, False
        while waiting := {
            s: request for s, request in message.requests.items() if s not in answers
        }:
            left = until - time.monotonic()
            if left <= 0 or (looked and if_lost is not IfLost.WAIT):
                self._lost |= dict.fromkeys(waiting.keys() - self._lost.keys(), "")
                return answers | {shard: ShardLostError(self._why(shard)) for shard in waiting}
            if if_lost is IfLost.SKIP and waiting.keys() <= self._lost.keys():
                if time.monotonic() - self._surveyed > SURVEY_PAUSE_SECONDS:
                    self._surveying(message.manifest)
            else:
                await asyncio.sleep(SURVEY_PAUSE_SECONDS if looked else 0)
                await asyncio.wait([self._surveying(message.manifest)], timeout=left)
            looked = True
            answers |= await self._deliver(replace(message, requests=waiting))
        return answers

    def _why(self, shard: int) -> str:
        return self._lost[shard] or f"no worker has the file{self._trouble}"

    async def _deliver(self, message: Message) -> dict[int, Any]:
        """One message for each worker. Shards that are not where they were have no answer."""
        shares: dict[str, dict[int, Request[Any]]] = {}
        for shard, request in message.requests.items():
            if worker := self._workers.get(shard):
                shares.setdefault(worker, {})[shard] = request
        asked = (self._ask(w, replace(message, requests=share)) for w, share in shares.items())
        return {s: answer for some in await asyncio.gather(*asked) for s, answer in some.items()}

    async def _ask(self, worker: str, message: Message) -> dict[int, Any]:
        """A call may take as long as it likes, while its worker answers pings."""
        pickled = cloudpickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        call = asyncio.ensure_future(getattr(self._pool(worker), HANDLER)(message=pickled))
        try:
            while not (await asyncio.wait([call], timeout=PING_AFTER * self._deadline))[0]:
                await self._promptly(self._pool(worker).ping())
            # A worker that has restarted at the same address lacks the handler, and answers None.
            answers = pickle.loads(reply) if (reply := call.result()) else {}
        except OSError:
            self._hang_up(worker)
            answers = {}
        finally:
            _drop(call)
        answers = {s: a for s, a in answers.items() if not isinstance(a, ShardLostError)}
        for shard in message.requests:
            if shard in answers:
                self._lost.pop(shard, None)
            elif self._workers.get(shard) == worker:
                del self._workers[shard]
        return answers

    async def _promptly(self, work: Coroutine[Any, Any, Any]) -> Any:
        call = asyncio.ensure_future(work)
        try:
            if not (await asyncio.wait([call], timeout=SILENCE * self._deadline))[0]:
                raise TimeoutError
            return call.result()
        finally:
            _drop(call)

    def _hang_up(self, address: str) -> None:
        """Closing politely would wait for a peer that may never read again."""
        for connection in [*self._pool.available[address], *self._pool.occupied[address]]:
            connection.abort()

    def _surveying(self, manifest: Manifest) -> asyncio.Task:
        if self._survey is None or self._survey.done():
            self._survey = self._loop.create_task(self._find_shards(manifest))
        return self._survey

    async def _find_shards(self, manifest: Manifest) -> dict[str, Holdings]:
        holdings = await self._holdings(manifest)
        seen: dict[int, list[str]] = {}
        for worker, held in holdings.items():
            for shard in held.shards:
                seen.setdefault(shard, []).append(worker)
        load: Counter[str] = Counter()
        for shard, workers in sorted(seen.items()):
            if len(disks := sorted({_disk(w, holdings[w]) for w in workers})) > 1:
                self._workers.pop(shard, None)
                self._lost[shard] = f"it has copies in {' and '.join(disks)}; keep only one"
                continue
            # Workers of one machine see the same files. Clients prefer one that has it open.
            name = manifest.name(shard)
            worker = min(workers, key=lambda w: (name not in holdings[w].open, load[w], w))
            self._workers[shard] = worker
            self._lost.pop(shard, None)
            load[worker] += 1
        self._surveyed = time.monotonic()
        return holdings

    async def _holdings(self, manifest: Manifest) -> dict[str, Holdings]:
        try:
            names = await self._promptly(self._pool(self._scheduler).ncores())
        except (OSError, RuntimeError) as error:
            self._trouble = f" ({unreachable(self._scheduler, error)})"
            return {}
        job = {"function": pickle.dumps(enlist), "args": pickle.dumps((manifest,))}

        async def ask(worker: str) -> Holdings:
            reply = await self._promptly(self._pool(worker).run(**job))
            if reply["status"] != "OK":
                raise ClusterError(reply["exception_text"])
            return pickle.loads(reply["result"])

        replies = await asyncio.gather(*map(ask, names), return_exceptions=True)
        answers = dict(zip(names, replies, strict=True))
        failed = [f"{w}: {cause(a)}" for w, a in answers.items() if isinstance(a, BaseException)]
        self._trouble = f" ({'; '.join(failed[:3])})" if failed else ""
        return {worker: held for worker, held in answers.items() if isinstance(held, Holdings)}

    async def _place(self, manifest: Manifest, shards: range) -> None:
        """A new shard goes to the disk that has the fewest, and there to the idlest worker."""
        if not (holdings := await self._find_shards(manifest)):
            raise ClusterError(f"no worker of {self._scheduler} can take a shard{self._trouble}")
        disks = {worker: _disk(worker, held) for worker, held in holdings.items()}
        present = {shard for held in holdings.values() for shard in held.shards}
        for shard in sorted(set(shards) - present):
            by_worker = Counter(self._workers.values())
            by_disk = Counter(disks.get(worker) for worker in self._workers.values())
            self._workers[shard] = min(disks, key=lambda w: (by_disk[disks[w]], by_worker[w], w))


def _disk(worker: str, held: Holdings) -> str:
    return f"{get_address_host(worker)}:{held.folder}"


def _drop(call: asyncio.Future) -> None:
    call.cancel()
    call.add_done_callback(lambda done: done.cancelled() or done.exception())
