"""Figures as files and as bytes."""

import io
import os
import warnings
from pathlib import PurePath
from typing import TYPE_CHECKING

from visword.errors import OptionError
from visword.outputs import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "jpg", "jpeg", "webp", "svg", "pdf")
DOTS_AN_INCH = 120


def save(figure: Figure, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a figure whole or not at all, in the format that the name's ending gives."""
    content = rendered(figure, format_of(path))
    with replacing(path, overwrite) as partial:
        partial.write_bytes(content)


def format_of(path: str | os.PathLike[str]) -> str:
    kind = PurePath(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise OptionError(f"{os.fspath(path)} must end in one of .{', .'.join(FORMATS)}")
    return kind


def rendered(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the picture shows a box for it
        figure.savefig(content, format=kind, dpi=DOTS_AN_INCH)
    return content.getvalue()
