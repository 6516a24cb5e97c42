"""The posting list codec.

A segment numbers its images from 0, in blocks of 65,536. One word's list in a segment of B blocks,
with n postings of which m have a term frequency above 1, is

    uint32[B]     where each block's run of postings ends
    uint32[B]     where each block's run of repeats ends
    uint64[n]     signatures
    uint16[n]     images, counted from the start of their block
    uint16[m, 2]  repeats: an image, and its term frequency less 1

padded to a multiple of 8 bytes. Kernels take lists by address, wherever in memory they lie.
"""

from typing import NamedTuple

import numpy as np
from numba import carray

from visword_storage.compiled import inlined, kernel, pointer

BLOCK_BITS = 16
BLOCK = 1 << BLOCK_BITS


class Postings(NamedTuple):
    """Lists as flat arrays: list i runs from `starts[i]` to `starts[i + 1]`, by rising image."""

    starts: np.ndarray  # int64
    images: np.ndarray  # int32
    counts: np.ndarray  # uint16
    signatures: np.ndarray  # uint64

    @classmethod
    def empty(cls, lists: int, postings: int) -> Postings:
        arrays = (np.empty(postings, dtype) for dtype in (np.int32, np.uint16, np.uint64))
        return cls(np.zeros(lists + 1, np.int64), *arrays)


def blocks_of(images: int) -> int:
    return -(-images // BLOCK)


@inlined
def list_bytes(blocks: int, postings: int, repeats: int) -> int:
    return (8 * blocks + 10 * postings + 4 * repeats + 7) & -8


@inlined
def open_list(address: int, blocks: int) -> tuple:
    """The ends, signatures, images and repeats of the list at an address."""
    ends = carray(pointer(address), (2, blocks), np.uint32)
    postings, repeats = np.int64(ends[0, blocks - 1]), np.int64(ends[1, blocks - 1])
    body = address + 8 * blocks
    return (
        ends,
        carray(pointer(body), postings, np.uint64),
        carray(pointer(body + 8 * postings), postings, np.uint16),
        carray(pointer(body + 10 * postings), (repeats, 2), np.uint16),
    )


@inlined
def run(ends: np.ndarray, kind: int, block: int) -> tuple:
    """The bounds of a block's postings (kind 0) or repeats (kind 1), unsigned for fast loops."""
    return np.uint64(ends[kind, block - 1] if block else 0), np.uint64(ends[kind, block])


@kernel
def rows_are_sound(
    addresses: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, sizes: np.ndarray, blocks: int
) -> bool:
    """Whether rows are safe to walk: row r must hold lists of `sizes[firsts[r] : lasts[r]]`."""
    for row in range(len(addresses)):
        address = addresses[row]
        for size in sizes[firsts[row] : lasts[row]]:
            if size < 8 * blocks:
                return False
            ends = carray(pointer(address), (2, blocks), np.uint32)
            for block in range(blocks):
                for kind in range(2):
                    start, end = run(ends, kind, block)
                    if start > end or end - start > BLOCK:
                        return False
            if list_bytes(blocks, ends[0, blocks - 1], ends[1, blocks - 1]) != size:
                return False
            address += size
    return True


@kernel
def invert(
    image_starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    signatures: np.ndarray,
    out: Postings,
) -> None:
    """Turn images' terms into one list for every word of the vocabulary."""
    for word in words:
        out.starts[word + 1] += 1
    total = 0
    for word in range(1, len(out.starts)):  # each holds its list's start, and moves to its end
        out.starts[word], total = total, total + out.starts[word]
    for image in range(len(image_starts) - 1):
        for term in range(image_starts[image], image_starts[image + 1]):
            at = out.starts[words[term] + 1]
            out.starts[words[term] + 1] = at + 1
            out.images[at], out.counts[at] = image, counts[term]
            out.signatures[at] = signatures[term]


@inlined
def _count_repeats(postings: Postings, start: int, end: int) -> int:
    repeats = 0
    for at in range(np.uint64(start), np.uint64(end)):
        repeats += postings.counts[at] > 1
    return repeats


@kernel
def measure(postings: Postings, blocks: int, sizes: np.ndarray) -> None:
    """The bytes that each list will take; 0 for an empty one."""
    for i in range(len(sizes)):
        start, end = postings.starts[i], postings.starts[i + 1]
        repeats = _count_repeats(postings, start, end)
        sizes[i] = list_bytes(blocks, end - start, repeats) if end > start else 0


@kernel
def pack(postings: Postings, blocks: int, address: int) -> None:
    """Write the lists that are not empty end to end, into zeroed memory."""
    for i in range(len(postings.starts) - 1):
        start, end = postings.starts[i], postings.starts[i + 1]
        if start == end:
            continue
        ends = carray(pointer(address), (2, blocks), np.uint32)
        ends[0, blocks - 1] = end - start
        ends[1, blocks - 1] = _count_repeats(postings, start, end)
        _, signatures, images, repeats = open_list(address, blocks)
        at, repeated = start, 0
        for block in range(blocks):
            while at < end and postings.images[at] >> BLOCK_BITS == block:
                signatures[at - start] = postings.signatures[at]
                images[at - start] = postings.images[at]
                if postings.counts[at] > 1:
                    repeats[repeated, 0] = postings.images[at]
                    repeats[repeated, 1] = postings.counts[at] - 1
                    repeated += 1
                at += 1
            ends[0, block], ends[1, block] = at - start, repeated
        address += list_bytes(blocks, end - start, repeated)


@kernel
def unpack(
    addresses: np.ndarray, first_blocks: np.ndarray, renumbered: np.ndarray, out: Postings
) -> None:
    """Join several segments' lists word by word.

    `addresses` is (segments, words), 0 where there is no list. Segment s has the blocks from
    `first_blocks[s]` to `first_blocks[s + 1]` of `renumbered` (blocks, BLOCK), which holds each
    image's new number, or -1 to drop it.
    """
    size = 0
    for word in range(addresses.shape[1]):
        for segment in range(addresses.shape[0]):
            if not addresses[segment, word]:
                continue
            blocks = first_blocks[segment + 1] - first_blocks[segment]
            ends, signatures, images, repeats = open_list(addresses[segment, word], blocks)
            for block in range(blocks):
                repeat, last_repeat = run(ends, 1, block)
                start, end = run(ends, 0, block)
                for at in range(start, end):
                    count = 1
                    if repeat < last_repeat and repeats[repeat, 0] == images[at]:
                        count += repeats[repeat, 1]
                        repeat += np.uint64(1)
                    image = renumbered[first_blocks[segment] + block, images[at]]
                    if image >= 0:
                        out.images[size], out.counts[size] = image, count
                        out.signatures[size] = signatures[at]
                        size += 1
        out.starts[word + 1] = size


@kernel
def look_up(addresses: np.ndarray, blocks: int, wanted: np.ndarray, found: np.ndarray) -> bool:
    """Find image `wanted[i]`'s signature in the list at `addresses[i]`; False if any is absent."""
    for i in range(len(wanted)):
        if not addresses[i]:
            return False
        ends, signatures, images, _ = open_list(addresses[i], blocks)
        start, stop = run(ends, 0, wanted[i] >> BLOCK_BITS)
        low, high, image = np.int64(start), np.int64(stop), wanted[i] & (BLOCK - 1)
        while low < high:
            middle = (low + high) >> 1
            if images[middle] < image:
                low = middle + 1
            else:
                high = middle
        if low == np.int64(stop) or images[low] != image:
            return False
        found[i] = signatures[low]
    return True
