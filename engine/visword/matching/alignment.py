"""Laying one picture exactly over another.

A mapping is a 3 x 3 affine matrix between pixels, with a picture's top left corner at (0, 0).
"""

import math

import cv2
import numpy as np
from PIL import Image

type Size = tuple[int, int]

COARSEST_SIDE = 128  # pixels; a mapping from features is right to about one of them
LEVEL_STEP = 3
POINTS = 2500  # on edges, by which a mapping is refined
MOST_STEPS = 10
SETTLED = 0.02  # pixels
ROUNDING_REACH = 0.02  # of a side: how far a mapping may lie from the exact one that it suggests
FAINT_MISFIT = 0.7  # grey levels; under it, a fit follows only the steps of a plain picture
ROUNDING_SLACK = 1.1  # times the best misfit, up to which the exact mapping is preferred


def size_of(pixels: np.ndarray) -> Size:
    return pixels.shape[1], pixels.shape[0]


def corners(size: Size) -> np.ndarray:
    """(4, 2), clockwise from the top left."""
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float64) * size


def moved(mapping: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ mapping[:2, :2].T + mapping[:2, 2]


def affine_within(homography: np.ndarray, size: Size, target: Size) -> np.ndarray:
    """The mapping closest to a homography where two pictures overlap."""
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(1, -1, 2)
    back = cv2.perspectiveTransform(grid * target, np.linalg.inv(homography))
    points = np.concatenate([grid * size, back], axis=1)
    points, targets = points[0], cv2.perspectiveTransform(points, homography)[0]
    inside = ((points > -1) & (points < np.add(size, 1))).all(axis=1)
    inside &= ((targets > -1) & (targets < np.add(target, 1))).all(axis=1)
    if np.linalg.matrix_rank(np.c_[points, np.ones(len(points))][inside]) == 3:
        points, targets = points[inside], targets[inside]
    rows = np.linalg.lstsq(np.c_[points, np.ones(len(points))], targets)[0].T
    return np.vstack([rows, (0, 0, 1)])


def is_mirrored(mapping: np.ndarray) -> bool:
    return bool(np.linalg.det(mapping) < 0)


def scaling(size: Size, target: Size) -> np.ndarray:
    return np.diag([target[0] / size[0], target[1] / size[1], 1])


def zoom(mapping: np.ndarray) -> float:
    """The target's pixels for one of the source's, along a side."""
    return math.sqrt(abs(np.linalg.det(mapping[:2, :2])))


def is_oblique(mapping: np.ndarray, size: Size) -> bool:
    """Whether the edges of a picture of this size come to lie askew by over a tenth of a pixel."""
    sides = np.abs(mapping[:2, :2]) * size
    return bool(sides.min(axis=0).max() > 0.1 * max(zoom(mapping), 1))


def whole_mappings(size: Size, target: Size) -> list[np.ndarray]:
    """The eight ways to lay a picture on all of another: four turns, and then those mirrored."""
    turns = [np.roll(corners(target), -turn, axis=0) for turn in range(4)]
    flips = [points[[1, 0, 3, 2]] for points in turns]
    sides = [np.c_[(b - a) / size[0], (d - a) / size[1], a] for a, b, _, d in turns + flips]
    return [np.vstack([rows, (0, 0, 1)]) for rows in sides]


def refined(frame: np.ndarray, other: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    """A rough mapping from one grey picture to another, made right to a fraction of a pixel.

    Most copies are resized whole or cut along pixels. If such a mapping fits, it is returned.
    """
    size, start = size_of(frame), mapping
    finest = min(1.0, zoom(mapping))
    levels = max(0, math.ceil(math.log(finest * math.sqrt(frame.size) / COARSEST_SIDE, LEVEL_STEP)))
    for level in range(levels, -1, -1):
        fit = _Fit(frame, other, mapping, finest / LEVEL_STEP**level)
        mapping = fit.improved(mapping)
        most = ROUNDING_SLACK * fit.misfit(mapping) + 0.05
        # Finer levels add nothing where an exact mapping fits on the third.
        if level == 0 or level < levels - 1:
            for exact in _exact_near(start, mapping, size, size_of(other)):
                if fit.misfit(exact) <= max(most, FAINT_MISFIT * (level == 0)):
                    return exact
    levelled = _levelled(mapping, size, size_of(other))
    return levelled if zoom(levelled) > 0 and fit.misfit(levelled) <= most else mapping


def resampled(plane: np.ndarray, mapping: np.ndarray, size: Size) -> np.ndarray:
    """A uint8 plane as it looks in a frame of this size, which `mapping` takes into the plane.

    Beyond the plane, its edge is repeated.
    """
    reached = moved(mapping, corners(size))
    low, high = reached.min(axis=0), reached.max(axis=0)
    is_inside = (low > -1e-3).all() and (high < np.add(size_of(plane), 1e-3)).all()
    if is_inside and not is_oblique(mapping, size):
        return _resized_part(
            plane, mapping, size, (*low.clip(0), *np.minimum(high, size_of(plane)))
        )
    if zoom(mapping) > 1.05:
        smaller = _scaled_size(size_of(plane), 1 / zoom(mapping))
        mapping = scaling(size_of(plane), smaller) @ mapping
        plane = _resized_part(plane, np.eye(3), smaller, (0, 0, *size_of(plane)))
    is_cut = np.allclose(mapping, np.round(mapping), rtol=0, atol=1e-6)
    flags = (cv2.INTER_NEAREST if is_cut else cv2.INTER_LANCZOS4) | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        plane, _between_centres(mapping), size, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def _resized_part(plane: np.ndarray, mapping: np.ndarray, size: Size, box: tuple) -> np.ndarray:
    linear = mapping[:2, :2]
    swaps = abs(linear[0, 1]) > abs(linear[0, 0])
    unturned = size[::-1] if swaps else size
    box = tuple(round(float(edge), 4) for edge in box)
    part = np.asarray(Image.fromarray(plane).resize(unturned, Image.Resampling.LANCZOS, box, 3.0))
    step_x, step_y = (1 if row.sum() > 0 else -1 for row in linear)
    part = part[::step_y, ::step_x]
    return np.ascontiguousarray(part.T if swaps else part)


def _between_centres(mapping: np.ndarray) -> np.ndarray:
    """As OpenCV wants it: 2 x 3, with pixel centres at integers."""
    return np.c_[mapping[:2, :2], moved(mapping, np.full(2, 0.5)) - 0.5]


def _scaled_size(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _levelled(mapping: np.ndarray, size: Size, target: Size) -> np.ndarray:
    """The nearest mapping that turns by right angles only."""
    middle = np.divide(size, 2)
    if target[0] * target[1] < size[0] * size[1] * zoom(mapping) ** 2:
        middle = moved(np.linalg.inv(mapping), np.divide(target, 2))
    level = mapping.copy()
    level[:2, :2] *= np.abs(mapping[:2, :2]) == np.abs(mapping[:2, :2]).max(axis=0)
    level[:2, 2] += moved(mapping, middle) - moved(level, middle)
    return level


def _exact_near(
    start: np.ndarray, fitted: np.ndarray, size: Size, target: Size
) -> list[np.ndarray]:
    """The mappings of a whole resize, and then of a cut along pixels, that are near either."""
    points, middle = corners(size), np.divide(size, 2)
    cuts = [np.round(mapping) for mapping in (fitted, start)]
    for cut, mapping in zip(cuts, (fitted, start), strict=True):
        cut[:2, 2] = np.round(moved(mapping, middle) - cut[:2, :2] @ middle)
    reach = max(ROUNDING_REACH * max(size) * zoom(start), 1)
    return [
        exact
        for exact in (
            *whole_mappings(size, target),
            *(cut for cut in cuts if round(zoom(cut), 6) == 1),
        )
        if any(np.abs(moved(exact - near, points)).max() <= reach for near in (fitted, start))
    ]


class _Fit:
    """Robust Gauss-Newton on the strongest edges (Lucas and Kanade), at one scale of the frame.

    Brightness and contrast are free, and edited parts count for little.
    """

    def __init__(
        self, frame: np.ndarray, other: np.ndarray, mapping: np.ndarray, scale: float
    ) -> None:
        own, self._from_frame = _softened(frame, scale)
        self._other, self._from_other = _softened(other, scale / zoom(mapping))
        height, width = own.shape
        if own.size > 16 * POINTS:
            places = np.random.default_rng(0).integers(own.size, size=16 * POINTS)
        else:
            places = np.arange(own.size)
        y, x = np.divmod(places, width)
        inner = (x > 1) & (x < width - 2) & (y > 1) & (y < height - 2)
        inner &= self._lands(self._scaled(mapping), np.c_[x, y] + 0.5)
        x, y = x[inner], y[inner]
        slopes = np.c_[own[y, x + 1] - own[y, x - 1], own[y + 1, x] - own[y - 1, x]] / 2
        # The best of each run of neighbours, so that one caption cannot supply them all.
        run = max(1, len(x) // POINTS)
        order = np.argsort(y * width + x)[: len(x) // run * run].reshape(-1, run)
        strongest = np.square(slopes).sum(axis=1)[order].argmax(axis=1)
        chosen = order[np.arange(len(order)), strongest]
        self._points = np.c_[x[chosen], y[chosen]] + 0.5
        self._tones = own[y[chosen], x[chosen]]
        self._to_unit = np.array([[2 / width, 0, -1], [0, 2 / height, -1], [0, 0, 1]])
        unit = np.c_[moved(self._to_unit, self._points), np.ones(len(chosen))]
        across, down = slopes[chosen].T[:, :, None]
        self._strengths = np.hypot(across, down)[:, 0]
        self._jacobian = np.c_[across * unit, down * unit, self._tones / 64 - 2, unit[:, 2]]

    def improved(self, mapping: np.ndarray) -> np.ndarray:
        if len(self._points) < 32:
            return mapping
        scaled, tone = self._scaled(mapping), np.zeros(2)
        for _ in range(MOST_STEPS):
            errors = self._errors(scaled)
            untoned = np.abs(errors - self._jacobian[:, 6:] @ tone) / (self._strengths + 2)
            weights = 1 / (1 + np.square(untoned / (3 * np.median(untoned) + 0.02)))
            weighted = self._jacobian.T * weights
            damping = 0.05 * len(errors) * np.diag([1.0] * 6 + [1e-3] * 2)  # holds plain pictures
            step = np.linalg.solve(weighted @ self._jacobian + damping, weighted @ errors)
            shift, tone = np.vstack([step[:6].reshape(2, 3), (0, 0, 0)]), step[6:]
            scaled = scaled @ (np.eye(3) - shift @ self._to_unit)
            if np.abs(shift).sum(axis=1).max() < SETTLED:
                break
        better = np.linalg.solve(self._from_other, scaled @ self._from_frame)
        return better if self.misfit(better) < self.misfit(mapping) else mapping

    def misfit(self, mapping: np.ndarray) -> float:
        """The mean error on edges, in grey levels, apart from brightness and contrast."""
        if len(self._points) < 32:
            return 0.0
        errors, tones = self._errors(self._scaled(mapping)), self._jacobian[:, 6:]
        errors = errors - tones @ np.linalg.lstsq(tones, errors)[0]
        return float(np.average(np.abs(errors).clip(max=30), weights=self._strengths + 0.1))

    def _scaled(self, mapping: np.ndarray) -> np.ndarray:
        return self._from_other @ mapping @ np.linalg.inv(self._from_frame)

    def _lands(self, scaled: np.ndarray, points: np.ndarray) -> np.ndarray:
        x, y = moved(scaled, points).T
        height, width = self._other.shape
        return (x > 2) & (x < width - 2) & (y > 2) & (y < height - 2)

    def _errors(self, scaled: np.ndarray) -> np.ndarray:
        places = (moved(scaled, self._points) - 0.5).astype(np.float32)[None]
        seen = cv2.remap(self._other, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return seen[0] - self._tones


def _softened(plane: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """A plane shrunk and blurred, as floats, and the mapping into it."""
    size = size_of(plane)
    smaller = _scaled_size(size, min(scale, 1.0))
    while plane.shape[1] >= 4 * smaller[0] and not (plane.shape[0] % 2 or plane.shape[1] % 2):
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # far faster
    small = cv2.resize(plane, smaller, interpolation=cv2.INTER_AREA).astype(np.float32)
    return cv2.GaussianBlur(small, (5, 5), 1.0), scaling(size, smaller)
