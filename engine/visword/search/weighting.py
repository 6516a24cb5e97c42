"""How much a word says about an image."""

import numpy as np


def idf(document_frequencies: np.ndarray, images: int) -> np.ndarray:
    """The textbook `ln(N / df)` as float64, and 0 for a word that no image has."""
    frequencies = np.asarray(document_frequencies, np.float64)
    ratios = np.divide(images, frequencies, np.ones_like(frequencies), where=frequencies > 0)
    return np.log(ratios)


def smoothed_idf(document_frequencies: np.ndarray, images: int) -> np.ndarray:
    """Above 0 even for a word that every image has, so that a lone image finds itself."""
    return np.log((images + 1) / (document_frequencies + 0.5))
