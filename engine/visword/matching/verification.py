"""Verification: whether a stored image shows what the query shows, and where."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from visword.features.sketch import Sketch
from visword.matching import evidence as ev
from visword.matching.agreement import Agreement
from visword.matching.outline import Outline
from visword.matching.probe import Probe
from visword.vocabulary import geometry
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.postings.records import Records

# A copy's mapping only scales, turns and shifts. The distortion that it may have rises with the
# share of its inliers that fit exactly, which repeated letters and compression lower.
COPY_DISTORTION = (0.45, 0.65), (0.0, 0.005)
# Two things of one kind, such as daisies or shirts, have inliers along their shape, but few are
# exact. With less than both of these, the pictures' palettes must be alike.
CLEAR_SUPPORT, CLEAR_EXACT, FAINT_LEAST_PALETTE = 25, 10, 0.7


@dataclass(frozen=True, eq=False)
class Verdict:
    """The likenesses are at most 1, and None where a picture has no sketch or no colour."""

    inliers: int
    distinct: float = 0.0  # inliers, with repeated shapes discounted
    match: bool = False
    copy: bool = False  # by geometry alone
    # Of a match: from pixels of the probe, flipped if it is, to pixels of the found image.
    mapping: np.ndarray | None = None
    features_beside: int = 0  # of a match: the found picture's that lie outside the query
    palette_likeness: float | None = None  # of the whole pictures
    colour_likeness: float | None = None  # of a match, place by place
    detail_likeness: float | None = None  # of a match, place by place


def verify(
    probe: Probe,
    images: Records,
    sizes: Sequence[tuple[int, int]],
    vocabulary: Vocabulary,
    sketches: Sequence[Sketch | None] | None = None,
) -> list[Verdict]:
    """A verdict on each stored image, of these full sizes. With no sketch, geometry decides."""
    rows, partners = _gather(probe, images, sizes, vocabulary)
    palettes = [math.nan] * len(sizes)
    if probe.sketch is None or sketches is None:
        sketches = [None] * len(sizes)
    else:
        palettes = probe.sketch.colour_similarities(sketches).tolist()
    verdicts, starts = [], images.starts.tolist()
    for i, (row, size, sketch) in enumerate(zip(rows, sizes, sketches, strict=True)):
        palette = None if math.isnan(palettes[i]) else palettes[i]
        verdict = Verdict(int(row[ev.INLIERS]), float(row[ev.DISTINCT]), palette_likeness=palette)
        if _may_match(row, palette):
            features = slice(starts[i], starts[i + 1])
            match = _as_match(verdict, row, probe, size, images.geometry[features])
            if sketch:
                inliers = images.geometry[features][partners[features] >= 0]
                verdict = _with_sketches(match, row, probe, sketch, size, inliers) or verdict
            else:
                verdict = match
        verdicts.append(verdict)
    return verdicts


def inlier_points(
    probe: Probe, image: Records, size: tuple[int, int], vocabulary: Vocabulary
) -> tuple[np.ndarray, np.ndarray]:
    """The inliers with one stored image, as (n, 4) keypoints of the probe and of that image."""
    partners = _gather(probe, image, [size], vocabulary)[1]
    is_inlier = partners >= 0
    own = probe.keypoints[probe.stored_order[partners[is_inlier]]]
    return own, geometry.unpack(image.geometry[is_inlier], size)


def outlines(probe: Probe, mapping: np.ndarray, size: tuple[int, int]) -> tuple[Outline, Outline]:
    """The query's corners in the found image, and the found image's corners in the query."""
    corners = _corners(*probe.region)
    inward = project(np.linalg.inv(mapping), _corners(0, 0, *size))
    if probe.mirrored:
        corners = corners[[1, 0, 3, 2]]
        inward[:, 0] = probe.size[0] - inward[:, 0]
    outward = project(mapping, corners)
    return tuple(map(tuple, outward.tolist())), tuple(map(tuple, inward.tolist()))


def project(mapping: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map (n, 2) points. One beyond the horizon is drawn back to just short of it."""
    mapped = points @ mapping[:, :2].T + mapping[:, 2]
    return mapped[:, :2] / np.maximum(mapped[:, 2:], 0.02 * np.abs(mapped[:, 2]).max() + 1e-12)


def within(points: np.ndarray, region: Sequence[float]) -> np.ndarray:
    offsets = points - region[:2]
    return ((offsets >= 0) & (offsets <= region[2:])).all(axis=1)


def _corners(x: float, y: float, w: float, h: float) -> np.ndarray:
    return np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h)], np.float64)


def _to_units(x: float, y: float, w: float, h: float) -> np.ndarray:
    """From pixels to the kernels' units: from the middle of a region whose area is 1."""
    unit = (w * h) ** 0.5
    return np.array([[1, 0, -x - w / 2], [0, 1, -y - h / 2], [0, 0, unit]]) / unit


