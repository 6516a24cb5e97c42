"""Integer kernels for nearest words and signatures. They give the same bits on every machine."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from visword_storage.compiled import inlined, intrinsic, kernel, popcount

SIGNATURE_BITS = 64
LANES = 16  # points and centroids are padded with zeros to a multiple of this width
BLOCK = 16  # centroids that are scored at once, against ROWS points
ROWS = 4
# Sums for each point. A second hides the latency of adding, where there are registers for it.
CHAINS = 2 if binding.get_host_cpu_features().get("avx512bw") else 1
FAR = np.iinfo(np.int32).max


def in_blocks(rows: np.ndarray) -> np.ndarray:
    """(n, d) as (blocks, d / 2, BLOCK, 2): the same two columns of a block's rows lie together."""
    blocks = -(-len(rows) // BLOCK)
    pairs = np.zeros((blocks * BLOCK, rows.shape[1] // 2), f"u{2 * rows.itemsize}")
    pairs[: len(rows)] = np.ascontiguousarray(rows).view(pairs.dtype)
    turned = pairs.reshape(blocks, BLOCK, -1).swapaxes(1, 2).copy()
    return turned.view(rows.dtype).reshape(blocks, -1, BLOCK, 2)


@intrinsic
def _score_block(
    typing: Any, points: Any, rows: Any, blocks: Any, block: Any, offsets: Any, limits: Any,
    scores: Any
) -> Any:  # fmt: skip
    """Score ROWS points against one block, and return a bit for each score below its limit.

    `scores[i * BLOCK + j] = offsets[block * BLOCK + j] - points[rows[i]] @ row j of the block`, and
    that is also the bit's place. `limits` has a number for each i. All arrays are C-ordered,
    `points` is int16, `blocks` comes from `in_blocks`, and the other four are int32.

    It is spelled in vectors because LLVM makes the plain loop several times slower. Adding
    neighbouring products is the shape of one instruction (pmaddwd, vpdpwssd, smlal).
    """
    arrays = points, rows, blocks, offsets, limits, scores
    if any(array.layout != "C" for array in arrays) or points.dtype != types.int16:
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int16, int32, int64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
        sums_type, products_type = ir.VectorType(int32, BLOCK), ir.VectorType(int32, 2 * BLOCK)
        given = zip(signature.args, args, strict=True)
        points, rows, blocks, offsets, limits, scores = (
            context.make_array(kind)(context, builder, value)
            for kind, value in given
            if isinstance(kind, types.Array)
        )
        pairs = builder.extract_value(blocks.shape, 1)
        stored = signature.args[2].dtype
        stored_type = ir.VectorType(context.get_value_type(stored), 2 * BLOCK)

        def at(array: Any, kind: Any, index: Any) -> Any:
            """The address of an array's item `index`, were its items of this kind."""
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])

        def load(array: Any, kind: Any, index: Any) -> Any:
            return builder.load(at(array, kind, index), align=1)

        def pick(vector: Any, lanes: Any) -> Any:
            return builder.shuffle_vector(vector, vector, sums_type(list(lanes)))

        def spread(number: Any) -> Any:
            return pick(builder.insert_element(sums_type(None), number, int32(0)), [0] * BLOCK)

        numbers = [builder.sext(load(rows, int32, int64(i)), int64) for i in range(ROWS)]
        firsts = [builder.mul(number, pairs) for number in numbers]
        zero = sums_type(None)
        chains = [[cgutils.alloca_once_value(builder, zero) for _ in firsts] for _ in range(CHAINS)]
        with cgutils.for_range_slice(builder, int64(0), pairs, int64(CHAINS)) as loop:
            for chain, sums in enumerate(chains):
                step = builder.add(loop[0], int64(chain))
                columns = load(blocks, stored_type, builder.add(builder.mul(args[3], pairs), step))
                columns = (builder.sext if stored.signed else builder.zext)(columns, products_type)
                for first, total in zip(firsts, sums, strict=True):
                    pair = spread(load(points, int32, builder.add(first, step)))
                    pair = builder.bitcast(pair, ir.VectorType(int16, 2 * BLOCK))
                    products = builder.mul(builder.sext(pair, products_type), columns)
                    even, odd = (pick(products, range(i, 2 * BLOCK, 2)) for i in (0, 1))
                    builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)

        bits = int64(0)
        for i in range(ROWS):
            score = load(offsets, sums_type, args[3])
            for sums in chains:
                score = builder.sub(score, builder.load(sums[i]))
            builder.store(score, at(scores, sums_type, int64(i)), align=1)
            below = builder.icmp_signed("<", score, spread(load(limits, int32, int64(i))))
            below = builder.zext(builder.bitcast(below, ir.IntType(BLOCK)), int64)
            bits = builder.or_(bits, builder.shl(below, int64(i * BLOCK)))
        return bits

    return types.int64(points, rows, blocks, types.int64, offsets, limits, scores), build


