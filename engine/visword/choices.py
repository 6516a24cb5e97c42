"""The names that arguments choose between, for editors and type checkers."""

from typing import Literal

Preset = Literal["fast", "default", "detailed", "accurate", "learned"]
Scoring = Literal["signature", "tfidf"]
Weighting = Literal["tfidf", "frequency"]
FeatureKind = Literal[
    "sift",
    "opencv-sift",
    "orb",
    "surf",
    "dense-sift",
    "multiscale-sift",
    "patches",
    "edges",
    "custom",
]
Clustering = Literal["hierarchical", "minibatch", "mean-shift", "agglomerative"]
ClassifierMethod = Literal["fisher", "pyramid", "bayes", "learned"]
ThemeMethod = Literal["words", "learned"]
Metric = Literal["cosine", "euclidean", "dot", "intersection"]
