"""All the pictures of a file: its pages, its distinct frames, or the views of its video."""

from collections.abc import Iterator

from visword.images.document import Canvas, Place, Span
from visword.images.failures import decoding
from visword.images.given import File
from visword.images.isolation import isolated
from visword.images.opening import open_document
from visword.sources.formats import HEAD_BYTES, may_hold_many


def spans(file: File) -> list[Span]:
    """Runs of the file's pictures that can be read apart. There are none if it is one picture."""
    if isinstance(file, bytes) and not may_hold_many(file[:HEAD_BYTES]):
        return []
    return _spans(file)


@isolated
def _spans(file: File) -> list[Span]:
    with open_document(file) as document, decoding(document.kind):
        return document.spans()


def pictures(file: File, *spans: Span) -> Iterator[tuple[Place, Canvas]]:
    """The pictures of these spans, in order. Each can be decoded until the next is asked for."""
    with open_document(file) as document:
        found = (picture for span in spans for picture in document.pictures(span))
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
