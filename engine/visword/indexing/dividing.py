"""Spreading one file of many pictures over all the workers."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from visword.errors import ImageError
from visword.indexing.reading import Divided, Extracted, Outcome, Task, Unchanged
from visword.sources.files import ImageFile, Skipped, describe

type Workers = Callable[[Iterator[Task]], Iterator[tuple[Task, Outcome]]]

# It keeps the place of a file that needs no second round, and never leaves this process.
_NOTHING_TO_DO = Task("", Skipped("", ""), {})


@dataclass(frozen=True, eq=False)
class Piece:
    """What came of a file, or of one span of it. A file's pieces come together and in order."""

    task: Task
    outcome: list[Extracted] | Unchanged | ImageError
    is_last: bool = True  # an error always is


def pieces(workers: Workers, tasks: Iterator[Task]) -> Iterator[Piece]:
    """Run the tasks, and in a second round the spans of the files that the first one divided."""
    waiting: deque[tuple[Task, Outcome, bool]] = deque()  # one for each task of the second round
    failed: Task | None = None

    def second_round() -> Iterator[Task]:
        for task, outcome in workers(tasks):
            if not isinstance(outcome, Divided):
                waiting.append((task, outcome, True))
                yield _NOTHING_TO_DO
                continue
            for span in outcome.spans:
                if task is failed:
                    break
                waiting.append((task, outcome, span == outcome.spans[-1]))
                yield replace(task, span=span, known_digest=outcome.digest)

    for _, second in workers(second_round()):
        task, first, is_last = waiting.popleft()
        if not isinstance(first, Divided):
            yield Piece(task, first)
        elif task is not failed:
            assert not isinstance(second, Divided)
            if is_last and not _is_as_listed(task.image):
                second = ImageError("the file changed while it was being read")
            if isinstance(second, ImageError):
                failed = task
            yield Piece(task, second, is_last or task is failed)


def _is_as_listed(file: object) -> bool:
    """Workers open the file one after another, and must all have seen the same one."""
    assert isinstance(file, ImageFile)
    now = describe(file.source)
    return isinstance(now, ImageFile) and (now.bytes, now.mtime) == (file.bytes, file.mtime)
