"""A Dask scheduler and workers as real processes on 127.0.0.1, for benchmarks and tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from visword.cluster import ClusterError, connect

HOST = "127.0.0.1"
# Dask finds its own address by aiming a socket at a public one, unless it is given a host. The
# hook makes any such attempt fail before it is made.
LAUNCHER = f"""
import runpy, sys
def only_loopback(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        if arguments[1][0] != "{HOST}":
            raise RuntimeError(f"{{event}} left the loopback interface: {{arguments[1]}}")
sys.addaudithook(only_loopback)
runpy.run_module("distributed.cli." + sys.argv.pop(1), run_name="__main__")
"""
# What Dask's nanny gives a worker. These run without one, so that a killed worker stays dead.
NANNY_ENVIRONMENT = {"MALLOC_TRIM_THRESHOLD_": "65536", "OMP_NUM_THREADS": "1"}


class Cluster:
    """Each worker keeps its shards in a folder of its own, as it would on its own machine."""

    def __init__(
        self, folder: Path, workers: int, scheme: str = "tcp", environment: Mapping[str, str] = {}
    ) -> None:
        with socket.create_server((HOST, 0)) as free:
            self._port = free.getsockname()[1]
        self.folder, self.address = folder, f"{scheme}://{HOST}:{self._port}"
        self._scheme, self._environment = scheme, dict(environment)
        self._names = [f"worker-{number}" for number in range(workers)]
        self.processes: dict[str, subprocess.Popen] = {}

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill(*self.processes)
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill(*self.processes)

    def start(self, seconds: float = 120) -> None:
        """Start whatever is not running, and wait until every worker has joined."""
        self.launch()
        until = time.monotonic() + seconds
        with connect(self.address, seconds) as client:
            wanted = {self.processes[name].pid for name in self._names}
            while set(client.run(os.getpid, on_error="ignore").values()) != wanted:
                if time.monotonic() > until:
                    raise ClusterError(f"workers did not join; their logs are in {self.folder}")
                time.sleep(0.1)

    def launch(self) -> None:
        self._launch("scheduler", "dask_scheduler", "--port", str(self._port))
        for name in self._names:
            options = "--no-nanny", "--nthreads", "1", "--memory-limit", "0"
            self._launch(name, "dask_worker", self.address, *options)

    def kill(self, *names: str) -> None:
        for name in names:
            self.processes[name].kill()
            self.processes[name].wait()

    def _launch(self, name: str, program: str, *arguments: str) -> None:
        if name in self.processes and self.processes[name].poll() is None:
            return
        own = {
            "DASK_VISWORD__SHARDS": str(self.folder / name),
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
        }
        bound = "--host", HOST, "--dashboard-address", f"{HOST}:0", "--no-dashboard"
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    LAUNCHER,
                    program,
                    *arguments,
                    *bound,
                    "--protocol",
                    self._scheme,
                ],
                env=os.environ | NANNY_ENVIRONMENT | own | self._environment,
                stdout=log,
                stderr=log,
            )
