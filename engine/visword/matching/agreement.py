"""Whether two sketches agree under the mapping that their features gave.

A flat thing must agree between its inliers: a frame around other art is another thing. What lies
beyond the inliers may be hidden, glare only adds light, and a thing with depth fits no one mapping.
"""

import functools
import math

import cv2
import numpy as np

LEAST_PIXELS = 150  # between the inliers, for the sketches to have a say
WINDOW = 5  # pixels across a local correlation
NEIGHBOURHOOD = 13  # pixels across which correlations are averaged
# Local variances, as shares of their mean between the inliers:
NOISE, TEXTURE = 0.004, 0.05
UNRELATED = 0.45  # an average correlation below this
RELATED = 0.6  # a local correlation above this
GAP = 0.11  # a gap's least radius, as a share of the side of the inliers' hull
OTHER_TONE = 8  # levels of chroma, or twice as many of luma

# A thing is flat if its best fifth correlates this well, or this share of its inliers is exact.
FLAT_CORRELATION, FLAT_EXACT_SHARE = 0.88, 0.4
# But with few exact inliers and the same colours, it is a solid that has one flat side.
SOLID_EXACT_SHARE, SOLID_PALETTE = 0.3, 0.75
# The share of the overlap that may contradict rises with the share of inliers that are distinct.
FLAT_ALLOWANCE = (0.5, 0.68, 0.8), (0.03, 0.12, 0.2)
SOLID_ALLOWANCE = (0.45, 0.6, 0.75), (0.1, 0.2, 0.6)
SOLID_COLOUR_LIKENESS = 0.67  # at which a thing with depth need not agree in detail
GLARE_ALLOWANCE, HIDDEN_ALLOWANCE = 0.28, 0.4
# Art in similar tones differs in few places, so less is allowed inside a frame that agrees.
FRAMED_PART, FAINT_TONE, FRAMED_ALLOWANCE = 0.75, 32, 0.11
MOST_OF_HULL = 0.55  # that may contradict, in any case

SMALL_PART = 0.4  # of the overlap. If the inliers' hull is smaller, the rest must look alike:
LEAST_LIKENESS = (0.45, 0.75), (1.15, 0.73)  # of detail plus colour, by the distinct share
ALIKE_BEYOND = 0.7  # detail plus colour outside the hull, at which the sketches speak for a match
MARGIN = 5  # pixels by which the hull is widened for that
SAME_DESIGN = 0.7  # a likeness of detail that is enough in any colours

GLARE_ONE_SIDED = 0.93  # of the differences in luma, net over gross
GLARE_MOST_DARKER, GLARE_LEAST_BRIGHTEST = 0.035, 0.01  # shares of the hull
HIDDEN_DISTINCT_SHARE, HIDDEN_EXACT_SHARE = 0.78, 0.55  # of the inliers, at least
HIDDEN_EDGE = 0.1, 0.3  # the least and most of the overlap's edge
CHROMA_NOISE = 4  # squared levels


