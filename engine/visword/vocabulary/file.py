"""The vocabulary file: a magic line, a checksum, a JSON header and plain arrays."""

import json
import os
from pathlib import Path

import numpy as np

from visword.errors import VocabularyError
from visword.features.registry import MODULES, newest_version
from visword.outputs import replacing
from visword.vocabulary.kernels import SIGNATURE_BITS
from visword.vocabulary.quantizer import Grid, Quantizer, padded
from visword_storage.file.checksum import seal, unseal

MAGIC = b"visword vocabulary\n"
VERSION = 2  # which adds the extractor's version; a vocabulary that needs none is written as 1
MOST_WORDS = 1 << 20
MOST_WIDTH = 4096  # wider descriptors could overflow the kernels' int32 sums


def pack(
    features: str, features_version: int, grid: Grid, quantizer: Quantizer, projection: np.ndarray
) -> bytes:
    words, width = len(quantizer.centroids), len(grid.offset)
    header = {
        "version": 1,
        "features": features,
        "words": words,
        "width": width,
        "cells": len(quantizer.cells),
        "scale": grid.scale,
    }
    if features_version > 1:
        header |= {"version": VERSION, "features_version": features_version}
    arrays = (grid.offset, projection, quantizer.starts, quantizer.cells, quantizer.centroids)
    body = np.array(arrays, _layout(words, width, len(quantizer.cells))).tobytes()
    return MAGIC + seal(json.dumps(header).encode() + b"\n" + body)


def unpack(data: bytes, name: str) -> tuple[str, int, Grid, Quantizer, np.ndarray]:
    if not data.startswith(MAGIC):
        raise VocabularyError(f"{name} is not a visword vocabulary")
    try:
        content = unseal(memoryview(data)[len(MAGIC) :])
        line = bytes(content[:1024]).partition(b"\n")[0]
        header = json.loads(line)
        features, version = header["features"], header.get("features_version", 1)
        known = features in MODULES and version <= newest_version(features)
        if header["version"] > VERSION or not known:
            raise VocabularyError(f"{name} comes from a newer visword; upgrade visword to use it")
        layout = _layout(header["words"], header["width"], header["cells"])
        (body,) = np.frombuffer(content, layout, offset=len(line) + 1)
        offset, projection, starts, cells, centroids = (field.copy() for field in body)
        if starts[0] or starts[-1] != len(centroids) or (starts[1:] <= starts[:-1]).any():
            raise ValueError("its cells do not cover its words")
        grid = Grid(offset, float(header["scale"]))
        if not (np.isfinite(offset).all() and 0 < grid.scale < np.inf):
            raise ValueError("its scale is not a number")
    except (ValueError, KeyError, TypeError) as error:
        raise VocabularyError(f"{name} is damaged: {error}") from error
    return features, version, grid, Quantizer(cells, starts, centroids), projection


def read(path: str | os.PathLike[str]) -> bytes:
    """The file's bytes, or only its first few if it is something else, which may be huge."""
    try:
        with Path(path).open("rb") as stream:
            start = stream.read(len(MAGIC))
            return start + stream.read() if start == MAGIC else start
    except OSError as error:
        raise VocabularyError(f"cannot read {os.fspath(path)}: {error.strerror}") from error


def write(path: str | os.PathLike[str], data: bytes, overwrite: bool) -> None:
    with replacing(path, overwrite) as partial:
        partial.write_bytes(data)


def _layout(words: int, width: int, cells: int) -> np.dtype:
    if not (0 < cells <= words <= MOST_WORDS and 0 < width <= MOST_WIDTH):
        raise ValueError("its sizes are out of range")
    return np.dtype(
        [
            ("offset", "<f4", (width,)),
            ("projection", "<i2", (SIGNATURE_BITS, padded(width))),
            ("starts", "<i8", (cells + 1,)),
            ("cells", "u1", (cells, padded(width))),
            ("centroids", "u1", (words, padded(width))),
        ]
    )
