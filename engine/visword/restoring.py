"""Putting a backup in the place of an index, of either kind."""

import os
from contextlib import closing
from pathlib import Path

from visword.errors import IndexDamagedError, OptionError
from visword.index import TIMEOUT_SECONDS, Index, PathLike, _resolved
from visword.options import check_timeout
from visword.progress import Progress
from visword_storage.file.backup import restoring
from visword_storage.store import Store


def restore(
    backup: PathLike,
    path: PathLike,
    *,
    timeout: float = TIMEOUT_SECONDS,
    progress: Progress = None,
) -> int:
    """Replace the index at `path` with a copy of `backup`, and return its number of images.

    The copy is checked first. If that or anything else fails, the old index stays as it was.
    """
    check_timeout(timeout)
    source, target = _resolved(backup), _resolved(path)
    if source.exists() and target.exists() and os.path.samefile(source, target):
        raise OptionError(f"{target} cannot be restored from itself")
    try:
        if source.is_dir():
            from visword.cluster.restoring import restore_folder

            return restore_folder(source, target, progress)
        return _restore_file(source, target, timeout, progress)
    except IndexDamagedError as error:
        cause = str(error).partition("; restore ")[0]
        raise IndexDamagedError(f"{source} was not restored, because {cause}") from error


def _restore_file(source: Path, target: Path, timeout: float, progress: Progress) -> int:
    with (
        closing(Store(source, readonly=True, memory=0, timeout=timeout)) as store,
        restoring(store.database, target, timeout) as copy,
        Index.open(copy, readonly=True, memory=0) as index,
    ):
        index.check(progress=progress)
        return len(index)
