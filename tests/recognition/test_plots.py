import io

import numpy as np
import pytest

import visword
from visword.plots import recognition as plots
from visword.recognition import Evaluation, Theme


def bars(axes):
    return [(start[0], end[1]) for start, end in axes.collections[0].get_segments()]


def test_histogram_shows_the_chosen_row_before_and_after():
    upper, lower = plots.histogram([[1, 1, 1], [4, 0, 2]], [[0, 1, 0], [0, 0, 0.5]], row=1).axes
    assert (bars(upper), bars(lower)) == ([(0, 4), (2, 2)], [(2, 0.5)])
    with pytest.raises(visword.OptionError, match="row"):
        plots.histogram([[1]], [[1]], row=1)


def test_similarity_matrix_names_each_run_once():
    axes = plots.similarity_matrix([[1, 0], [2, 0], [0, 3]], ["a", "a", "b"]).axes[0]
    assert axes.images[0].get_array().tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    assert [(t.get_position()[0], t.get_text()) for t in axes.get_xticklabels()] == [
        (0.5, "a"),
        (2, "b"),
    ]


def test_confusion_matrix_has_true_classes_as_rows_and_inert_names():
    odd = r"$\oops$"
    figure = plots.confusion_matrix(Evaluation.of([odd, odd, "b"], [odd, "b", "b"]))
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert figure.axes[0].images[0].get_array().tolist() == [[50, 50], [0, 100]]


def test_pyramid_levels_put_a_word_in_its_cell(known):
    features = visword.Features(np.array([[90, 10, 4, 0]]), np.ones((1, 2)), (96, 80))
    figure = plots.pyramid_levels(known.paths[0], features, np.array([0]), levels=1)
    assert [axes.get_title() for axes in figure.axes[:2]] == [
        "level 0, weight 1/2",
        "level 1, weight 1/2",
    ]
    assert bars(figure.axes[3]) == [pytest.approx((72, 4))]


def test_theme_sheet_reads_keys_or_takes_images(known):
    theme = Theme((2, 0, 1), (known.paths[2], "gone.png", known.paths[1]))
    assert [len(axes.images) for axes in plots.theme_sheet(theme, count=2).axes] == [1, 0]
    assert [len(axes.images) for axes in plots.theme_sheet(theme, known.paths).axes] == [1, 1, 1]
