"""Pictures of searches, as matplotlib figures. They need the extra "plots"."""

from visword.plots.evaluation import failures, trials
from visword.plots.features import keypoints, matches
from visword.plots.hits import results
from visword.plots.saving import save
from visword.plots.sheet import contact_sheet
from visword.plots.vocabulary import word, words

__all__ = [
    "contact_sheet",
    "failures",
    "keypoints",
    "matches",
    "results",
    "save",
    "trials",
    "word",
    "words",
]
