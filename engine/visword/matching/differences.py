"""Where two aligned pictures visibly differ, as against what resizing and compression do.

Each plane's difference is looked at in several sizes of detail. What is tolerated follows the
noise that this pair shows in places of like texture, between a floor and a ceiling. So one faint
dot tells two clean screenshots apart, and a hard-pressed JPEG still passes for its original.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from visword.matching.alignment import size_of
from visword.matching.detail import blurred

type Box = tuple[int, int, int, int]  # x, y, width, height


@dataclass(frozen=True)
class Tolerance:
    """In levels of 255. `limits` has a floor and a ceiling for each halving of the picture."""

    limits: tuple[tuple[float, float] | None, ...]
    overall: float  # for the mean of the last halving: a change of brightness or tint


LUMA = Tolerance(((7, 36), (4.5, 18), (3.5, 10), (3, 7)), overall=2.0)
CHROMA = Tolerance((None, (12, 36), (6, 18), (4, 10)), overall=2.5)
OPACITY = LUMA
NOISE_TIMES = 7.0  # the upper quartile of like places
TEXTURES = np.array([2, 5, 10, 20, 40, 80])  # bounds of the classes, as a range of levels nearby
FILTERED_FLOORS = np.array([1, 1, 1, 1, 1.1, 1.4, 1.8], np.float32)  # by class: filters overshoot
SAMPLES = 20_000
BLURS = (0.7, 1.2, 2.0, 3.0)  # sigmas, of which a softening filter is a mixture
HALO = 0.3  # of a difference nearby: up to this is only its blur
MOST_BOXES = 32


def changed(
    own: Sequence[np.ndarray],
    other: Sequence[np.ndarray],
    shared: np.ndarray | None,
    filtered: bool,
) -> np.ndarray:
    """How many times its tolerance each place differs, at half size. Over 1 is visible.

    The planes are luma, two of chroma and perhaps opacity. `shared` is 1 where both have pixels.
    If one picture was `filtered` to be like the other, strong edges are allowed more.
    """
    texture = np.minimum(_texture(own[0]), _texture(other[0]))
    worst = np.zeros(texture.shape, np.float32)
    for a, b, tolerance in zip(own, other, (LUMA, CHROMA, CHROMA, OPACITY), strict=False):
        difference = cv2.subtract(a, b, mask=shared, dtype=cv2.CV_32F)
        if cv2.hasNonZero(difference):
            _mark(worst, difference, texture, shared, tolerance, FILTERED_FLOORS if filtered else 1)
    return worst


def softening(sharp: np.ndarray, soft: np.ndarray) -> np.ndarray | None:
    """The filter that makes (n, side, side) tiles of one picture most like those of a softer one.

    It stands for whatever resizing and sharpening lie between them. None if it would gain little.
    """
    edge = sharp.shape[1] // 6
    inner = np.s_[:, edge : -edge or None, edge : -edge or None]

    base = blurred(sharp, 1.0)
    wanted = (blurred(soft, 1.0) - base)[inner].ravel()
    losses = np.stack([(blurred(base, sigma) - base)[inner].ravel() for sigma in BLURS], axis=1)
    normal = losses.T @ losses + 1e-3 * len(wanted) * np.eye(len(BLURS))
    shares = np.linalg.solve(normal, losses.T @ wanted)
    if np.abs(wanted - losses @ shares).sum() >= 0.9 * np.abs(wanted).sum():
        return None
    reach = 3 * math.ceil(BLURS[-1])
    lines = [cv2.getGaussianKernel(2 * reach + 1, sigma) for sigma in BLURS]
    kernel = np.tensordot(shares, [line * line.T for line in lines], axes=1)
    kernel[reach, reach] += 1 - shares.sum()
    return kernel.astype(np.float32)


def boxes(excess: np.ndarray, size: tuple[int, int]) -> list[Box]:
    """The visible changes in a frame of this size, largest first. Near ones share a box."""
    visible = (excess > 1).astype(np.uint8)
    if not visible.any():
        return []
    gap = max(3, max(visible.shape) // 60)
    while True:
        count, labels = cv2.connectedComponents(cv2.dilate(visible, np.ones((gap, gap), np.uint8)))
        if count <= MOST_BOXES + 1:
            break
        gap *= 2
    y, x = np.nonzero(visible)
    owners, found = labels[y, x], []
    for label in range(1, count):
        xs, ys = 2 * x[owners == label], 2 * y[owners == label]
        left, top = max(int(xs.min()) - 1, 0), max(int(ys.min()) - 1, 0)
        right, bottom = min(int(xs.max()) + 2, size[0]), min(int(ys.max()) + 2, size[1])
        found.append((left, top, right - left, bottom - top))
    return sorted(found, key=lambda box: -box[2] * box[3])


def _texture(luma: np.ndarray) -> np.ndarray:
    """Each place's class of texture, at half size. It reaches as far as a JPEG block rings."""
    spread = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    nearby = cv2.dilate(spread, np.ones((13, 13), np.uint8))[::2, ::2]
    return cv2.LUT(nearby, np.digitize(np.arange(256), TEXTURES).astype(np.uint8))


def _mark(
    worst: np.ndarray,
    difference: np.ndarray,
    texture: np.ndarray,
    shared: np.ndarray | None,
    tolerance: Tolerance,
    floor_times: np.ndarray | int,
) -> None:
    """Raise `worst` wherever one plane's difference is visible."""
    for level, limits in enumerate(tolerance.limits):
        difference, step = cv2.pyrDown(difference), 2**level
        if limits is None:
            continue
        floor, ceiling = limits
        amount, classes = np.abs(difference), texture[::step, ::step]
        counted = None if shared is None else shared[:: 2 * step, :: 2 * step]
        allowed = (NOISE_TIMES * _noise(amount, classes, counted)).clip(
            floor * floor_times, ceiling
        )
        _raise(worst, amount / allowed[classes])
    if cv2.mean(amount, counted)[0] > tolerance.overall and worst.max() <= 1:
        _raise(worst, amount / tolerance.overall)


def _raise(worst: np.ndarray, excess: np.ndarray) -> None:
    if excess.max() > 0.5:  # most planes have nothing to add
        is_halo = excess < HALO * cv2.dilate(excess, np.ones((5, 5), np.uint8))
        enlarged = cv2.resize(
            np.where(is_halo, np.float32(0), excess),
            size_of(worst),
            interpolation=cv2.INTER_NEAREST,
        )
        np.maximum(worst, enlarged, out=worst)


def _noise(amount: np.ndarray, classes: np.ndarray, counted: np.ndarray | None) -> np.ndarray:
    """The upper quartile of the differences in each class of texture. More texture has no less."""
    step = max(1, round((amount.size / SAMPLES) ** 0.5)) | 1  # odd, to miss JPEG's grid
    amount, classes = amount[::step, ::step], classes[::step, ::step]
    wanted = True if counted is None else counted[::step, ::step] > 0
    noise = np.zeros(len(TEXTURES) + 1, np.float32)
    for texture in range(len(noise)):
        if len(found := amount[(classes == texture) & wanted]):
            noise[texture] = np.partition(found, len(found) * 3 // 4)[len(found) * 3 // 4]
    return np.maximum.accumulate(noise)