class Agreement:
    """Two RGB sketches, laid over each other at the coarser one's resolution.

    `mapping` goes from the first's pixels to the second's, in which `inliers` (n, 2) lie.
    """

    def __init__(
        self,
        first: np.ndarray,
        second: np.ndarray,
        mapping: np.ndarray,
        inliers: np.ndarray,
        palette_likeness: float | None,
    ) -> None:
        self._palette_likeness = palette_likeness  # None if either is grey
        first, second, self._overlap, self._inliers = _aligned(first, second, mapping, inliers)
        hull = np.zeros(second.shape[:2], np.uint8)
        cv2.fillConvexPoly(hull, cv2.convexHull(self._inliers), 1)
        self._hull = self._overlap & hull.view(bool)
        self._area = np.count_nonzero(self._hull)
        self._colours = _smooth_ycrcb(first), _smooth_ycrcb(second)
        self._lumas = _luma(self._colours[0]), _luma(self._colours[1])
        self._correlation, self._variances = _correlate(*self._lumas, self._hull)
        self._texture = np.sqrt(np.minimum(np.maximum(*self._variances) / TEXTURE, 1))

    @functools.cached_property
    def detail_likeness(self) -> float | None:
        return self._detail_likeness_in(self._overlap)

    @functools.cached_property
    def colour_likeness(self) -> float | None:
        return self._colour_likeness_in(self._overlap)

    def _detail_likeness_in(self, part: np.ndarray) -> float | None:
        """The mean local correlation, where both have texture."""
        textured = part & (np.minimum(*self._variances) > TEXTURE)
        if np.count_nonzero(textured) < LEAST_PIXELS:
            return None
        return _mean(np.maximum(self._correlation, 0), textured)

    def _colour_likeness_in(self, part: np.ndarray) -> float | None:
        """The correlation of chroma, which a cast of the light does not change."""
        if self._palette_likeness is None:
            return None
        first, second = (_centred(colours, part) for colours in self._colours)

        def covariance(one: np.ndarray, other: np.ndarray) -> float:
            return sum(cv2.mean(one * other, part.view(np.uint8))[1:]) + CHROMA_NOISE

        spread = math.sqrt(covariance(first, first) * covariance(second, second))
        return covariance(first, second) / spread

    def refutes(self, distinct_share: float, exact_share: float) -> bool:
        """Whether the sketches show different things. The shares are of the inliers."""
        if self._area < LEAST_PIXELS:
            return False
        return self._shares_only_a_part(distinct_share) or self._is_contradicted(
            distinct_share, exact_share
        )

    def is_alike_beyond_inliers(self) -> bool:
        """As two views of one thing are, and two things with one sticker are not."""
        margin = np.ones((MARGIN, MARGIN), np.uint8)
        rest = self._overlap & ~cv2.dilate(self._hull.view(np.uint8), margin).view(bool)
        detail, colour = self._detail_likeness_in(rest), self._colour_likeness_in(rest)
        return detail is not None and colour is not None and detail + colour >= ALIKE_BEYOND

    def _shares_only_a_part(self, distinct_share: float) -> bool:
        """As two products do that have one brand's banner."""
        if self._area >= SMALL_PART * np.count_nonzero(self._overlap):
            return False
        if self.detail_likeness is None or self.colour_likeness is None:
            return False
        is_recoloured = self.detail_likeness >= SAME_DESIGN
        likeness = self.detail_likeness + self.colour_likeness
        return not is_recoloured and bool(likeness < np.interp(distinct_share, *LEAST_LIKENESS))

    def _is_contradicted(self, distinct_share: float, exact_share: float) -> bool:
        """Whether too much between the inliers shows something else."""
        overlap, most = np.count_nonzero(self._overlap), MOST_OF_HULL * self._area
        flat_allowance = min(np.interp(distinct_share, *FLAT_ALLOWANCE) * overlap, most)
        framed_allowance = min(FRAMED_ALLOWANCE * overlap, flat_allowance)
        is_framed = self._area >= FRAMED_PART * overlap
        if np.count_nonzero(self._unrelated) < (framed_allowance if is_framed else flat_allowance):
            return False  # most matches end here
        contradiction = self._unrelated & self._gaps() & self._other_tone()
        contradicted = np.count_nonzero(contradiction)
        is_faint = is_framed and _mean(self._tone_gap, contradiction) < FAINT_TONE**2
        if contradicted < (framed_allowance if is_faint else flat_allowance):
            return False
        if contradicted < min(GLARE_ALLOWANCE * overlap, most) and self._is_glare(contradiction):
            return False
        is_sure = distinct_share >= HIDDEN_DISTINCT_SHARE and exact_share >= HIDDEN_EXACT_SHARE
        if is_sure and contradicted < HIDDEN_ALLOWANCE * overlap and self._is_hidden_at_edge():
            return False
        if self._is_flat(exact_share):
            return True
        if (self.colour_likeness or 0) >= SOLID_COLOUR_LIKENESS:
            return False
        solid_allowance = min(np.interp(distinct_share, *SOLID_ALLOWANCE) * overlap, most)
        return bool(contradicted >= solid_allowance)

    @functools.cached_property
    def _unrelated(self) -> np.ndarray:
        """Between the inliers, where there is texture that does not correlate."""
        weights = self._texture * self._hull
        total = _local_mean(weights, NEIGHBOURHOOD)
        correlation = _local_mean(self._correlation * weights, NEIGHBOURHOOD)
        return self._hull & (total > 0.15) & (correlation < UNRELATED * total)

    @functools.cached_property
    def _related(self) -> np.ndarray:
        related = self._hull & (self._correlation > RELATED) & (self._texture == 1)
        return related if np.count_nonzero(related) >= WINDOW**2 else self._hull

    def _is_flat(self, exact_share: float) -> bool:
        if exact_share >= FLAT_EXACT_SHARE:
            return True
        if exact_share < SOLID_EXACT_SHARE and (self._palette_likeness or 0) >= SOLID_PALETTE:
            return False
        textured = self._correlation[self._hull & (self._texture == 1)]
        return bool(len(textured) and np.percentile(textured, 80) >= FLAT_CORRELATION)

    def _gaps(self) -> np.ndarray:
        """The union of the discs that hold no inlier."""
        radius = GAP * math.sqrt(self._area)
        is_free = np.ones(self._hull.shape, np.uint8)
        is_free[self._inliers[:, 1], self._inliers[:, 0]] = 0
        centres = self._hull & (cv2.distanceTransform(is_free, cv2.DIST_L2, 3) > radius)
        return cv2.distanceTransform((~centres).view(np.uint8), cv2.DIST_L2, 3) < 0.9 * radius

    @functools.cached_property
    def _differences(self) -> np.ndarray:
        """First less second, in luma and chroma, with the exposure set where they are related."""
        related = self._related.view(np.uint8)
        first, second = (cv2.meanStdDev(luma, mask=related)[1].item() for luma in self._lumas)
        gain = ((second**2 + 25) / (first**2 + 25)) ** 0.25
        difference = _local_mean(self._colours[0] * gain - self._colours[1] / gain, WINDOW)
        return _centred(difference, self._related)

    @functools.cached_property
    def _tone_gap(self) -> np.ndarray:
        """Squared."""
        luma, red, blue = cv2.split(np.square(self._differences))
        return luma / 4 + red + blue

    def _other_tone(self) -> np.ndarray:
        return self._tone_gap > OTHER_TONE**2

    def _is_hidden_at_edge(self) -> bool:
        """A hand comes in over the edge, where a frame around other art agrees all round."""
        overlap = np.pad(self._overlap, 1).view(np.uint8)
        depth = cv2.distanceTransform(overlap, cv2.DIST_L2, 3)[1:-1, 1:-1]
        edge = (depth > WINDOW / 2) & (depth <= WINDOW)  # further out, the background blurs in
        differs = (self._correlation < UNRELATED) & self._other_tone()
        share = _mean(differs.view(np.uint8), edge)
        return bool(HIDDEN_EDGE[0] < share < HIDDEN_EDGE[1])

    def _is_glare(self, contradiction: np.ndarray) -> bool:
        """Glare makes one picture brighter than any of its own content, and nowhere darker."""
        added = self._differences[..., 0]
        net, gross = added[contradiction].sum(), np.abs(added[contradiction]).sum()
        luma, added = (self._lumas[0], added) if net > 0 else (self._lumas[1], -added)
        darker = added < np.percentile(added[self._related], 5) - OTHER_TONE
        brightest = (luma > np.percentile(luma[self._related], 95) + 10) & (added > 20)
        return bool(
            abs(net) >= GLARE_ONE_SIDED * gross
            and darker[self._hull].mean() < GLARE_MOST_DARKER
            and brightest[self._hull].mean() > GLARE_LEAST_BRIGHTEST
        )


