"""Writing a result file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from visword.errors import OutputError
from visword_storage.file.partial import replacement


def check_free(path: str | os.PathLike[str], overwrite: bool) -> None:
    """Refuse a path that cannot take a new file. Long jobs call this before they start."""
    target = Path(path)
    if target.is_dir():
        raise OutputError(f"{target} is a folder")
    if not target.parent.is_dir():
        raise OutputError(f"the folder {target.parent} does not exist")
    if os.path.lexists(target) and not overwrite:
        raise OutputError(f"{target} exists already; choose another name, or ask to overwrite it")


@contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block ends well."""
    check_free(path, overwrite)
    try:
        with replacement(Path(path)) as partial:
            yield partial
            check_free(path, overwrite)
    except OSError as error:
        raise OutputError(f"cannot write {os.fspath(path)}: {error.strerror}") from error
