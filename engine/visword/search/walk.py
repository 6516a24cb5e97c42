"""Kernels that walk posting lists.

`sums` has room for whole blocks, so no posting can point outside it. The scorers return the
postings that they walked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from visword_storage.compiled import inlined, intrinsic, kernel, popcount, prefetch
from visword_storage.postings.lists import BLOCK, open_list, run

LINE = 64  # bytes that the processor loads at once
LISTS_AHEAD = 2  # a run is too short for the processor to find its start in time by itself
POSTINGS_AHEAD = 256
NOTED_AT_ONCE = 8  # near postings, of 64. Most have fewer, so the loop's length can be predicted
ADDED_AT_ONCE = 8192  # shares of scores. In a loop of their own, their cache misses overlap


@intrinsic
def _near_32(typing: Any, address: Any, signature: Any, limit: Any) -> Any:
    """A bit for each of the 32 signatures at an address: whether it is nearer than the limit."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        int32, int64 = ir.IntType(32), ir.IntType(64)
        vector = ir.VectorType(int64, 32)

        def everywhere(value: Any) -> Any:
            first = builder.insert_element(vector(ir.Undefined), value, int32(0))
            return builder.shuffle_vector(first, first, ir.VectorType(int32, 32)(None))

        shape = ir.FunctionType(vector, [vector])
        count_bits = cgutils.get_or_insert_function(builder.module, shape, "llvm.ctpop.v32i64")
        stored = builder.load(builder.inttoptr(args[0], vector.as_pointer()), align=1)
        distances = builder.call(count_bits, [builder.xor(stored, everywhere(args[1]))])
        near = builder.icmp_signed("<", distances, everywhere(args[2]))
        return builder.zext(builder.bitcast(near, int32), int64)

    return types.uint64(types.int64, types.uint64, types.int64), build


@inlined
def _note_places(near: np.uint64, first: int, places: np.ndarray, noted: np.uint64) -> np.uint64:
    """Append `first` plus each set bit's number, and return the count. It may write a few more."""
    total, one = noted + np.uint64(popcount(near)), np.uint64(1)
    while True:
        for _ in range(NOTED_AT_ONCE):
            places[noted] = first + popcount(~near & (near - one))  # the lowest set bit
            near &= near - one
            noted += one
        if not near:
            return total


@inlined
def _add_shares(images: np.ndarray, shares: np.ndarray, count: np.uint64, sums: np.ndarray) -> None:
    for i in range(count):
        sums[images[i]] += shares[i]


@kernel
def add_signature_scores(
    addresses: np.ndarray,
    weights: np.ndarray,
    wanted: np.ndarray,
    selectivity: np.ndarray,
    sums: np.ndarray,
) -> int:
    """`sums[block, image] += weights[i] * selectivity[distance to wanted[i]]`.

    Few postings are near enough to count, so the cost is in reading, and each list is read whole.
    """
    blocks, walked, limit, all_sums = len(sums), 0, len(selectivity), sums.reshape(-1)
    places, waiting = np.empty(BLOCK + NOTED_AT_ONCE, np.uint32), np.uint64(0)
    scored = np.empty(BLOCK + ADDED_AT_ONCE, np.uint32)
    shares = np.empty(BLOCK + ADDED_AT_ONCE, np.float32)
    for i in range(len(addresses)):
        for line in range(8):
            prefetch(addresses[min(i + LISTS_AHEAD, len(addresses) - 1)] + line * LINE)
        if not addresses[i]:
            continue
        ends, signatures, images, _ = open_list(addresses[i], blocks)
        signature, weight, body = wanted[i], weights[i], addresses[i] + 8 * blocks
        walked += len(signatures)
        for block in range(blocks):
            start, end = run(ends, 0, block)
            noted = np.uint64(0)
            for first in range(np.int64(start), np.int64(end), 64):
                here, near = body + 8 * first, np.uint64(0)
                count = min(64, int(np.int64(end) - first))
                if 8 * (first + 64) <= 10 * len(images):  # within the list, if not the run
                    for line in range(8):
                        prefetch(here + 8 * POSTINGS_AHEAD + line * LINE)
                    for line in range(2):
                        prefetch(
                            body + 8 * len(images) + 2 * (first + POSTINGS_AHEAD) + line * LINE
                        )
                    near = _near_32(here + 256, signature, limit) << np.uint64(32)
                    near |= _near_32(here, signature, limit)
                    near &= ~np.uint64(0) >> np.uint64(64 - count)
                else:
                    for at in range(np.uint64(first), np.uint64(first + count)):
                        is_near = popcount(signatures[at] ^ signature) < limit
                        near |= np.uint64(is_near) << (at - np.uint64(first))
                noted = _note_places(near, first, places, noted)
            for n in range(noted):
                distance = np.uint64(popcount(signatures[places[n]] ^ signature))
                scored[waiting + n] = block * BLOCK + images[places[n]]
                shares[waiting + n] = weight * selectivity[distance]
            waiting += noted
            if waiting >= ADDED_AT_ONCE:
                _add_shares(scored, shares, waiting, all_sums)
                waiting = np.uint64(0)
    _add_shares(scored, shares, waiting, all_sums)
    return walked


