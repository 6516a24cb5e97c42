from dataclasses import replace

import numpy as np
import pytest

import visword
from tests import invented
from visword.cluster import ShardedIndex, split
from visword.features.embedding import vectors
from visword_storage.catalogue.filters import Filter

COUNT = 40


def embedding(number):
    """Every third is the same as the one before it, so that there are ties."""
    seed = number - (number % 3 == 2)
    return vectors.quantized(np.random.default_rng(seed).normal(size=vectors.WIDTH))


def expected(query, numbers, limit):
    weights = np.abs(query).argsort(kind="stable").argsort() // (vectors.WIDTH // 4)
    scores = {f"{n:02}": weights[(embedding(n) > 0) == (query > 0)].sum() for n in numbers}
    return sorted(scores.items(), key=lambda item: (-item[1], item[0]))[:limit]


def nearest(index, query, limit, where=None):
    with index.backend.open_part() as part:
        found = part.nearest(query, Filter.parse(where, None), limit)
    return [(candidate.entry.key, candidate.score) for candidate in found]


@pytest.fixture
def index(network, tiny_segments, tmp_path):
    path = tmp_path / "learned.db"
    with visword.Index.create(path, vocabulary=invented.vocabulary(), preset="learned") as index:
        for n in range(COUNT):
            features = replace(invented.numbered(n), embedding=embedding(n))
            index.put(f"{n:02}", features, {"odd": n % 2})
        index.put("no embedding", invented.numbered(0), {"odd": 1})
        yield index


def test_the_scan_is_exact_through_removals_merges_and_shards(index, tmp_path):
    def check(found_in, numbers):
        for query in map(embedding, (1, 7, 99)):
            for limit in (1, 6, 100):
                assert nearest(found_in, query, limit) == expected(query, numbers, limit)
            odd = [n for n in numbers if n % 2]
            assert nearest(found_in, query, 5, {"odd": 1}) == expected(query, odd, 5)

    assert index.info().segments > 1
    check(index, range(COUNT))
    index.remove("07")
    left = [n for n in range(COUNT) if n != 7]
    check(index, left)
    split(index, tmp_path / "shards", 3)
    with ShardedIndex.open(tmp_path / "shards") as shards:
        check(shards, left)
    index.compact()
    index.check()
    with visword.Index.open(index.path) as reopened:
        check(reopened, left)
