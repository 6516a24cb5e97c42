"""Reading, extracting and encoding on the workers of a Dask client."""

import functools
import secrets
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin

from visword.errors import ClusterError, ImageError
from visword.features.settings import Extraction
from visword.features.workers import in_workers
from visword.indexing.reading import Outcome, Task, fetched_ahead, is_light_task, read
from visword.sources.files import ImageFile
from visword.vocabulary.vocabulary import Vocabulary

LARGEST_BATCH = 8  # files in a Dask task, whose own cost is a few milliseconds
BATCHES_A_THREAD = 4  # under way; enough to keep workers busy through a commit
PATIENCE_SECONDS = 60.0  # with a scheduler that has no workers
RECOUNT_SECONDS = 2.0

_vocabularies: dict[str, Vocabulary] = {}  # in a worker, by the name of the plugin


class _Equipment(WorkerPlugin):
    """Gives the vocabulary once to each worker, and to any that joins or restarts."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.name, self._content = f"visword-{secrets.token_hex(8)}", vocabulary.to_bytes()

    def setup(self, worker: Any) -> None:
        import cv2

        cv2.setNumThreads(1)  # Dask runs a task on every core already
        _vocabularies[self.name] = Vocabulary.from_bytes(self._content)

    def teardown(self, worker: Any) -> None:
        _vocabularies.pop(self.name, None)


def read_on_workers(
    client: Client, settings: Extraction, vocabulary: Vocabulary, tasks: Iterator[Task]
) -> Iterator[tuple[Task, Outcome]]:
    """Yield each task, in order, with its outcome. Dask runs again what a lost worker had."""
    job = _Job(client, settings, vocabulary)
    running: deque[tuple[list[Task], Future | None]] = deque()
    try:
        for batch in job.batches(tasks):
            running.append((batch, None if is_light_task(batch[0]) else job.submit(batch)))
            while running and (_is_ready(running[0][1]) or len(running) > job.ahead()):
                yield from job.finish(*running.popleft())
        while running:
            yield from job.finish(*running.popleft())
    finally:
        job.end([future for _, future in running if future is not None])


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (CancelledError, OSError) as error:
        raise _lost(str(error)) from error


def _lost(cause: str) -> ClusterError:
    return ClusterError(f"lost the Dask scheduler ({cause}); add again to go on from here")


class _Job:
    def __init__(self, client: Client, settings: Extraction, vocabulary: Vocabulary) -> None:
        self._client, self._settings, self._vocabulary = client, settings, vocabulary
        self._plugin: str | None = None
        self._counted, self._threads = -RECOUNT_SECONDS, 0
        self._submitted = 0

    def batches(self, tasks: Iterator[Task]) -> Iterator[list[Task]]:
        """Files go together, in batches that start small so that a short job has every thread."""
        batch: list[Task] = []
        for task in tasks:
            if isinstance(task.image, ImageFile):
                batch.append(task)
                if len(batch) < min(LARGEST_BATCH, 1 + self._submitted // max(self.threads(), 1)):
                    continue
                yield batch
            else:
                yield from filter(None, [batch, [task]])
            batch = []
        if batch:
            yield batch

    @_explained()
    def threads(self) -> int:
        if time.monotonic() - self._counted >= RECOUNT_SECONDS:
            self._require_scheduler()
            self._counted, self._threads = time.monotonic(), sum(self._client.nthreads().values())
        return self._threads

    def ahead(self) -> int:
        return BATCHES_A_THREAD * max(self.threads(), 1)

    @_explained()
    def submit(self, batch: list[Task]) -> Future:
        self._require_scheduler()
        if self._plugin is None:
            plugin = _Equipment(self._vocabulary)
            self._plugin = plugin.name
            self._client.register_plugin(plugin)
        self._submitted += 1
        # Bound into the function, where Dask does not search the tasks for futures.
        work = functools.partial(_read_batch, self._settings, self._plugin, batch)
        return self._client.submit(work, key=f"visword_read-{secrets.token_hex(16)}")

    def finish(self, batch: list[Task], future: Future | None) -> Iterator[tuple[Task, Outcome]]:
        if future is None:
            return zip(batch, _read_here(self._settings, None, batch), strict=True)
        try:
            return zip(batch, self._result(future), strict=True)
        except KilledWorker:  # Dask blames every task that the dying workers had
            return ((task, self._alone(task)) for task in batch)

    def end(self, unfinished: list[Future]) -> None:
        if self._client.status == "running":
            with suppress(OSError, ValueError):  # a scheduler that is gone or new has neither
                if unfinished:
                    self._client.cancel(unfinished)
                if self._plugin:
                    self._client.unregister_worker_plugin(self._plugin)

    def _alone(self, task: Task) -> Outcome:
        try:
            return self._result(self.submit([task]))[0]
        except KilledWorker:
            return ImageError("workers died on this image: a decoder crashed or memory ran out")

    @_explained()
    def _result(self, future: Future) -> list[Outcome]:
        staffed = time.monotonic()
        while True:
            try:
                return future.result(RECOUNT_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    return future.result()
            if self.threads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > PATIENCE_SECONDS:
                raise ClusterError(f"the scheduler has had no worker for {PATIENCE_SECONDS:g} s")

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise _lost(f"its client is {self._client.status}")


def _is_ready(future: Future | None) -> bool:
    return future is None or future.done()


def _read_batch(settings: Extraction, plugin: str, batch: list[Task]) -> list[Outcome]:
    if plugin not in _vocabularies:
        raise _lost("it has restarted")
    return _read_here(settings, _vocabularies[plugin], batch)


def _read_here(
    settings: Extraction, vocabulary: Vocabulary | None, batch: list[Task]
) -> list[Outcome]:
    work = functools.partial(read, settings, vocabulary)
    done = in_workers(work, fetched_ahead(iter(batch)), light=lambda task: True)
    return [outcome for _, outcome in done]
