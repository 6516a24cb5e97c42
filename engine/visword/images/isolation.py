"""Decoding in another process, for a caller that must outlive a decoder's crash."""

import functools
import importlib
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, cast

from visword.images.given import PictureIn

type Elsewhere = Callable[[Callable[[], Any]], Any]  # makes a call that pickles, for its result

elsewhere: ContextVar[Elsewhere | None] = ContextVar("elsewhere", default=None)


def isolated[Read: Callable[..., Any]](read: Read) -> Read:
    """Mark a function whose first argument is an image. A file is then read `elsewhere`."""

    @functools.wraps(read)
    def read_safely(image: Any, *arguments: Any, **options: Any) -> Any:
        run = elsewhere.get()
        if run and isinstance(image, bytes | str | os.PathLike | PictureIn):
            return run(functools.partial(read_safely, image, *arguments, **options))
        return read(image, *arguments, **options)

    return cast("Read", read_safely)


def prepare_process() -> None:
    """Load the decoders, and ask Linux to end this process first if memory runs out."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it exits with its parent, which drains first
    importlib.import_module("visword.images.decode")
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
