"""What the learned embedding adds to a search: candidates, and a factor on their scores."""

import math
from dataclasses import dataclass, replace

import numpy as np

from visword.features.embedding import vectors
from visword.matching.probe import Probe
from visword.matching.verification import Verdict
from visword.search.parts import Candidate
from visword_storage.catalogue.entries import Entry
from visword_storage.snapshot import Snapshot

NEAREST = 16  # candidates added at least. They hold 97% of the five with the highest cosines
CHANCE_SIMILARITY = 0.0003  # of the words. It is added, so that a picture with none can rank
WEIGHT = 10.0  # a cosine of 0.4 doubles a similarity, and one of 0.8 multiplies it by 170


@dataclass(frozen=True, eq=False)
class Cosines:
    """A `Lookup` of each picture's cosine with an embedding. It is 0 for one that has none."""

    embedding: np.ndarray

    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[float]:
        stored = vectors.of_cells(snapshot.column(vectors.COLUMN, ids))
        return np.nan_to_num(vectors.cosines(self.embedding, stored)).tolist()


@dataclass(frozen=True)
class StoredEmbeddings:
    """A `Lookup` of each picture's embedding, if it has one."""

    def read(
        self, snapshot: Snapshot, ids: list[int], entries: list[Entry]
    ) -> list[np.ndarray | None]:
        cells = snapshot.column(vectors.COLUMN, ids)
        return [np.frombuffer(cell, np.int8) if cell else None for cell in cells]


def cosine_of(probe: Probe, other: Probe) -> float | None:
    """What a search gives the pair: None if the probe has no embedding, and else as `Cosines`."""
    if probe.embedding is None:
        return None
    if other.embedding is None:
        return 0.0
    return vectors.cosines(probe.embedding, other.embedding[None]).item()


def missed(nearest: list[Candidate], shortlist: list[Candidate], limit: int) -> list[Candidate]:
    """The nearest that are not on the words' shortlist, which was cut at `limit`.

    Their similarity is not looked up. They get the most that it can be.
    """
    listed = {candidate.entry.key for candidate in shortlist}
    most = shortlist[-1].score if len(shortlist) == limit else 0.0
    return [replace(c, score=most) for c in nearest if c.entry.key not in listed]


def with_resemblance(similarity: float, cosine: float, verdict: Verdict | None) -> float:
    """The words' similarity, raised by the embeddings' cosine.

    Clutter gives middling cosines to right and wrong pictures alike, so only high ones count for
    much. Where the geometry has made a match, the whole pictures' looks count for nothing.
    """
    if verdict and verdict.match:
        return similarity
    return (similarity + CHANCE_SIMILARITY) * math.exp(WEIGHT * max(cosine, 0) ** 3)
