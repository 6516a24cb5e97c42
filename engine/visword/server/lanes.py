"""Threads for the library's blocking calls, in lanes so that one kind never queues behind another.

A few long-lived threads also keep memory flat: each holds one picture and one malloc arena.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import HTTPException, Request

from visword.server.served import Served
from visword.threads import cores

CALLER_LEFT = 499  # nginx's status for it; only the metrics see it


class Lane:
    def __init__(self, name: str, threads: int, do: Callable[[Callable[[], Any]], Any]) -> None:
        self._do = do
        self._pool = ThreadPoolExecutor(threads, f"visword-{name}")

    async def run[Result](self, request: Request, work: Callable[[], Result]) -> Result:
        """The result of `work`, which is dropped if the caller hangs up before its turn."""
        job = self._pool.submit(self._do, work)
        result = asyncio.wrap_future(job)
        hang_up = asyncio.create_task(_hang_up(request))
        either: list[asyncio.Future[Any]] = [result, hang_up]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if job.cancel():
                hang_up.result()  # raises if a limit, and not the caller, ended the wait
                raise HTTPException(CALLER_LEFT, "the caller hung up")
            return await result
        finally:
            hang_up.cancel()

    def close(self) -> None:
        self._pool.shutdown()


class Lanes:
    def __init__(self, served: Served) -> None:
        self.searches = Lane("search", cores(), served.read)
        self.writes = Lane("write", cores(), served.write)  # may wait for another process's lock
        self.pictures = Lane("picture", cores(), served.read)
        self.lookups = Lane("lookup", 4, served.read)

    def close(self) -> None:
        for lane in vars(self).values():
            lane.close()


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