def _gather(
    probe: Probe, images: Records, sizes: Sequence[tuple[int, int]], vocabulary: Vocabulary
) -> tuple[np.ndarray, np.ndarray]:
    words, firsts = probe.stored_words, np.zeros(len(vocabulary), np.int32)
    distinct, places = np.unique(words, return_index=True)
    firsts[distinct] = places + 1
    shapes = np.array([probe.region[2:], *sizes], np.float64)
    shapes /= np.sqrt(shapes.prod(axis=1, keepdims=True))
    query = (firsts, words, probe.stored_geometry, shapes[0])
    lexicon = (vocabulary.quantizer.centroids, vocabulary.quantizer.similar_within)
    stored = (images.starts, images.words, images.geometry, shapes[1:])
    rows, partners = np.zeros((len(sizes), ev.COLUMNS)), np.full(len(images.words), -1, np.int32)
    ev.gather_evidence(query, lexicon, stored, rows, partners)
    return rows, partners


def _may_match(row: np.ndarray, palette_likeness: float | None) -> bool:
    """By geometry. Where that is narrow or faint, it needs the sketches' colours too."""
    if not (row[ev.MATCH] or (row[ev.NARROW] and palette_likeness is not None)):
        return False
    support = row[ev.DISTINCT] ** 2 / row[ev.INLIERS]
    is_faint = support < CLEAR_SUPPORT and row[ev.EXACT] < CLEAR_EXACT
    if is_faint and (palette_likeness or 0) < FAINT_LEAST_PALETTE:
        return False
    return bool(abs(np.linalg.det(_model(row))) > 1e-12)


def _as_match(
    verdict: Verdict, row: np.ndarray, probe: Probe, size: tuple[int, int], packed: np.ndarray
) -> Verdict:
    mapping = np.linalg.solve(_to_units(0, 0, *size), _model(row) @ _to_units(*probe.region))
    allowed = np.interp(row[ev.EXACT] / verdict.inliers, *COPY_DISTORTION)
    copy = allowed > 0 and _distortion(probe, mapping, size) <= allowed
    in_query = project(np.linalg.inv(mapping), geometry.unpack(packed, size)[:, :2])
    beside = np.count_nonzero(~within(in_query, probe.region))
    return replace(
        verdict, match=True, copy=bool(copy), mapping=mapping, features_beside=int(beside)
    )


def _model(row: np.ndarray) -> np.ndarray:
    return row[ev.MODEL :].reshape(3, 3)


def _with_sketches(
    verdict: Verdict,
    row: np.ndarray,
    probe: Probe,
    sketch: Sketch,
    size: tuple[int, int],
    inliers: np.ndarray,
) -> Verdict | None:
    """A match by geometry, or None if the sketches refuse it. `inliers` is packed geometry."""
    assert probe.sketch is not None and verdict.mapping is not None
    own = probe.sketch.pixels[:, ::-1].copy() if probe.mirrored else probe.sketch.pixels
    to_own, to_other = _to_pixels(own, probe.region), _to_pixels(sketch.pixels, (0, 0, *size))
    mapping = to_other @ verdict.mapping @ np.linalg.inv(to_own)
    points = project(to_other, geometry.unpack(inliers, size)[:, :2])
    agreement = Agreement(own, sketch.pixels, mapping, points, verdict.palette_likeness)
    shares = verdict.distinct / verdict.inliers, row[ev.EXACT] / verdict.inliers
    if (row[ev.NARROW] and not agreement.is_alike_beyond_inliers()) or agreement.refutes(*shares):
        return None
    colour, detail = agreement.colour_likeness, agreement.detail_likeness
    return replace(verdict, colour_likeness=colour, detail_likeness=detail)


def _to_pixels(sketch: np.ndarray, region: Sequence[float]) -> np.ndarray:
    """From a picture's pixels to those of the sketch of a region of it."""
    x, y, w, h = region
    across, down = sketch.shape[1] / w, sketch.shape[0] / h
    return np.array([[across, 0, -x * across], [0, down, -y * down], [0, 0, 1]])


def _distortion(probe: Probe, mapping: np.ndarray, size: tuple[int, int]) -> float:
    """How far the mapping is from an edit's, where the pictures overlap, as a share of that area.

    An edit turns by any angle and scales evenly, or turns by right angles and stretches.
    """
    source = probe.stored_points
    target = project(mapping, source)
    inside = within(target, (0, 0, *size))
    if inside.sum() < 3:
        return np.inf
    source, target = (points - points.mean(axis=0) for points in (source[inside], target[inside]))
    a, b = (points[:, 0] + 1j * points[:, 1] for points in (source, target))
    misses = [np.square(np.abs(b - a * np.vdot(a, b) / np.vdot(a, a))).sum()]
    for axes in (source, source[:, ::-1]):
        stretch = (axes * target).sum(axis=0) / (np.square(axes).sum(axis=0) + 1e-9)
        misses.append(np.square(target - axes * stretch).sum())
    return np.sqrt(min(misses) / np.square(target).sum())