@inlined
def _prefetch_run(addresses: np.ndarray, i: int, blocks: int, block: int) -> None:
    if i + 2 * LISTS_AHEAD < len(addresses):
        prefetch(addresses[i + 2 * LISTS_AHEAD])
    if i + LISTS_AHEAD < len(addresses) and addresses[i + LISTS_AHEAD]:
        address = addresses[i + LISTS_AHEAD]
        ends, signatures, _, _ = open_list(address, blocks)
        images = address + 8 * blocks + 8 * len(signatures)
        for line in range(8):
            prefetch(images + 2 * np.int64(run(ends, 0, block)[0]) + line * LINE)
        prefetch(images + 2 * len(signatures) + 4 * np.int64(run(ends, 1, block)[0]))


@kernel
def add_frequency_scores(addresses: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> int:
    """`sums[block, image] += weights[i] * tf`, a block at a time so that its sums stay in cache."""
    blocks, walked = len(sums), np.uint64(0)
    for block in range(blocks):
        for i in range(len(addresses)):
            _prefetch_run(addresses, i, blocks, block)
            if not addresses[i]:
                continue
            ends, _, images, repeats = open_list(addresses[i], blocks)
            start, end = run(ends, 0, block)
            weight = weights[i]
            for at in range(start, end):
                sums[block, images[at]] += weight
            walked += end - start
            start, end = run(ends, 1, block)
            for at in range(start, end):
                sums[block, repeats[at, 0]] += weight * np.float32(repeats[at, 1])
    return int(walked)


@kernel
def add_squared_frequencies(
    addresses: np.ndarray, terms: np.ndarray, blocks: int, sums: np.ndarray
) -> None:
    """`sums[image] += terms[i] * tf²`, for three terms. Here `sums` is (images, 3), unpadded."""
    for block in range(blocks):
        for i in range(len(addresses)):
            _prefetch_run(addresses, i, blocks, block)
            if not addresses[i]:
                continue
            ends, _, images, repeats = open_list(addresses[i], blocks)
            first, own = np.uint64(block * BLOCK), (terms[i, 0], terms[i, 1], terms[i, 2])
            start, end = run(ends, 0, block)
            for at in range(start, end):
                _add_terms(sums, first + images[at], own, 1.0)
            start, end = run(ends, 1, block)
            for at in range(start, end):  # tf² - 1
                _add_terms(
                    sums, first + repeats[at, 0], own, (repeats[at, 1] + 2.0) * repeats[at, 1]
                )


@inlined
def _add_terms(sums: np.ndarray, image: np.uint64, terms: tuple, times: float) -> None:
    if image < np.uint64(len(sums)):
        if terms[0]:  # seldom: only when a word first comes, or goes
            sums[image, 0] += terms[0] * times
        b, c = sums[image, 1] + terms[1] * times, sums[image, 2] + terms[2] * times
        sums[image, 1], sums[image, 2] = b, c
