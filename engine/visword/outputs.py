"""Writing a result file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from visword.errors import OutputError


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
    partial = Path(path).with_name(f".visword-{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        check_free(path, overwrite)
        partial.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write {os.fspath(path)}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
