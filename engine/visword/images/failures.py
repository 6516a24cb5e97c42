"""What users hear from decoders: an ImageError, or nothing."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from PIL import Image

from visword.errors import ImageError, ViswordError
from visword.images.limits import too_large
from visword.sources.disk import cause

_is_decoding = ContextVar("is_decoding", default=False)


class _OnlyWhileDecoding(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_decoding.get() and issubclass(category, UserWarning | RuntimeWarning)


class _DecodersWarning(Warning, metaclass=_OnlyWhileDecoding):
    """A filter on this spares the caller's other threads, which `catch_warnings` would not."""


_IGNORED = ("ignore", None, _DecodersWarning, None, 0)


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Drop the warnings of the block, and turn whatever it raises into an ImageError."""
    if _IGNORED not in warnings.filters[:1]:
        warnings.simplefilter("ignore", _DecodersWarning)
    token = _is_decoding.set(True)
    try:
        yield
    except ViswordError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large("it has too many pixels") from error
    except MemoryError as error:
        raise ImageError("not enough memory to decode the image") from error
    except Exception as error:  # Pillow's readers raise a dozen types on damaged input
        raise ImageError(f"cannot decode {kind} data: {cause(error).strip()}") from error
    finally:
        _is_decoding.reset(token)
