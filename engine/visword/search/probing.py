"""The kernel that scores a few chosen images, by finding them in every list.

It reads only the lists' image numbers, a fifth of their bytes, and the signatures of its finds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types

from visword_storage.compiled import inlined, intrinsic, kernel, pointer, popcount, prefetch
from visword_storage.postings.lists import BLOCK, open_list, run

WINDOW = 32  # postings compared at once: 64 bytes, which the processor loads together
GROUP = 8  # chosen images that they are compared with at once
LEAST_FOR_WINDOWS = 8  # postings; then a window that starts before them is still within the list
STEP_BITS = 5  # a table tells where the chosen images start, for every 32 image numbers
FINDS_AT_ONCE = 256  # their signatures load meanwhile


@intrinsic
def _in_group(typing: Any, window: Any, group: Any) -> Any:
    """A bit for each uint16 of the window at one address: whether the group at another has it."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        int16, int32 = ir.IntType(16), ir.IntType(32)
        vector = ir.VectorType(int16, WINDOW)
        stored = builder.load(builder.inttoptr(args[0], vector.as_pointer()), align=1)
        members = builder.inttoptr(args[1], int16.as_pointer())
        found = ir.VectorType(ir.IntType(1), WINDOW)(None)
        for member in range(GROUP):
            number = builder.load(builder.gep(members, [int32(member)]))
            first = builder.insert_element(vector(ir.Undefined), number, int32(0))
            everywhere = builder.shuffle_vector(first, first, ir.VectorType(int32, WINDOW)(None))
            found = builder.or_(found, builder.icmp_unsigned("==", stored, everywhere))
        return builder.zext(builder.bitcast(found, int32), ir.IntType(64))

    return types.uint64(types.int64, types.int64), build


@inlined
def _at(address: int, place: int) -> np.int64:
    return np.int64(carray(pointer(address + 2 * place), 1, np.uint16)[0])


@inlined
def _signed_run(ends: np.ndarray, block: int) -> tuple:
    start, end = run(ends, 0, block)
    return np.int64(start), np.int64(end)


@kernel
def _find_chosen(
    addresses: np.ndarray,
    weights: np.ndarray,
    wanted: np.ndarray,
    selectivity: np.ndarray,
    chosen: np.ndarray,
    numbers: np.ndarray,
    firsts: np.ndarray,
    sums: np.ndarray,
) -> int:
    """See `add_chosen_scores`, which makes `numbers` and `firsts`."""
    blocks, total = len(firsts) // (BLOCK >> STEP_BITS), 0
    finds, found = np.empty((FINDS_AT_ONCE + len(sums), 3), np.int64), 0
    groups = np.int64(numbers.ctypes.data)
    for i in range(len(addresses)):
        prefetch(addresses[min(i + 2, len(addresses) - 1)])
        following, ahead = addresses[min(i + 1, len(addresses) - 1)], np.int64(0)
        if following:
            ahead = np.int64(open_list(following, blocks)[2].ctypes.data)
        if not addresses[i]:
            continue
        ends, signatures, own_numbers, _ = open_list(addresses[i], blocks)
        images = np.int64(own_numbers.ctypes.data)
        for block in range(blocks):
            start, end = _signed_run(ends, block)
            base = block * BLOCK
            for place in range(start, end, WINDOW):
                prefetch(images + 2 * place + 1024)
                if place < 512:
                    prefetch(ahead + 2 * place)
                stop = min(place + WINDOW, end)
                first = firsts[np.uint64(base + _at(images, place) >> STEP_BITS)]
                highest = base + _at(images, stop - 1)
                # A set bit is a posting that may be chosen: a group can reach into the next block.
                bits = (np.uint64(1) << np.uint64(stop - place)) - np.uint64(1)
                if len(own_numbers) >= LEAST_FOR_WINDOWS:
                    window, c = images + 2 * (stop - WINDOW), first + GROUP
                    bits = _in_group(window, groups + 2 * first)
                    while chosen[np.uint64(c)] <= highest:
                        bits |= _in_group(window, groups + 2 * c)
                        c += GROUP
                    bits >>= np.uint64(WINDOW - (stop - place))
                while bits:
                    at = place + popcount(~bits & (bits - np.uint64(1)))  # the lowest set bit
                    bits &= bits - np.uint64(1)
                    image = base + _at(images, at)
                    c = firsts[np.uint64(image >> STEP_BITS)]
                    while chosen[c] < image:
                        c += 1
                    if chosen[c] == image and found < len(finds):
                        address = np.int64(signatures.ctypes.data) + 8 * at
                        prefetch(address)
                        finds[found, 0], finds[found, 1], finds[found, 2] = address, i, c
                        found += 1
        if found >= FINDS_AT_ONCE:
            _add_finds(finds[:found], weights, wanted, selectivity, sums)
            found, total = 0, total + found
    _add_finds(finds[:found], weights, wanted, selectivity, sums)
    return total + found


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


def add_chosen_scores(
    addresses: np.ndarray,
    weights: np.ndarray,
    wanted: np.ndarray,
    selectivity: np.ndarray,
    chosen: np.ndarray,
    blocks: int,
    sums: np.ndarray,
) -> int:
    """As `add_signature_scores`, into `sums[c]` for the image `chosen[c]`, which ascend.

    Returns the postings found.
    """
    padded = np.append(chosen, np.full(GROUP + 1, blocks * BLOCK))  # past every image
    steps = np.bincount((chosen >> STEP_BITS) + 1, minlength=(blocks * BLOCK >> STEP_BITS) + 1)
    firsts = np.cumsum(steps[:-1], dtype=np.int32)
    tables = (padded, padded.astype(np.uint16), firsts)
    return _find_chosen(addresses, weights, wanted, selectivity, *tables, sums)
