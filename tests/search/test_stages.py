"""The walk in two stages, forced on collections far too small to need it."""

import numpy as np
import pytest

import visword
from tests import invented
from visword.cluster import open_index, split
from visword.search.probing import add_chosen_scores
from visword.search.walk import add_signature_scores
from visword.search.weighting import SELECTIVITY
from visword_storage.catalogue import entries
from visword_storage.postings import layout
from visword_storage.postings.lists import BLOCK, Postings, blocks_of


@pytest.mark.parametrize("size", [40, 5000, 2 * BLOCK + 300])
def test_looking_images_up_gives_the_sums_of_walking(size):
    random = np.random.default_rng(size)
    lengths = [1, 15, 16, 17, 40, 63, 64, 65, 129, 3000, size]
    lists = [np.sort(random.choice(size, n, replace=False)) for n in lengths if n <= size]
    lists += [np.arange(size // 3), np.arange(size - size // 3, size)]  # far from evenly spread
    images = np.concatenate(lists, dtype=np.int32)
    signatures = random.integers(2**40, size=len(images), dtype=np.uint64)
    flat = Postings(
        np.cumsum([0, *map(len, lists)]), images, np.ones_like(images, "u2"), signatures
    )
    directory, packed = layout.lay_out(flat, 0, size)
    addresses = np.append(packed.ctypes.data + directory.offsets[:-1], 0)
    weights = random.random(len(addresses), np.float32)
    query = (addresses, weights, np.zeros(len(addresses), np.uint64), SELECTIVITY)

    walked = np.zeros((blocks_of(size), BLOCK), np.float32)
    add_signature_scores(*query, walked)
    chosen = np.unique([0, size - 1, *lists[0], *random.integers(size, size=900)])
    sums = np.zeros(len(chosen), np.float32)
    assert add_chosen_scores(*query, chosen, blocks_of(size), sums) == np.isin(images, chosen).sum()
    assert np.array_equal(sums, walked.ravel()[chosen])


@pytest.fixture
def index(tmp_path, tiny_segments):
    with visword.Index.create(tmp_path / "a.db", vocabulary=invented.vocabulary()) as index:
        index.put_many((f"k{n}", invented.numbered(n), {"lot": n % 3}) for n in range(150))
        index.remove("k7")
        index.put("late", invented.numbered(200))
        yield index


def ranking(index, number, k, **options):
    results = index.search(invented.numbered(number), k, verify=False, **options)
    return {hit.key: pytest.approx(hit.score, rel=1e-5) for hit in results}, results.postings_walked


@pytest.mark.parametrize("where", [None, {"lot": 1}])
def test_finalists_get_exact_scores_in_a_file_and_in_shards(index, tmp_path, monkeypatch, where):
    numbers = [1, 4, 10, 13, 200]
    exact = [ranking(index, number, 200, where=where) for number in numbers]
    monkeypatch.setattr("visword.search.stages.LEAST_IMAGES_A_FINALIST", 1)
    monkeypatch.setattr("visword.search.stages.LEAST_FINALISTS", 1)
    monkeypatch.setattr("visword.search.scores.LEAST_IMAGES_A_LOOKUP", 2)
    split(index, tmp_path / "shards", 3)
    saved = 0
    with open_index(tmp_path / "shards") as shards:
        for number, (scores, walked) in zip(numbers, exact, strict=True):
            found, fewer = ranking(index, number, 2, where=where)
            assert len(found) == 2
            saved += walked - fewer
            assert next(iter(found)) == next(iter(scores))
            assert {key: score.expected for key, score in found.items()} == {
                key: scores[key] for key in found
            }
            on_shards = ranking(shards, number, 2, where=where)[0]
            assert {key: score.expected for key, score in on_shards.items()} == found
    assert saved > 0


def test_ties_are_cut_by_key_before_entries_are_read(index, monkeypatch):
    keys = [f"twin/{n * 37 % 100:02}" for n in range(100)]
    index.put_many((key, invented.numbered(500)) for key in keys)
    read, decoded = entries.by_id, []
    monkeypatch.setattr(entries, "by_id", lambda c, ids: decoded.extend(ids) or read(c, ids))
    assert list(ranking(index, 500, 5)[0]) == sorted(keys)[:5]
    assert len(decoded) == 5
