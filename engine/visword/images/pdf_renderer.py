"""A program that renders PDF pages for its parent, over pickles on standard input and output.

PDFium is not safe in threads, and a small file can make it work for ever or fill the memory.
Here that ends this process alone. It imports nothing of visword's, so it starts quickly.
"""

import faulthandler
import os
import pickle
import signal
import sys
from contextlib import suppress
from typing import Any

MOST_BYTES = 4 << 30


class Renderer:
    """Its methods are the requests."""

    def __init__(self) -> None:
        import pypdfium2

        self._pdfium = pypdfium2
        self._document: Any = None

    def open(self, file: str | bytes) -> int:
        """Make a path or a file's content the open document, and count its pages."""
        self.close()
        try:
            self._document = self._pdfium.PdfDocument(file)
        except self._pdfium.PdfiumError as error:
            locked = (self._pdfium.raw.FPDF_ERR_PASSWORD, self._pdfium.raw.FPDF_ERR_SECURITY)
            reason = "needs a password" if error.err_code in locked else "is damaged or cut off"
            raise ValueError(f"the PDF {reason}") from error
        self._document.init_forms()  # so that filled-in fields show
        return len(self._document)

    def close(self) -> None:
        if self._document is not None:
            self._document.close()
            self._document = None

    def points(self, index: int) -> tuple[float, float]:
        """A page's width and height, as it is turned."""
        width, height = self._document.get_page_size(index)
        return width, height

    def render(
        self, index: int, whole: tuple[int, int], corner: tuple[int, int], size: tuple[int, int]
    ) -> bytes:
        """BGRX pixels of the part at `corner` of a page that is drawn `whole` pixels large."""
        raw, page = self._pdfium.raw, self._document[index]
        bitmap = self._pdfium.PdfBitmap.new_native(*size, raw.FPDFBitmap_BGRx)
        try:
            bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
            drawing = (bitmap, page, -corner[0], -corner[1], *whole, 0, raw.FPDF_ANNOT)
            raw.FPDF_RenderPageBitmap(*drawing)
            if self._document.formenv:
                raw.FPDF_FFLDraw(self._document.formenv, *drawing)
            return bytes(bitmap.buffer)
        finally:
            bitmap.close()
            page.close()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's
    renderer = Renderer()
    with suppress(ImportError, ValueError, OSError):  # only Linux enforces it
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with open(os.devnull, "w") as nowhere, suppress(EOFError):
        while True:
            seconds, request, arguments = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
            answer: tuple[str | None, Any]  # a failure, or the result
            try:
                answer = None, getattr(renderer, request)(*arguments)
            except Exception as error:
                answer = str(error) or type(error).__name__, None
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(answer, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
