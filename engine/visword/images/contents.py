"""All the pictures of a file: its pages, its distinct frames, or the views of its video."""

from collections.abc import Iterator

from visword.images.document import Canvas, Place, Span
from visword.images.failures import decoding
from visword.images.given import File
from visword.images.opening import open_document


def spans(file: File) -> list[Span]:
    """Runs of the file's pictures that can be read apart. There are none if it is one picture."""
    with open_document(file) as document, decoding(document.kind):
        return document.spans()


def pictures(file: File, span: Span) -> Iterator[tuple[Place, Canvas]]:
    """The pictures of one span, in order. Each can be decoded until the next is asked for."""
    with open_document(file) as document:
        found = document.pictures(span)
        while True:
            with decoding(document.kind):
                picture = next(found, None)
            if picture is None:
                return
            yield picture


def holds_more(file: File) -> bool:
    """Whether a file has more than the pixels that `decode` gives of it.

    It has with other pages, frames or layers, a sensor's data, a PDF's text, or a motion photo's
    clip. Raises ImageError if its header cannot be read.
    """
    with open_document(file) as document, decoding(document.kind):
        return document.holds_more()
