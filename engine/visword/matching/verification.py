"""Geometric verification: whether a stored image shows what the query shows, and where."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from visword.matching import evidence as ev
from visword.matching.outline import Outline
from visword.matching.probe import Probe
from visword.vocabulary import geometry
from visword_storage.postings.records import Records

# A copy's mapping only scales, turns and shifts, and its inliers fit exactly.
COPY_MOST_DISTORTION = 0.005
COPY_LEAST_EXACT_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Verdict:
    inliers: int
    match: bool = False
    copy: bool = False
    # Of a match: from pixels of the probe, flipped if it is, to pixels of the found image.
    mapping: np.ndarray | None = None


def verify(
    probe: Probe, images: Records, sizes: Sequence[tuple[int, int]], vocabulary_size: int
) -> list[Verdict]:
    """A verdict on each stored image, of these full sizes."""
    rows = _gather(probe, images, sizes, vocabulary_size)[0]
    return [_verdict(probe, row, size) for row, size in zip(rows, sizes, strict=True)]


def inlier_points(
    probe: Probe, image: Records, size: tuple[int, int], vocabulary_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The inliers with one stored image, as (n, 4) keypoints of the probe and of that image."""
    (row,), links = _gather(probe, image, [size], vocabulary_size)
    own, other = links[:, : int(row[ev.INLIERS])]
    return probe.keypoints[own], geometry.unpack(image.geometry[other], size)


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
    probe: Probe, images: Records, sizes: Sequence[tuple[int, int]], vocabulary_size: int
) -> tuple[np.ndarray, np.ndarray]:
    bag, (x, y, w, h) = probe.bag, probe.region
    slots = np.zeros(vocabulary_size, np.int32)
    slots[bag.words] = np.arange(1, len(bag.words) + 1)
    unit, (across, down, size, degrees) = (w * h) ** 0.5, probe.keypoints.T
    turn, shrink = np.radians(degrees), unit / size
    position = ((across - x - w / 2) / unit, (down - y - h / 2) / unit)
    frames = np.array([*position, shrink * np.cos(turn), -shrink * np.sin(turn)], np.float32)
    query = (slots, bag.starts, bag.members, frames, np.array([w, h]) / unit)
    shapes = np.array(sizes, np.float64).reshape(-1, 2)
    shapes /= np.sqrt(shapes.prod(axis=1, keepdims=True))
    rows, links = np.zeros((len(sizes), ev.COLUMNS)), np.empty((2, ev.MOST_PAIRS), np.int32)
    ev.gather_evidence(query, images.starts, images.words, images.geometry, shapes, rows, links)
    return rows, links


def _verdict(probe: Probe, row: np.ndarray, size: tuple[int, int]) -> Verdict:
    inliers, model = int(row[ev.INLIERS]), row[ev.MODEL :].reshape(3, 3)
    if not row[ev.MATCH] or not abs(np.linalg.det(model)) > 1e-12:
        return Verdict(inliers)
    mapping = np.linalg.solve(_to_units(0, 0, *size), model @ _to_units(*probe.region))
    is_exact = row[ev.EXACT] >= COPY_LEAST_EXACT_SHARE * inliers
    copy = is_exact and _distortion(probe, mapping, size) <= COPY_MOST_DISTORTION
    return Verdict(inliers, True, bool(copy), mapping)


def _distortion(probe: Probe, mapping: np.ndarray, size: tuple[int, int]) -> float:
    """How far the mapping is from an edit's, where the pictures overlap, as a share of that area.

    An edit turns by any angle and scales evenly, or turns by right angles and stretches.
    """
    source = probe.keypoints[:, :2]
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