@inlined
def _insert(distances: np.ndarray, found: np.ndarray, row: int, distance: int, word: int) -> int:
    """Put a word into a row's sorted nearest ones, and return the distance of the last."""
    carried, carried_word = distance, np.int32(word)
    for place in range(distances.shape[1]):  # selects, as no branch here could be predicted
        held, held_word = distances[row, place], found[row, place]
        moves = distance < held
        distances[row, place] = carried if moves else held
        found[row, place] = carried_word if moves else held_word
        carried, carried_word = held if moves else carried, held_word if moves else carried_word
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

    points (n, d) int16; centroids uint8, grouped by cell and `in_blocks`; the points that probe
    cell c are `visitors[visitor_starts[c] : visitor_starts[c + 1]]`. `distances` (n, k) holds
    `|centroid|² / 2 - point · centroid` and starts at FAR.
    """
    rows, limits = np.zeros(ROWS, np.int32), np.zeros(ROWS, np.int32)
    scores = np.zeros(ROWS * BLOCK, np.int32)
    for cell in range(len(cell_starts) - 1):
        first_word, end_word = cell_starts[cell], cell_starts[cell + 1]
        end = visitor_starts[cell + 1]
        for first in range(visitor_starts[cell], end, ROWS):
            for i in range(ROWS):
                is_spare = first + i >= end  # then no score is below its limit
                rows[i] = visitors[first if is_spare else first + i]
                limits[i] = -FAR - 1 if is_spare else distances[rows[i], distances.shape[1] - 1]
            for block in range(first_word // BLOCK, (end_word + BLOCK - 1) // BLOCK):
                nearer = _score_block(points, rows, centroids, block, half_norms, limits, scores)
                while nearer:
                    bit = popcount(np.uint64(~nearer & (nearer - 1)))  # the lowest that is set
                    nearer &= nearer - 1
                    i, word = bit // BLOCK, block * BLOCK + bit % BLOCK
                    if scores[bit] < limits[i] and first_word <= word < end_word:
                        limits[i] = _insert(distances, found, np.uint32(rows[i]), scores[bit], word)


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

    The points of `words[i]` are `members[starts[i] : starts[i + 1]]`. The projection is (64, d)
    int16, `in_blocks`.
    """
    width = points.shape[1]
    total, residuals = np.zeros(width, np.int32), np.zeros((ROWS, width), np.int16)
    rows, scores = np.zeros(ROWS, np.int32), np.zeros(ROWS * BLOCK, np.int32)
    zeros = np.zeros(SIGNATURE_BITS, np.int32)
    for first in range(0, len(words), ROWS):
        taken = min(ROWS, len(words) - first)
        for row in range(taken):
            i = first + row
            word, count = words[i], starts[i + 1] - starts[i]
            for column in range(width):
                total[column] = 0
            for member in range(starts[i], starts[i + 1]):
                point = members[member]
                for column in range(width):
                    total[column] += points[point, column] - centroids[word, column]
            scale = np.float32(1 / count)
            for column in range(width):
                residuals[row, column] = np.int16(np.float32(total[column]) * scale)
            rows[row], signatures[i] = row, 0
        for block in range(SIGNATURE_BITS // BLOCK):
            positive = _score_block(residuals, rows, projection, block, zeros, zeros, scores)
            for row in range(taken):
                bits = positive >> row * BLOCK & (1 << BLOCK) - 1
                signatures[first + row] |= np.uint64(bits << block * BLOCK)
