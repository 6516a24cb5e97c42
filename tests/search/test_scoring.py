import numpy as np
import pytest

import visword
from tests import invented, twins
from visword_storage.batch import Batch, StoredImage
from visword_storage.catalogue.entries import Entry
from visword_storage.postings.records import Encoded


def assert_like_the_model(index, model, query):
    vocabulary, assignments = index.vocabulary, index.settings.assignments
    expected = twins.cosines(vocabulary, model, query)
    twins.assert_same_scores(invented.scores(index, query, "tfidf"), expected)
    expected = twins.signature_scores(vocabulary, model, query, assignments)
    twins.assert_same_scores(invented.scores(index, query, "signature"), expected, 1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_scores_follow_the_model_through_random_operations(seed, tmp_path, tiny_segments):
    random, path, model = np.random.default_rng(seed), tmp_path / "index.db", {}
    index = visword.Index.create(path, vocabulary=invented.vocabulary())
    watcher = visword.Index.open(path, readonly=True)

    def keys(most):
        return [f"k{number}" for number in random.integers(60, size=random.integers(1, most))]

    for _ in range(60):
        action = random.choice(["put", "put_many", "remove", "compact", "reopen"], p=PLAN)
        if action in ("put", "put_many"):
            items = [(key, invented.features(random)) for key in keys(12)]
            if action == "put":
                for item in items:
                    index.put(*item)
            else:
                index.put_many(items)
            model.update(items)
        elif action == "remove":
            chosen = keys(15)
            assert index.remove(chosen) == len(model.keys() & chosen)
            model = {key: image for key, image in model.items() if key not in chosen}
        elif action == "compact":
            index.compact()
        else:
            index.close()
            index = visword.Index.open(path, memory=int(random.choice([0, 3000, 10**9])))
        assert index.keys() == sorted(model)
        assert_like_the_model(
            (random.choice(2) and watcher) or index, model, invented.features(random)
        )
    index.check()

    query = invented.features(random, 30)
    with visword.Index.create(tmp_path / "fresh.db", vocabulary=index.vocabulary) as fresh:
        fresh.put_many(model.items())
        assert fresh.search(query, 100).hits == index.search(query, 100).hits
    index.close()
    watcher.close()


PLAN = [0.4, 0.15, 0.3, 0.05, 0.1]


def test_lists_span_blocks_of_65536_images(toy_index):
    query = invented.features(np.random.default_rng(0), 30)
    bag = toy_index.vocabulary.bag(query.descriptors)
    (other, *_) = np.setdiff1d(np.arange(invented.WORDS), bag.words).astype(np.int32)
    filler = Encoded(np.array([other]), np.zeros(1, np.uint32), np.zeros(1, np.uint64))
    for first, key in ((0, "early"), (33_000, "middle"), (66_000, "late")):
        toy_index.put(key, query)
        names = range(first, first + 33_000) if key != "late" else range(first, first + 10)
        toy_index.backend.commit(
            Batch(images=[StoredImage(Entry(f"n{n}", (9, 9)), filler) for n in names], bulk=True)
        )
    toy_index.remove("middle")
    toy_index.compact()
    toy_index.check()

    assert toy_index.info().segments == 1
    results = toy_index.search(query, scoring="tfidf", verify=False)
    assert [(hit.key, round(hit.score, 4)) for hit in results] == [("early", 1), ("late", 1)]
    assert results.postings_walked == 2 * len(bag.words)
    assert toy_index.search_key("late", verify=False)[0].key == "early"


def test_term_frequencies_above_255_are_exact(toy_index):
    random = np.random.default_rng(0)
    model = {f"k{n}": invented.features(random, count) for n, count in enumerate([5000, 3, 9, 800])}
    toy_index.put_many(model.items())
    assert toy_index.vectors("frequency").matrix.max() > 255
    assert_like_the_model(toy_index, model, model["k3"])


def test_a_query_walks_only_the_postings_of_its_words(toy_index):
    toy_index.put_many((f"k{n}", invented.numbered(n)) for n in range(50))
    query = invented.features(np.random.default_rng(3), 2)
    words = toy_index.vocabulary.bag(query.descriptors, toy_index.settings.assignments).words
    matrix = toy_index.vectors("frequency").matrix
    assert toy_index.search(query).postings_walked == matrix[:, words].nnz < matrix.nnz


def test_vectors_give_the_cosines_of_the_tfidf_scorer(toy_index):
    toy_index.put_many((f"k{n}", invented.numbered(n)) for n in range(20))
    vectors = toy_index.vectors()
    rows = vectors.matrix.toarray()
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    expected = dict(zip(vectors.keys, rows @ rows[vectors.keys.index("k7")], strict=True))
    twins.assert_same_scores(invented.scores(toy_index, invented.numbered(7), "tfidf"), expected)


def test_ties_are_broken_by_key(toy_index, tiny_segments):
    for key in "dbeafc":
        toy_index.put(key, invented.numbered(1))
    toy_index.put("z", invented.numbered(2))
    for scoring in ("signature", "tfidf"):
        hits = toy_index.search(invented.numbered(1), 3, scoring=scoring, verify=False)
        assert [hit.key for hit in hits] == ["a", "b", "c"]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_smallest_indexes(count, tmp_path, photos):
    files = sorted(photos.iterdir())
    with visword.Index.create(tmp_path / "index.db") as index:
        assert index.add(files[:count]).added == count
        results = index.search(files[0], k=50)
        assert [hit.key for hit in results.matches] == [str(file) for file in files[:1][:count]]
        cosines = [hit.score for hit in index.search(files[0], scoring="tfidf", verify=False)]
        assert cosines == pytest.approx([1] * (count == 2), abs=1e-5)
        assert np.isfinite([hit.score for hit in results]).all()
        index.check()
