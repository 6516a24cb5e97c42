"""The kernel that scores a few chosen images, by looking each up in every list.

It reads only the lists' image numbers, a fifth of their bytes, and the signatures of its finds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types

from visword_storage.compiled import inlined, intrinsic, kernel, pointer, popcount, prefetch
from visword_storage.postings.lists import BLOCK, open_list, run

LINE = 64  # bytes that the processor loads at once
WINDOW = 64  # image numbers compared at once
LEAST_FOR_WINDOWS = 16  # postings; then a window that starts before them is still within the list
FINDS_AT_ONCE = 256  # their signatures load meanwhile


@intrinsic
def _equal_64(typing: Any, address: Any, number: Any) -> Any:
    """A bit for each of the 64 uint16 at an address: whether it is the number."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        int32, vector = ir.IntType(32), ir.VectorType(ir.IntType(16), WINDOW)
        wanted = builder.trunc(args[1], vector.element)
        first = builder.insert_element(vector(ir.Undefined), wanted, int32(0))
        everywhere = builder.shuffle_vector(first, first, ir.VectorType(int32, WINDOW)(None))
        stored = builder.load(builder.inttoptr(args[0], vector.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("==", stored, everywhere), ir.IntType(64))

    return types.uint64(types.int64, types.int64), build


@inlined
def _place_of(images: np.ndarray, start: int, end: int, number: int, guess: int) -> int:
    """Where the number is in the ascending `images[start:end]`, or -1. It is near the guess."""
    last = min(max(guess + WINDOW // 2, start + WINDOW), end)  # the window ends before this
    if images[np.uint64(last - 1)] < number:
        while last < end and images[np.uint64(last - 1)] < number:
            last = min(last + WINDOW, end)
    else:
        while last - WINDOW > start and images[np.uint64(last - WINDOW)] > number:
            last -= WINDOW
    first = last - WINDOW
    equal = _equal_64(np.int64(images.ctypes.data) + 2 * first, number)
    equal >>= np.uint64(max(start - first, 0))
    if not equal:
        return -1
    return max(first, start) + popcount(~equal & (equal - np.uint64(1)))


@kernel
def add_chosen_scores(
    addresses: np.ndarray,
    weights: np.ndarray,
    wanted: np.ndarray,
    selectivity: np.ndarray,
    chosen: np.ndarray,
    size: int,
    sums: np.ndarray,
) -> int:
    """As `add_signature_scores`, into `sums[c]` for the image `chosen[c]`, ascending.

    The segment has `size` images. Returns the postings found.
    """
    blocks = -(-size // BLOCK)
    bounds = np.searchsorted(chosen, np.arange(blocks + 1) * BLOCK)
    finds, found = np.empty((FINDS_AT_ONCE + len(chosen), 3), np.int64), 0
    total = 0
    for i in range(len(addresses)):
        if i + 2 < len(addresses):
            prefetch(addresses[i + 2])
        following = addresses[min(i + 1, len(addresses) - 1)]
        ahead = stop = 0
        if following:
            next_images = open_list(following, blocks)[2]
            ahead = np.int64(next_images.ctypes.data)
            stop = ahead + 2 * len(next_images)
        if not addresses[i]:
            continue
        ends, signatures, images, _ = open_list(addresses[i], blocks)
        for block in range(blocks):
            bound, other = run(ends, 0, block)
            start, end = np.int64(bound), np.int64(other)
            if start == end:
                continue
            density = (end - start << 16) // min(BLOCK, size - block * BLOCK)
            for c in range(bounds[block], bounds[block + 1]):
                if ahead < stop:
                    prefetch(ahead)
                    ahead += LINE
                number, place = chosen[c] - block * BLOCK, -1
                if len(images) >= LEAST_FOR_WINDOWS:
                    place = _place_of(images, start, end, number, start + (number * density >> 16))
                else:
                    for at in range(start, end):
                        place = at if images[at] == number else place
                if place >= 0:
                    address = np.int64(signatures.ctypes.data) + 8 * place
                    prefetch(address)
                    finds[found, 0], finds[found, 1], finds[found, 2] = address, i, c
                    found, total = found + 1, total + 1
        if found >= FINDS_AT_ONCE:
            _add_finds(finds[:found], weights, wanted, selectivity, sums)
            found = 0
    _add_finds(finds[:found], weights, wanted, selectivity, sums)
    return total


@inlined
def _add_finds(
    finds: np.ndarray,
    weights: np.ndarray,
    wanted: np.ndarray,
    selectivity: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A find is the address of a signature, the number of its list, and its place in `sums`."""
    for find in range(len(finds)):
        address, i, c = finds[find, 0], finds[find, 1], finds[find, 2]
        distance = popcount(carray(pointer(address), 1, np.uint64)[0] ^ wanted[i])
        if distance < len(selectivity):
            sums[c] += weights[i] * selectivity[distance]
