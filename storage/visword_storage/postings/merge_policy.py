"""Which segments to merge next: a pure function of their sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

from visword_storage.postings.inventory import SegmentState

MOST_IMAGES = 1 << 19  # in a segment; a merge needs its size again in free disk space


@dataclass(frozen=True)
class Policy:
    """Merge a segment once those after it hold `patience` times as many images.

    Patience trades how often a posting is written against how many segments a query reads.
    """

    patience: int
    dead_share: float  # a segment with more removed images than this is written again alone

    def choose(self, segments: Sequence[SegmentState]) -> Sequence[SegmentState]:
        """Neighbouring segments to merge, or none."""
        for start, oldest in enumerate(segments):
            end, later = start + 1, 0
            while end < len(segments) and oldest.live + later + segments[end].live <= MOST_IMAGES:
                end, later = end + 1, later + segments[end].live
            can_grow = end == len(segments)
            patience = self.patience if can_grow else min(self.patience, 1)
            if end > start + 1 and later >= patience * oldest.live:
                return segments[start:end]
        return [segment for segment in segments if segment.dead > self.dead_share * segment.images][
            :1
        ]


LOADING = Policy(patience=15, dead_share=0.5)
AT_REST = Policy(patience=1, dead_share=0.25)
COMPACT = Policy(patience=0, dead_share=0)
