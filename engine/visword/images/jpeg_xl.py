"""JPEG XL. The decoder takes a whole file, so its size is read here first (ISO/IEC 18181-1)."""

from typing import BinaryIO

from visword.errors import ImageError, require
from visword.images.document import Canvas, Document, Pixels, Place, no_page, page_index
from visword.images.given import from_array
from visword.images.limits import check_size, pillow_allows, turn_for_memory

_SIGNATURE = b"\xff\x0a"
_HEADER_BYTES = 32
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))  # of width to height


class JpegXl(Document):
    kind = "JPEG XL"

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__()
        self._stream = stream
        self._codecs = require("imagecodecs", "jxl")
        bits = _Bits(_codestream_start(stream))
        self._size = _read_size(bits)
        check_size(*self._size)
        self._may_be_animated = _has_optional_headers(bits)

    def at(self, place: Place) -> Canvas:
        if index := page_index(place):
            raise no_page(index)
        self._cleanup.close()
        self._cleanup.enter_context(turn_for_memory(self._size[0] * self._size[1]))
        self._stream.seek(0)
        samples = self._codecs.jpegxl_decode(self._stream.read(), index=0)  # upright
        if samples.ndim == 3 and samples.shape[2] == 2:
            samples = samples[..., [0, 0, 0, 1]]
        if samples.dtype.kind == "f":  # a high dynamic range goes above white
            samples = samples.clip(0, 1)
        self._cleanup.enter_context(pillow_allows(self._size[0] * self._size[1]))
        return Pixels(from_array(samples))

    def holds_more(self) -> bool:
        return self._may_be_animated


class _Bits:
    def __init__(self, content: bytes) -> None:
        self._left = int.from_bytes(content, "little")

    def take(self, count: int) -> int:
        self._left, taken = divmod(self._left, 1 << count)
        return taken


def _codestream_start(stream: BinaryIO) -> bytes:
    """What follows the signature, in a bare codestream or in the first box that holds one."""
    if stream.read(2) == _SIGNATURE:
        return stream.read(_HEADER_BYTES)
    start = 0
    while stream.seek(start) == start and len(header := stream.read(8)) == 8:
        length, kind = int.from_bytes(header[:4]), header[4:]
        if length == 1:
            length = int.from_bytes(stream.read(8))
        if kind in (b"jxlc", b"jxlp"):
            stream.read(len(_SIGNATURE) + (4 if kind == b"jxlp" else 0))  # a part has a number
            return stream.read(_HEADER_BYTES)
        if length < 8:
            break
        start += length
    raise ImageError("cannot decode JPEG XL data: it holds no picture")


def _read_size(bits: _Bits) -> tuple[int, int]:
    in_eighths = bits.take(1)

    def side() -> int:
        if in_eighths:
            return 8 * (bits.take(5) + 1)
        return bits.take((9, 13, 18, 30)[bits.take(2)]) + 1

    height = side()
    if ratio := bits.take(3):
        across, down = _RATIOS[ratio - 1]
        return height * across // down, height
    return side(), height


def _has_optional_headers(bits: _Bits) -> bool:
    """Whether an intrinsic size, a preview or an animation is announced."""
    if bits.take(1) or not bits.take(1):  # all defaults, or no extra fields
        return False
    bits.take(3)  # the orientation
    return bool(bits.take(3))
