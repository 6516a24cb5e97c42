"""The picture at every scale: octaves of ever more blurred layers (Lowe 2004, section 3)."""

import functools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from visword.threads import cores

INTERVALS = 3  # scales searched in an octave: the paper's s
LAYERS = INTERVALS + 3  # so that each searched scale has a difference above and below it
FIRST_SIGMA = 1.0  # the blur of an octave's first layer, in that octave's pixels
PICTURE_SIGMA = 0.5  # the blur that a picture is taken to have already
KERNEL_SIGMAS = 3.0  # where a Gaussian is cut off
BORDER = 4  # pixels at the edge of an octave that hold no keypoint
MOST_SPARE_BYTES = 48 << 20  # a buffer up to this size is reused: about 1.5 megapixels

_spare_buffers: deque[np.ndarray] = deque()  # at most one a core


@dataclass(frozen=True, eq=False)
class ScaleSpace:
    """Layer i is layer `i % LAYERS` of octave `i // LAYERS`. Each octave halves the last."""

    values: np.ndarray  # float32 grey levels: all layers, end to end
    layout: np.ndarray  # (layers, 3) int64: a layer's start in `values`, its height and its width

    @property
    def octaves(self) -> int:
        return len(self.layout) // LAYERS

    def octave(self, number: int) -> np.ndarray:
        """(LAYERS, height, width)."""
        start, height, width = self.layout[number * LAYERS].tolist()
        return self.values[start : start + LAYERS * height * width].reshape(LAYERS, height, width)


@contextmanager
def scale_space_of(pixels: np.ndarray) -> Iterator[ScaleSpace]:
    """The space is valid inside the block. A picture too thin for a keypoint has no octave."""
    layout, size = _layout(*pixels.shape)
    with _buffer(size) as values:
        space = ScaleSpace(values, layout)
        _blur_layers(space, pixels)
        yield space


def _layout(height: int, width: int) -> tuple[np.ndarray, int]:
    rows, size = [], 0
    while min(height, width) > 2 * BORDER:
        for _ in range(LAYERS):
            rows.append((size, height, width))
            size += height * width
        height, width = (height + 1) // 2, (width + 1) // 2
    return np.array(rows, np.int64).reshape(-1, 3), size


@contextmanager
def _buffer(size: int) -> Iterator[np.ndarray]:
    """At least `size` floats. Fresh memory costs a page fault for every 4 KB that is written."""
    try:
        buffer = _spare_buffers.pop()
    except IndexError:
        buffer = np.empty(0, np.float32)
    if len(buffer) < size:
        buffer = np.empty(size, np.float32)
    yield buffer
    if buffer.nbytes <= MOST_SPARE_BYTES and len(_spare_buffers) < cores():
        _spare_buffers.append(buffer)


def _blur_layers(space: ScaleSpace, pixels: np.ndarray) -> None:
    import cv2

    first, *later = _kernels()
    for number in range(space.octaves):
        layers = space.octave(number)
        if number == 0:
            layers[1] = pixels
            cv2.sepFilter2D(layers[1], -1, first, first, layers[0])
        else:
            layers[0] = space.octave(number - 1)[INTERVALS, ::2, ::2]  # of twice the first sigma
        for below, kernel in enumerate(later):
            cv2.sepFilter2D(layers[below], -1, kernel, kernel, layers[below + 1])


@functools.cache
def _kernels() -> list[np.ndarray]:
    """The Gaussian that leads to each layer from the one before. Variances add."""
    import cv2

    sigmas = [PICTURE_SIGMA, *(FIRST_SIGMA * 2 ** (np.arange(LAYERS) / INTERVALS))]
    steps = np.sqrt(np.diff(np.square(sigmas)))
    widths = [2 * int(np.ceil(KERNEL_SIGMAS * step)) + 1 for step in steps]
    return [cv2.getGaussianKernel(*pair, cv2.CV_32F) for pair in zip(widths, steps, strict=True)]
