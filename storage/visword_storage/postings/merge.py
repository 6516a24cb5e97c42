"""Merging segments by word range, in small commits that any writer can carry on."""

from collections.abc import Sequence

import numpy as np

from visword_storage.file import cells, schema
from visword_storage.file.checksum import ensure
from visword_storage.postings import changes, layout, lists
from visword_storage.postings.cache import View
from visword_storage.postings.inventory import MergeState
from visword_storage.postings.layout import Directory
from visword_storage.postings.lists import Postings
from visword_storage.postings.merge_policy import Policy
from visword_storage.postings.reader import PostingsReader
from visword_storage.postings.segment import Segment, write_segment

LEAST_POSTING_BYTES = 10


class Plan:
    """What every step of one merge needs, worked out once."""

    def __init__(self, target: int, sources: list[Segment], kept: np.ndarray, words: int) -> None:
        self.target, self.sources, self.kept = target, sources, kept
        self.first_blocks = np.cumsum([0, *(source.blocks for source in sources)])
        self.renumbered = np.full((self.first_blocks[-1], lists.BLOCK), -1, np.int32)
        self.word_counts = np.zeros(len(kept), np.uint16)
        self.word_offsets = np.zeros(words + 1, np.int64)  # source bytes before each word
        for source, first in zip(sources, self.first_blocks, strict=False):
            _, old, new = np.intersect1d(source.image_ids, kept, True, return_indices=True)
            self.renumbered[first:].reshape(-1)[old] = new
            self.word_counts[new] = source.word_counts[old]
            self.word_offsets[source.directory.words + 1] += source.directory.sizes
        np.cumsum(self.word_offsets, out=self.word_offsets)

    def range_end(self, first_word: int, step_bytes: int) -> int:
        limit = self.word_offsets[first_word] + step_bytes
        return max(first_word + 1, int(self.word_offsets.searchsorted(limit, "right")) - 1)

    def read(self, snapshot: PostingsReader, first_word: int, end_word: int) -> Postings:
        """The merged lists of a range of words."""
        words = np.arange(first_word, end_word)
        addresses, batches = np.zeros((len(self.sources), len(words)), np.int64), []
        for place, source in enumerate(self.sources):
            for batch in snapshot.lists(source, words, keep=False):
                addresses[place, batch.part] = batch.addresses
                batches.append(batch)
        size = self.word_offsets[end_word] - self.word_offsets[first_word]
        out = Postings.empty(len(words), size // LEAST_POSTING_BYTES)
        lists.unpack(addresses, self.first_blocks, self.renumbered, out)
        return out


class Merger:
    def __init__(self) -> None:
        self._plan: Plan | None = None

    def step(self, snapshot: PostingsReader, policy: Policy, step_bytes: int) -> None:
        """Do one commit's worth of the merge under way, or of the next that the policy wants."""
        connection, inventory = snapshot.connection, snapshot.inventory
        views = {view.segment.id: view for view in snapshot.contents.views}
        if not inventory.merge:
            if not (chosen := policy.choose(inventory.segments)):
                return
            self._plan = None
            inventory.merge = MergeState(inventory.new_segment_id(), [state.id for state in chosen])
            kept = _live_ids([views[state.id] for state in chosen])
            cells.write_arrays(connection, "merge/images", [kept])
            schema.postings(inventory.merge.target).create(connection)

        merge, plan = inventory.merge, self._plan
        if not plan or plan.target != merge.target:
            (kept,) = cells.read_arrays(connection, "merge/images")
            sources = [views[source].segment for source in merge.sources]
            plan = Plan(merge.target, sources, kept, inventory.words)
        resumed = merge.steps > 0  # a plan is worth keeping only once its start is committed

        end = plan.range_end(merge.next_word, step_bytes) if len(plan.kept) else inventory.words
        if len(plan.kept):
            flat = plan.read(snapshot, merge.next_word, end)
            directory, packed = layout.lay_out(flat, merge.next_word, len(plan.kept), merge.rows)
            layout.write_rows(connection, merge.target, directory, packed)
            directory.write(connection, f"merge/directory/{merge.steps}")
            merge.steps, merge.rows = merge.steps + 1, merge.rows + len(directory.row_ids)
        merge.next_word = end
        self._plan = plan if resumed and end < inventory.words else None
        if end == inventory.words:
            _publish(snapshot, merge, plan, _live_ids([views[source] for source in merge.sources]))


def _live_ids(views: Sequence[View]) -> np.ndarray:
    return np.concatenate([view.segment.image_ids[view.live] for view in views])


def _publish(snapshot: PostingsReader, merge: MergeState, plan: Plan, live: np.ndarray) -> None:
    """Put the target in its sources' place, with tombstones for images removed meanwhile."""
    connection, inventory = snapshot.connection, snapshot.inventory
    merged, dropped = [], list(merge.sources)
    if len(live):
        parts = [Directory.read(connection, f"merge/directory/{i}") for i in range(merge.steps)]
        directory = Directory.joined(parts)
        merged = [write_segment(connection, merge.target, plan.kept, plan.word_counts, directory)]
        if len(live) < len(plan.kept):
            changes.bury(connection, merged[0], np.setdiff1d(plan.kept, live, True))
        ensure(merged[0].live == len(live), "a merge has lost images")
    else:
        dropped.append(merge.target)
    for segment in dropped:
        schema.postings(segment).drop(connection)
        cells.remove_under(connection, f"segment/{segment}")
    cells.remove_under(connection, "merge")
    start = [state.id for state in inventory.segments].index(merge.sources[0])
    inventory.segments[start : start + len(merge.sources)] = merged
    inventory.merge = None
    inventory.version += 1