def _aligned(
    first: np.ndarray, second: np.ndarray, mapping: np.ndarray, inliers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Both sketches in the second's frame, where they overlap, and the inliers' whole pixels."""
    inverse = np.linalg.inv(mapping)
    depth = inverse[2, :2] @ inliers.mean(axis=0) + inverse[2, 2]
    fineness = math.sqrt(abs(np.linalg.det(inverse) / depth**3))  # of the first, at the inliers
    first, first_scale = _shrunk(first, 1 / fineness)
    second, second_scale = _shrunk(second, fineness)
    # OpenCV puts the centres of pixels at integers, where we put their corners.
    from_centres = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]) / np.c_[[*first_scale, 1]]
    to_centres = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]) * [*second_scale, 1]
    warp, (height, width) = to_centres @ mapping @ from_centres, second.shape[:2]
    whole = np.ones(first.shape[:2], np.uint8)
    overlap = cv2.warpPerspective(whole, warp, (width, height), flags=cv2.INTER_NEAREST)
    warped = cv2.warpPerspective(first, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    pixels = np.minimum(inliers * second_scale, (width - 1, height - 1)).astype(np.int32)
    return warped, second, overlap.view(bool), pixels


def _shrunk(pixels: np.ndarray, factor: float) -> tuple[np.ndarray, tuple[float, float]]:
    if factor > 0.87:
        return pixels, (1.0, 1.0)
    height, width = pixels.shape[:2]
    size = max(2, round(width * factor)), max(2, round(height * factor))
    smaller = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return smaller, (size[0] / width, size[1] / height)


def _smooth_ycrcb(pixels: np.ndarray) -> np.ndarray:
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb).astype(np.float32)
    return cv2.GaussianBlur(colours, (3, 3), 0.7)


def _luma(colours: np.ndarray) -> np.ndarray:
    return cv2.extractChannel(colours, 0)


def _centred(colours: np.ndarray, where: np.ndarray) -> np.ndarray:
    return cv2.subtract(colours, np.array(cv2.mean(colours, where.view(np.uint8))))


def _correlate(
    first: np.ndarray, second: np.ndarray, hull: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The local normalized correlation, and each one's local variance over its usual one."""
    means = [_local_mean(luma, WINDOW) for luma in (first, second)]
    variances = [
        np.maximum(_local_mean(luma * luma, WINDOW) - mean * mean, 0)
        for luma, mean in zip((first, second), means, strict=True)
    ]
    usual = [_mean(variance, hull) + 1 for variance in variances]
    variances = [variance / scale for variance, scale in zip(variances, usual, strict=True)]
    covariance = _local_mean(first * second, WINDOW) - means[0] * means[1]
    product = (variances[0] + NOISE) * (variances[1] + NOISE) * (usual[0] * usual[1])
    return covariance / np.sqrt(product), variances


def _local_mean(values: np.ndarray, side: int) -> np.ndarray:
    return cv2.blur(values, (side, side))


def _mean(values: np.ndarray, where: np.ndarray) -> float:
    return cv2.mean(values, where.view(np.uint8))[0]
