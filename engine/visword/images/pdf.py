"""The pages of a PDF, which a child process renders at the size asked for."""

import atexit
import functools
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import Image

from visword.errors import ImageError
from visword.images import pdf_renderer
from visword.images.document import (
    Canvas,
    Document,
    Edges,
    Place,
    Span,
    no_page,
    page_index,
    page_spans,
    scaled_size,
)
from visword.images.limits import check_pages
from visword.images.tones import Box

DOTS_AN_INCH = 300  # what a page's size in pixels means
MOST_PAGE_PIXELS = 36_000_000  # a larger sheet than A2 has fewer dots an inch
MOST_SECONDS = 30  # to open a file, or to draw one page

_POINTS_AN_INCH = 72


class Pdf(Document):
    kind = "PDF"

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__()
        path = getattr(stream, "name", None)
        self.file = os.path.abspath(os.fsdecode(path)) if path else stream.read()
        self._count = _renderer().open(self)
        self._cleanup.callback(_renderer().release, self)

    def at(self, place: Place) -> Canvas:
        index = page_index(place)
        if not 0 <= index < self._count:
            raise no_page(index)
        return Page(self, index)

    def spans(self) -> list[Span]:
        check_pages(self._count)
        return page_spans(self._count)

    def pictures(self, span: Span) -> Iterator[tuple[Place, Canvas]]:
        for index in range(self._count)[slice(*span)]:
            yield Place(page=index + 1), Page(self, index)


class Page(Canvas):
    def __init__(self, pdf: Pdf, index: int) -> None:
        self._ask = lambda request, *more: _renderer().about_page(pdf, request, index, *more)
        width, height = self._ask("points")
        dots = min(DOTS_AN_INCH / _POINTS_AN_INCH, math.sqrt(MOST_PAGE_PIXELS / (width * height)))
        self.size = scaled_size((0, 0, width, height), dots)

    def paint(self, box: Box, scale: float, mode: str) -> tuple[Image.Image, Edges]:
        size = scaled_size(box, scale)
        whole = scaled_size((0, 0, *self.size), scale)
        corner = round(box[0] * scale), round(box[1] * scale)
        pixels = self._ask("render", whole, corner, size)
        return Image.frombytes("RGB", size, pixels, "raw", "BGRX"), (0, 0, *size)


class _Renderer:
    """This process's child. It starts on first use, and again after a file has killed it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: Any = None
        self._open: Pdf | None = None
        self._owner = os.getpid()
        atexit.register(self._stop)

    def open(self, pdf: Pdf) -> int:
        with self._lock:
            return self._switch_to(pdf)

    def about_page(self, pdf: Pdf, request: str, index: int, *more: Any) -> Any:
        with self._lock:
            try:
                if self._open is not pdf:
                    self._switch_to(pdf)
                return self._ask(request, index, *more)
            except ImageError as error:
                raise ImageError(f"page {index + 1}: {error}") from error

    def release(self, pdf: Pdf) -> None:
        with self._lock, suppress(ImageError):
            if self._open is pdf:
                self._open = None
                self._ask("close")

    def _switch_to(self, pdf: Pdf) -> int:
        self._open = None
        if self._child is None or self._child.poll() is not None:
            self._stop()
            self._child = subprocess.Popen(
                [sys.executable, "-P", pdf_renderer.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
        count: int = self._ask("open", pdf.file)
        self._open = pdf
        return count

    def _ask(self, request: str, *arguments: Any) -> Any:
        began = time.monotonic()
        try:
            pickle.dump((MOST_SECONDS, request, arguments), self._child.stdin)
            self._child.stdin.flush()
            failure, answer = pickle.load(self._child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self._stop()
            if time.monotonic() - began >= MOST_SECONDS:
                raise ImageError(f"the PDF takes too long: the limit is {MOST_SECONDS} s") from None
            raise ImageError("the PDF needs too much memory, or crashed its reader") from error
        except BaseException:  # an answer that is left unread would go to the next request
            self._stop()
            raise
        if failure:
            raise ImageError(failure)
        return answer

    def _stop(self) -> None:
        child, self._child, self._open = self._child, None, None
        if child and self._owner == os.getpid():
            with suppress(OSError), child:
                child.kill()


_renderer = functools.cache(_Renderer)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renderer.cache_clear)
