import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest

import visword
from tests import invented
from visword_storage.file.checksum import seal, unseal
from visword_storage.file.schema import PAGE_BYTES, row_salt

QUERY = invented.features(np.random.default_rng(0), 60)
# Damage to SQLite's own trees can hide an image from these, which only `check` notices.
LOOKUPS = (
    lambda index: index.search(QUERY, 50, where={"lot": 1}).hits,
    lambda index: index.keys(where={"lot": {"gte": 1}}),
    lambda index: list(index.entries()),
)
CALLS = (
    *LOOKUPS,
    lambda index: index.search(QUERY, 50).hits,
    lambda index: index.search(QUERY, 50, scoring="tfidf").hits,
    lambda index: index.search_key("k7").hits,
    lambda index: index.get("k9"),
)


def answers(path):
    """What each call gives, or None for a deliberate error; and whether `check` passes."""
    found, sound = [None] * len(CALLS), False
    with suppress(visword.ViswordError), visword.Index.open(path, readonly=True) as index:
        for place, call in enumerate(CALLS):
            with suppress(visword.IndexDamagedError, visword.UnknownKeyError):
                found[place] = call(index)
        index.check()
        sound = True
    return found, sound


def test_a_damaged_byte_gives_an_error_or_the_right_answer(closed_index, tmp_path):
    data, random = np.fromfile(closed_index, np.uint8), np.random.default_rng(0)
    expected, _ = answers(closed_index)
    used = np.flatnonzero(data)
    pages = np.split(used, np.flatnonzero(np.diff(used // PAGE_BYTES)) + 1)
    noticed = 0
    for trial in range(150):
        damaged = data.copy()
        damaged[random.choice(pages[trial % len(pages)])] ^= 1 << random.integers(8)
        damaged.tofile(tmp_path / "damaged.db")
        found, sound = answers(tmp_path / "damaged.db")
        for call, answer, right in zip(CALLS, found, expected, strict=True):
            if answer != right:
                assert not sound, trial
                assert answer is None or (call in LOOKUPS and all(a in right for a in answer)), (
                    trial
                )
        noticed += not sound
    assert noticed > 75


def test_a_truncated_index_is_damaged(closed_index):
    data = closed_index.read_bytes()
    for size in (len(data) - 1000, len(data) - PAGE_BYTES, len(data) // 2, 5000, 200):
        closed_index.write_bytes(data[:size])
        with pytest.raises(visword.IndexDamagedError), visword.Index.open(closed_index) as index:
            index.check()


@pytest.mark.parametrize("table", ["postings_0", "records", "inbox"])
def test_kernels_survive_garbage_under_a_right_checksum(closed_index, table):
    random, salt, refused = np.random.default_rng(0), row_salt(0) * (table == "postings_0"), 0
    with closing(sqlite3.connect(closed_index, isolation_level=None)) as connection:
        rows = connection.execute(f"SELECT id, data FROM {table}").fetchall()
        for _ in range(25):
            row, cell = rows[random.integers(len(rows))]
            garbage = np.frombuffer(unseal(cell, salt + row), np.uint8).copy()
            garbage[random.integers(len(garbage), size=6)] = random.integers(256, size=6)
            garbage = garbage[: len(garbage) - random.choice([0, 0, 8])].tobytes()
            update = f"UPDATE {table} SET data = ? WHERE id = ?"
            connection.execute(update, (seal(garbage, salt + row), row))
            refused += not answers(closed_index)[1]
            connection.execute(update, (cell, row))
    assert refused and answers(closed_index)[1]
