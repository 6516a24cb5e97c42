"""Kernels that walk posting lists.

Each goes through a segment a block at a time, so that the sums it adds to stay in the processor's
cache. `sums` has room for whole blocks, so no posting can point outside it. Each returns the
postings that it walked.
"""

import numpy as np

from visword_storage.compiled import inlined, kernel, popcount, prefetch
from visword_storage.lists import BLOCK, open_list, run

AHEAD = 2  # lists; a run is too short for the processor to find its start in time by itself


@inlined
def _prefetch_run(addresses: np.ndarray, i: int, blocks: int, block: int, signed: bool) -> None:
    if i + 2 * AHEAD < len(addresses):
        prefetch(addresses[i + 2 * AHEAD])
    if i + AHEAD < len(addresses) and addresses[i + AHEAD]:
        ends, signatures, _, _ = open_list(addresses[i + AHEAD], blocks)
        start, end = run(ends, 0, block)
        body, first = addresses[i + AHEAD] + 8 * blocks, np.int64(start)
        images = body + 8 * len(signatures)
        for offset in range(2 * first, min(2 * np.int64(end), 2 * first + 512), 64):
            prefetch(images + offset)
        if signed:
            for offset in range(8 * first, min(8 * np.int64(end), 8 * first + 512), 64):
                prefetch(body + offset)
        else:
            prefetch(images + 2 * len(signatures) + 4 * np.int64(run(ends, 1, block)[0]))


@kernel
def add_signature_scores(
    addresses: np.ndarray,
    weights: np.ndarray,
    wanted: np.ndarray,
    selectivity: np.ndarray,
    sums: np.ndarray,
) -> int:
    """`sums[block, image] += weights[i] * selectivity[distance to wanted[i]]`."""
    blocks, walked, limit = len(sums), np.uint64(0), len(selectivity)
    near = np.empty(BLOCK + 1, np.uint32)
    for block in range(blocks):
        for i in range(len(addresses)):
            _prefetch_run(addresses, i, blocks, block, True)
            if not addresses[i]:
                continue
            ends, signatures, images, _ = open_list(addresses[i], blocks)
            start, end = run(ends, 0, block)
            signature, weight, count = wanted[i], weights[i], np.uint64(0)
            for at in range(start, end):  # few pass, and unpredictably, so there is no branch
                near[count] = at
                count += np.uint64(popcount(signatures[at] ^ signature) < limit)
            for found in range(count):
                at = near[found]
                distance = np.uint64(popcount(signatures[at] ^ signature))
                sums[block, images[at]] += weight * selectivity[distance]
            walked += end - start
    return int(walked)


@kernel
def add_frequency_scores(addresses: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> int:
    """`sums[block, image] += weights[i] * tf`."""
    blocks, walked = len(sums), np.uint64(0)
    for block in range(blocks):
        for i in range(len(addresses)):
            _prefetch_run(addresses, i, blocks, block, False)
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
            _prefetch_run(addresses, i, blocks, block, False)
            if not addresses[i]:
                continue
            ends, _, images, repeats = open_list(addresses[i], blocks)
            a, b, c = terms[i, 0], terms[i, 1], terms[i, 2]
            for kind in range(2):
                start, end = run(ends, kind, block)
                for at in range(start, end):
                    image = block * BLOCK + (repeats[at, 0] if kind else images[at])
                    times = (repeats[at, 1] + 2.0) * repeats[at, 1] if kind else 1.0
                    if image < len(sums):
                        sums[image, 0] += a * times
                        sums[image, 1] += b * times
                        sums[image, 2] += c * times
