import math

import pytest

from visword_storage.postings.inventory import SegmentState
from visword_storage.postings.merge_policy import AT_REST, COMPACT, LOADING, MOST_IMAGES


def merged(policy, segments):
    """Apply the policy until it rests, and return the images that it wrote."""
    written = 0
    while chosen := policy.choose(segments):
        start, live = segments.index(chosen[0]), sum(segment.live for segment in chosen)
        segments[start : start + len(chosen)] = [SegmentState(chosen[0].id, live, 0)]
        written += live
    return written


@pytest.mark.parametrize("batch", [129, 2000, 4096])
def test_loading_writes_each_image_a_few_times_and_ends_in_few_segments(batch):
    segments, written, batches = [], 0, 2_000_000 // batch
    for number in range(batches):
        segments.append(SegmentState(number, batch, 0))
        written += merged(LOADING, segments)
    written += merged(AT_REST, segments)
    assert written <= 4 * batch * batches
    assert len(segments) <= 8 and max(segment.images for segment in segments) <= MOST_IMAGES


def test_at_rest_the_segments_are_logarithmic():
    segments = []
    for number in range(1, 1000):
        segments.append(SegmentState(number, 129, 0))
        merged(AT_REST, segments)
        assert len(segments) <= math.log2(number) + 1


def test_removed_images_are_reclaimed():
    few, many = (SegmentState(0, 100, 0, dead=dead) for dead in (1, 30))
    assert (AT_REST.choose([few]), AT_REST.choose([many])) == ([], [many])
    assert COMPACT.choose([few]) == [few]
