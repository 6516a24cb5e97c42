"""Describing, comparing, classifying and grouping images, as scikit-learn estimators."""

# ruff: noqa: E402
from visword.errors import require

require("sklearn", "recognition")

from visword.recognition.classifier import ImageClassifier, Prediction
from visword.recognition.comparison import Neighbours, nearest, similarity
from visword.recognition.embeddings import Embeddings
from visword.recognition.evaluation import Evaluation, labelled_images
from visword.recognition.fisher import FisherVectors
from visword.recognition.histograms import BagOfWords, TfIdf
from visword.recognition.model_file import ModelError
from visword.recognition.pyramid import SpatialPyramid
from visword.recognition.svm import IntersectionSVM, LinearSVM
from visword.recognition.themes import Theme, Themes

__all__ = [
    "BagOfWords",
    "Embeddings",
    "Evaluation",
    "FisherVectors",
    "ImageClassifier",
    "IntersectionSVM",
    "LinearSVM",
    "ModelError",
    "Neighbours",
    "Prediction",
    "SpatialPyramid",
    "TfIdf",
    "Theme",
    "Themes",
    "labelled_images",
    "nearest",
    "similarity",
]
