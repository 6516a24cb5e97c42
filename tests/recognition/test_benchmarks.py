"""The benchmarks' protocol, on a few crops."""

import numpy as np
import pytest

from benchmarks import pyramid, tutorial
from visword.recognition import SpatialPyramid, similarity


def test_a_split_keeps_test_images_out_of_training():
    codes = np.repeat([0, 1, 2], [4, 20, 6])
    train, test = pyramid.draw_split(codes, 3, 5, seed=1)
    assert not set(train) & set(test)
    assert np.bincount(codes[train]).tolist() == [3, 3, 3]
    assert np.bincount(codes[test]).tolist() == [1, 5, 3]


def test_the_tables_levels_are_those_of_the_product(known):
    encoder = SpatialPyramid(levels=3, features="edges", area=None)
    levels = pyramid.single_levels(encoder.fit_transform(known.paths))
    a, b, c, _ = (similarity(level, metric="intersection") for level in levels)
    expected = similarity(encoder.set_params(levels=2).transform(known.paths), None, "intersection")
    assert a / 4 + b / 4 + c / 2 == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shared", [False, True])
def test_the_table_is_printed_beside_the_papers(shared, known, unseen, monkeypatch, capsys):
    monkeypatch.setattr(pyramid, "WORDS", 20)
    monkeypatch.setitem(pyramid.PROTOCOLS, "scenes", (4, None))
    data = pyramid.load("scenes", known.folder, splits=1)
    pyramid.report(data, "strong", unseen.folder if shared else None)
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if "paper" in line]
    assert [row[7] for row in rows] == ["72.2", "77.9", "79.0", "79.4", "81.1", "77.2", "80.7"]
    assert float(rows[0][3]) > 80


def test_the_tutorials_steps_find_images_of_the_same_class(known):
    labels = np.array(known.labels)
    assert (labels[tutorial.nearest_five(known.paths)] == labels[:, None]).mean() > 0.7
