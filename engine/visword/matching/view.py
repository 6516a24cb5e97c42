"""One picture as it looks in another's frame."""

import functools

import cv2
import numpy as np

from visword.matching import detail, differences
from visword.matching.alignment import Size, corners, is_oblique, moved, resampled, size_of, zoom
from visword.matching.planes import Planes
from visword.matching.window import Window

OVERHANG = 1.0  # pixels of the coarser picture, which rounding a crop or a size may add
MOST_STRETCH = 0.01  # beyond the rounding of sizes
SEAM_TIMES = 3.0  # the steps beside it, for an edge to be that of a pasted picture
FILL_SPREAD = 12  # levels, within which the corners around a turned picture count as blank


class View:
    """`mapping` takes its own planes to the other's. Pixels are compared within `window`."""

    def __init__(self, own: Planes, other: Planes, mapping: np.ndarray) -> None:
        self._own, self._other, self.mapping = own, other, mapping
        self.size, self._other_size = size_of(own.luma), size_of(other.luma)
        self._pixel = max(zoom(mapping), 1)  # the coarser picture's, in the other's
        self.window = Window.around(self._other_size, mapping, self.size)
        self._from_window = mapping @ self.window.to_whole

    @functools.cached_property
    def excess(self) -> np.ndarray:
        if self._shared is not None and not self._shared.any():
            return np.full_like(self._luma[::2, ::2], np.inf, np.float32)
        own = [self._luma, *map(self.window.of, self._own.layers[1:])]
        other = [self._seen_luma, *(self._seen(plane) for plane in self._other.layers[1:])]
        if len(own) != len(other):
            min(own, other, key=len).append(np.full_like(own[0], 255))
        sharp, soft, tiles = own, other, self.tiles
        if detail.sharpness(tiles[0]) < detail.sharpness(tiles[1]):
            sharp, soft, tiles = other, own, tiles[::-1]
        if (kernel := differences.softening(*tiles)) is not None:
            sharp = [cv2.filter2D(plane, -1, kernel) for plane in sharp]
        return differences.changed(sharp, soft, self._shared, kernel is not None)

    @functools.cached_property
    def tiles(self) -> tuple[np.ndarray, np.ndarray]:
        """Samples of both pictures' luma."""
        own, seen = self._luma, self._seen_luma
        side = self._side
        return detail.tiles(own, self._places, side), detail.tiles(seen, self._places, side)

    @property
    def is_noisy(self) -> bool:
        return self._own.traits.is_noisy

    @property
    def is_covered(self) -> bool:
        """Whether the other picture reaches over all of this one."""
        return self._overhang <= OVERHANG * self._pixel or self.is_padded

    @functools.cached_property
    def is_padded(self) -> bool:
        """Whether this is all of the other picture, set askew between blank corners."""
        reached = moved(np.linalg.inv(self.mapping), corners(self._other_size))
        gaps = np.r_[reached.min(axis=0), reached.max(axis=0) - self.size]
        if not is_oblique(self.mapping, self.size) or np.abs(gaps).max() > 3 / min(
            zoom(self.mapping), 1
        ):
            return False
        beyond = (
            cv2.dilate(self._outline_mask(self.mapping, self.size), np.ones((17, 17), np.uint8))
            == 0
        )
        return bool(beyond.any()) and all(
            np.ptp(plane[beyond]) <= FILL_SPREAD for plane in self._own.layers
        )

    @property
    def is_stretched(self) -> bool:
        longer, shorter = np.linalg.svd(self.mapping[:2, :2], compute_uv=False)
        return bool(longer / shorter - 1 > MOST_STRETCH + 1 / min(*self.size, *self._other_size))

    @property
    def frames_other(self) -> bool:
        """Whether the other picture ends at a seam in this one: it was pasted in, not cut out."""
        outline = moved(np.linalg.inv(self.mapping), corners(self._other_size))
        seams = []
        for start, end in zip(outline, np.roll(outline, -1, axis=0), strict=True):
            normal = np.array([end[1] - start[1], start[0] - end[0]]) / np.hypot(*(end - start))
            offsets = np.array([-13, -11, -7, -5, -1, 1])[:, None, None] * normal
            x, y = np.moveaxis(np.floor(np.linspace(start, end, 66)[1:-1] + offsets), 2, 0)
            if x.min() >= 0 and y.min() >= 0 and x.max() < self.size[0] and y.max() < self.size[1]:
                tones = self._own.luma[y.astype(int), x.astype(int)].astype(np.int16)
                *beside, across = np.median(np.abs(tones[::2] - tones[1::2]), axis=1)
                seams.append(across > SEAM_TIMES * (max(beside) + 2))
        return any(seams)

    @property
    def other_is_enlarged(self) -> bool:
        """Whether the other picture, which has more pixels, shows less."""
        if self._other.traits.is_from_camera and not detail.is_absent(*self.tiles[::-1]):
            return False  # a soft original and a sharpened export look just like that
        return detail.is_weakened(*self.tiles[::-1]) and not detail.has_finer_detail(
            self._other.luma, self._from_window, self._places, self._side
        )

    @functools.cached_property
    def _overhang(self) -> float:
        """How far this picture reaches beyond the other, in the other's pixels."""
        reached = moved(self.mapping, corners(self.size))
        return float(max(-reached.min(), (reached - self._other_size).max(), 0))

    @functools.cached_property
    def _shared(self) -> np.ndarray | None:
        """1 where both pictures have pixels, less a rim that resampling spoils. None if all."""
        is_askew = is_oblique(self.mapping, self.size)
        if self._overhang < 1e-3 and not is_askew:
            return None
        rim = 1 if self._overhang <= OVERHANG * self._pixel else 3
        reach = 2 * round(rim / min(zoom(self.mapping), 1)) + 1
        inside = self._outline_mask(self._from_window, self.window.size)
        mask = cv2.erode(inside, np.ones((reach, reach), np.uint8))
        if is_askew:  # blank corners bleed into the picture that they surround
            mask[:2] = mask[-2:] = mask[:, :2] = mask[:, -2:] = 0
        return mask

    def _outline_mask(self, mapping: np.ndarray, size: Size) -> np.ndarray:
        outline = moved(np.linalg.inv(mapping), corners(self._other_size)) - 0.5
        mask = np.zeros(size[::-1], np.uint8)
        return cv2.fillConvexPoly(mask, np.round(outline).astype(np.int32), 1)

    @functools.cached_property
    def _places(self) -> np.ndarray:
        return detail.busiest_places(self._luma, self._shared, self._side)

    @functools.cached_property
    def _side(self) -> int:
        return detail.tile_side(self._luma, self._shared)

    @functools.cached_property
    def _luma(self) -> np.ndarray:
        return self.window.of(self._own.luma)

    @functools.cached_property
    def _seen_luma(self) -> np.ndarray:
        return self._seen(self._other.luma)

    def _seen(self, plane: np.ndarray) -> np.ndarray:
        part = Window.around(self.size, np.linalg.inv(self.mapping), self._other_size)
        mapping = np.linalg.solve(part.to_whole, self._from_window)
        return resampled(part.of(plane), mapping, self.window.size)
