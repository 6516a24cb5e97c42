"""What `worker.py` and `dask_transport.py` assume of the parts of Dask that it does not document.

Dask has no public way to send a worker a message that does not wait behind its tasks.
"""

import asyncio
import pickle
from contextlib import asynccontextmanager

import pytest
from distributed import Scheduler, Worker
from distributed.core import ConnectionPool
from tornado.ioloop import PeriodicCallback

LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


@asynccontextmanager
async def running():
    async with (
        Scheduler(port=0, **LOOPBACK) as scheduler,
        Worker(scheduler.address, nthreads=1, memory_limit="64GiB", **LOOPBACK) as worker,
        ConnectionPool(limit=8, timeout=30) as pool,
    ):
        yield scheduler, worker, pool


def test_the_scheduler_lists_its_workers_and_a_worker_runs_a_function():
    async def check():
        async with running() as (scheduler, worker, pool):
            assert list(await pool(scheduler.address).ncores()) == [worker.address]
            assert await pool(worker.address).ping() == b"pong"
            assert worker.memory_manager.memory_limit > 0

            def run(*arguments):
                job = {"function": pickle.dumps(int), "args": pickle.dumps(arguments)}
                return pool(worker.address).run(**job)

            assert await run("7") == {"status": "OK", "result": 7}
            failed = await run("seven")
            assert failed["status"] != "OK" and "seven" in failed["exception_text"]

    asyncio.run(check())


def test_a_running_worker_takes_a_handler_an_extension_and_a_periodic_callback():
    async def echo(message):
        return message

    async def check():
        async with running() as (_, worker, pool):
            assert await pool(worker.address).ours(message=b"early") is None
            worker.extensions["ours"] = object()
            worker.handlers["ours"] = echo
            worker.periodic_callbacks["ours"] = sweeper = PeriodicCallback(print, 1e6)
            sweeper.start()
            assert await pool(worker.address).ours(message=b"\x00\xff") == b"\x00\xff"
        assert not sweeper.is_running()

    asyncio.run(check())


def test_a_pool_shows_its_connections_and_aborting_one_ends_its_call():
    async def check():
        async with running() as (_, worker, pool):
            assert not pool.available["tcp://127.0.0.1:1"] | pool.occupied["tcp://127.0.0.1:1"]
            await pool(worker.address).ping()
            (idle,) = pool.available[worker.address]
            arrived, released = asyncio.Event(), asyncio.Event()

            async def hang():
                arrived.set()
                await released.wait()

            worker.handlers["hang"] = hang
            call = asyncio.ensure_future(pool(worker.address).hang())
            await arrived.wait()
            assert pool.occupied[worker.address] == {idle}
            idle.abort()
            with pytest.raises(OSError):
                await asyncio.wait_for(asyncio.shield(call), 30)
            assert call.done()
            released.set()

    asyncio.run(check())
