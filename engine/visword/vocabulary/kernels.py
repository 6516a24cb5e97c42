"""Integer kernels for nearest words and signatures. They give the same bits on every machine."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from visword_storage.compiled import inlined, intrinsic, kernel

SIGNATURE_BITS = 64
LANES = 16  # points and centroids are padded with zeros to a multiple of this width
RUN = 128  # centroids scored before the nearest are picked out
FAR = np.iinfo(np.int32).max


@intrinsic
def _dots(typing: Any, rows: Any, first: Any, other: Any, picked: Any) -> Any:
    """`rows[first : first + 4] @ other[i]` for each i of a tuple, as one flat tuple of int32.

    Both arrays are C-ordered, and `rows` is int16.

    It is spelled in vectors because LLVM vectorizes the plain loop over 32-bit lanes, at a third
    of the speed. Adding neighbouring products is the shape of one instruction (pmaddwd, smlal).
    """
    if rows.layout != "C" or other.layout != "C" or rows.dtype != types.int16:
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        left = context.make_array(rows)(context, builder, args[0])
        right = context.make_array(other)(context, builder, args[2])
        width = builder.extract_value(left.shape, 1)

        def load(array: Any, kind: Any, row: Any, column: Any) -> Any:
            start = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
            vector = ir.VectorType(context.get_value_type(kind.dtype), LANES)
            values = builder.load(builder.bitcast(start, vector.as_pointer()), align=1)
            widen = builder.sext if kind.dtype.signed else builder.zext
            return widen(values, ir.VectorType(int32, LANES))

        def add_neighbours(low: Any, high: Any, count: int) -> Any:
            lanes = [ir.VectorType(int32, count)(list(range(i, 2 * count, 2))) for i in (0, 1)]
            return builder.add(*(builder.shuffle_vector(low, high, mask) for mask in lanes))

        zero = ir.VectorType(int32, LANES // 2)(None)
        sums = [[cgutils.alloca_once_value(builder, zero) for _ in range(4)] for _ in picked]
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(LANES)) as loop:
            fours = [builder.add(args[1], width.type(lane)) for lane in range(4)]
            fours = [load(left, rows, row, loop[0]) for row in fours]
            for row, totals in zip(cgutils.unpack_tuple(builder, args[3]), sums, strict=True):
                shared = load(right, other, row, loop[0])
                for own, total in zip(fours, totals, strict=True):
                    products = builder.mul(own, shared)
                    pairs = add_neighbours(products, products, LANES // 2)
                    builder.store(builder.add(builder.load(total), pairs), total)
        values = []
        for totals in sums:
            a, b, c, d = (builder.load(total) for total in totals)
            halves = add_neighbours(add_neighbours(a, b, 8), add_neighbours(c, d, 8), 8)
            dots = add_neighbours(halves, halves, 4)
            values += [builder.extract_element(dots, int32(lane)) for lane in range(4)]
        return context.make_tuple(builder, signature.return_type, values)

    indices = types.UniTuple(types.int64, len(picked))
    return types.UniTuple(types.int32, 4 * len(picked))(rows, types.int64, other, indices), build


@inlined
def _insert(distances: np.ndarray, found: np.ndarray, row: int, distance: int, word: int) -> int:
    """Put a word into a row's sorted nearest ones, and return the distance of the last."""
    place = distances.shape[1] - 1
    while place and distances[row, place - 1] > distance:
        distances[row, place], found[row, place] = distances[row, place - 1], found[row, place - 1]
        place -= 1
    distances[row, place], found[row, place] = distance, word
    return distances[row, distances.shape[1] - 1]


@kernel
def nearest_in_cells(
    points: np.ndarray,
    visitors: np.ndarray,
    visitor_starts: np.ndarray,
    centroids: np.ndarray,
    half_norms: np.ndarray,
    cell_starts: np.ndarray,
    distances: np.ndarray,
    found: np.ndarray,
) -> None:
    """Improve each point's nearest centroids, a cell at a time so that centroids are read once.

    points (n, d) int16; centroids (words, d) uint8, grouped by cell; the points that probe cell c
    are `visitors[visitor_starts[c] : visitor_starts[c + 1]]`. `distances` (n, k) holds
    `|centroid|² / 2 - point · centroid` and starts at FAR.
    """
    four, run = np.empty((4, points.shape[1]), np.int16), np.empty((4, RUN), np.int32)
    for cell in range(len(cell_starts) - 1):
        for first in range(visitor_starts[cell], visitor_starts[cell + 1], 4):
            lanes = min(4, visitor_starts[cell + 1] - first)
            for lane in range(lanes):
                row = np.uint64(visitors[first + lane])
                for column in range(points.shape[1]):
                    four[lane, column] = points[row, column]
            for word in range(cell_starts[cell], cell_starts[cell + 1], RUN):
                count = min(RUN, cell_starts[cell + 1] - word)
                for pair in range((count + 1) // 2):
                    i = 2 * pair
                    dots = _dots(four, 0, centroids, (word + i, word + min(i + 1, count - 1)))
                    for lane in range(4):
                        run[lane, i], run[lane, i + 1] = dots[lane], dots[4 + lane]
                for lane in range(lanes):
                    row = np.uint64(visitors[first + lane])
                    limit, least = distances[row, distances.shape[1] - 1], np.int32(FAR)
                    for i in range(count):  # in vectors, and most runs end here
                        run[lane, i] = half_norms[np.uint64(word + i)] - run[lane, i]
                        least = min(least, run[lane, i])
                    if least < limit:
                        for i in range(count):
                            if run[lane, i] < limit:
                                limit = _insert(distances, found, row, run[lane, i], word + i)


@kernel
def group(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Counting sort of labels in [0, count): the stable order, and where each label starts."""
    starts = np.zeros(count + 1, np.int64)
    for label in labels:
        starts[label + 1] += 1
    for label in range(count):
        starts[label + 1] += starts[label]
    order, taken = np.empty(len(labels), np.int64), np.zeros(count, np.int64)
    for position in range(len(labels)):
        label = labels[position]
        order[starts[label] + taken[label]] = position
        taken[label] += 1
    return order, starts


@kernel
def sign_residuals(
    points: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    words: np.ndarray,
    centroids: np.ndarray,
    projection: np.ndarray,
    signatures: np.ndarray,
) -> None:
    """For each word, the signs of the projected mean residual (ASMK*, Tolias et al. 2013).

    The points of `words[i]` are `members[starts[i] : starts[i + 1]]`; projection is (64, d) int16.
    """
    width = points.shape[1]
    total, residual = np.empty(width, np.int32), np.empty((1, width), np.int16)
    for i in range(len(words)):
        word, count = words[i], starts[i + 1] - starts[i]
        for column in range(width):
            total[column] = 0
        for member in range(starts[i], starts[i + 1]):
            row = members[member]
            for column in range(width):
                total[column] += points[row, column] - centroids[word, column]
        scale = np.float32(1 / count)
        for column in range(width):
            residual[0, column] = np.int16(np.float32(total[column]) * scale)
        bits = 0
        for bit in range(0, SIGNATURE_BITS, 4):
            a, b, c, d = _dots(projection, bit, residual, (0,))
            bits |= ((a > 0) | (b > 0) << 1 | (c > 0) << 2 | (d > 0) << 3) << bit
        signatures[i] = bits
