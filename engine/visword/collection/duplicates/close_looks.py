"""Links within a large family, such as screenshots of one form, whose sketches are all alike.

The files are read, and each is described by just those places in which the family varies most.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from visword.backend.protocol import unwatched
from visword.collection.duplicates import looks
from visword.collection.duplicates.links import Link
from visword.matching.alignment import Size, corners, moved, scaling
from visword.matching.planes import Planes

GRID = 192  # cells a side
CELLS = 512  # that describe a picture
SAMPLED = 48  # pictures, from which the cells are chosen
LEAST_TO_RULE_OUT = 24  # pictures; in a smaller family, every link is judged in full
MOST_DIFFERENCE = 64  # grey levels in one cell, of whole copies


def closer_links(
    numbers: list[int], links: list[Link], read: Callable[[int], Planes | None]
) -> list[Link]:
    """The pairs that are nearest here, and then the links that this does not rule out."""
    sizes: dict[int, Size] = {}

    def grid_of(number: int) -> np.ndarray | None:
        if (planes := read(number)) is None:
            return None
        sizes[number] = planes.size
        grid = cv2.resize(planes.luma, (GRID, GRID), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(grid, (3, 3), 0).ravel()

    sample = {number: grid_of(number) for number in numbers[:: 1 + len(numbers) // SAMPLED]}
    if len(sizes) < 2:
        return links
    spread = np.std([grid for grid in sample.values() if grid is not None], axis=0)
    cells = np.argsort(-spread, kind="stable")[:CELLS]
    points = np.full((len(numbers), CELLS), np.nan, np.float16)
    for row, number in enumerate(numbers):
        if (grid := sample[number] if number in sample else grid_of(number)) is not None:
            points[row] = grid[cells]
    point_of = dict(zip(numbers, points, strict=True))

    def difference(link: Link) -> float:
        return float(np.abs(point_of[link.first] - point_of[link.second]).max())

    def is_ruled_out(link: Link) -> bool:
        if not {link.first, link.second} <= sizes.keys():
            return False
        size, target = sizes[link.first], sizes[link.second]
        drift = np.abs(moved(link.mapping, corners(size)) - corners(target)) / target
        is_comparable = min(*size, *target) >= GRID and drift.max() < 0.25 / GRID
        return is_comparable and difference(link) > MOST_DIFFERENCE

    # Cells that vary less do so mostly by how each picture was resized and saved.
    weighted = points * (spread[cells] / (spread.max() + 1e-6)).astype(np.float16)
    reaches = np.full(len(numbers), MOST_DIFFERENCE * 4.0)
    near = [
        Link(numbers[a], numbers[b], scaling(sizes[numbers[a]], sizes[numbers[b]]), 0.0)
        for a, b in looks.near_pairs(weighted, reaches, np.arange(len(numbers)), unwatched, 2)
    ]
    near = [replace(link, distance=difference(link) - 256) for link in near]
    if len(numbers) >= LEAST_TO_RULE_OUT:
        return [link for link in near + links if not is_ruled_out(link)]
    return near + links
