"""The memory budget for cached posting lists."""

import functools
import re
from contextlib import suppress
from numbers import Real
from pathlib import Path, PurePosixPath

from visword.errors import OptionError
from visword_storage.postings.budget import Budget

DEFAULT_SHARE = 0.6
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?\s*", re.IGNORECASE)


def budget(memory: float | str | None) -> int:
    """Bytes, from a number, from text such as "2GB" or "512 MiB", or from what the machine has."""
    if memory is None:
        return int(DEFAULT_SHARE * machine_bytes())
    if isinstance(memory, str) and (size := _SIZE.fullmatch(memory)):
        return int(float(size[1]) * (1024 if size[3] else 1000) ** _UNITS[size[2].lower()])
    if isinstance(memory, Real) and 0 <= float(memory) < 2**63:
        return int(float(memory))
    raise OptionError(f'memory must be a number of bytes or a size such as "2GB", not {memory!r}')


def budget_for(memory: float | str | None) -> Budget:
    """An index with no `memory` of its own shares the process's."""
    return _process_budget() if memory is None else Budget(budget(memory))


@functools.cache
def _process_budget() -> Budget:
    return Budget(budget(None))


def machine_bytes(root: Path = Path("/")) -> int:
    """Physical memory, or the tightest limit of the control groups that hold this process."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            for folder in (own := PurePosixPath(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    limits.append(int((root / "sys/fs/cgroup" / mount / folder / name).read_text()))
    return min(limits)
