import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics import adjusted_rand_score

from visword.errors import OptionError
from visword.recognition import Themes


def test_themes_recover_the_textures(known, unseen, broken):
    themes = Themes(3, 30, area=None).fit([*known.paths[1:], broken])
    assert adjusted_rand_score(known.labels[1:], themes.labels_[:-1]) == 1
    assert [len(theme.rows) for theme in themes.themes_] == [6, 6, 5]
    assert set(themes.themes_[2].keys) == set(known.paths[1:6])
    assert (themes.labels_[-1], themes.skipped_[0].key) == (-1, broken)
    assert themes.predict(unseen.paths[:4]).tolist() == [2] * 4


def test_the_most_typical_histogram_comes_first():
    counts = scipy.sparse.lil_array((5, 500))
    counts[:, :3] = [[9, 0, 0], [9, 1, 0], [9, 5, 0], [0, 0, 7], [0, 0, 0]]
    themes = Themes(2).fit(counts)
    assert themes.labels_.tolist() == themes.predict(counts).tolist() == [0, 0, 0, 1, -1]
    assert themes.themes_[0].rows[0] == 1


def test_copies_give_fewer_themes_and_too_few_images_are_refused(known):
    assert len(Themes(3).fit(scipy.sparse.csr_array(np.ones((4, 6)))).themes_) == 1
    with pytest.raises(OptionError, match="8 themes need as many"):
        Themes().fit(known.paths[:3])
