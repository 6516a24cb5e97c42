"""The features of one image."""

from dataclasses import replace

import numpy as np

from visword.choices import FeatureKind
from visword.errors import NoFeaturesError
from visword.features.model import Features
from visword.features.registry import extractor
from visword.features.settings import Extraction
from visword.images.decode import ImageInput, Picture, Region, checked_region, decode

type Image = ImageInput | Features

MOST_ENLARGEMENT = 1.5  # beyond this, a small picture yields no more features
MOST_OWN_SIFT_ENLARGEMENT = 2.0  # it does not double the picture itself


def extract(image: Image, features: FeatureKind = "sift") -> Features:
    """Extract an image's local features with the default settings."""
    return extract_with(Extraction.usual(features), image)


def extract_with(settings: Extraction, image: Image, region: Region | None = None) -> Features:
    """The features of an image, or of a region of it. There is at least one, or an embedding."""
    if not isinstance(image, Features):
        picture = decode_for(settings, image, region, sample=settings.weights is not None)
        return nonempty(detect(settings, picture), region)
    found = image if region is None else _within(image, region)
    if settings.weights is None and found.embedding is not None:
        found = replace(found, embedding=None)
    return nonempty(found, region)


def nonempty(found: Features, region: Region | None) -> Features:
    if not len(found) and found.embedding is None:
        where = "image" if region is None else "region"
        raise NoFeaturesError(f"no features: the {where} is blank, too small or too smooth")
    return found


def decode_for(
    settings: Extraction, image: ImageInput, region: Region | None, sample: bool = True
) -> Picture:
    """The `sample` of colours is for the sketch and the embedding. It leaves the grey pixels."""
    quick = settings.is_own_sift
    enlarge = MOST_OWN_SIFT_ENLARGEMENT if settings.is_own_sift else MOST_ENLARGEMENT
    return decode(
        image, area=settings.area_for, enlarge=enlarge, region=region, sample=sample, quick=quick
    )


def detect(settings: Extraction, picture: Picture) -> Features:
    kind = extractor(settings.features, settings.version)
    x, y, w, h = picture.region
    keypoints, descriptors = kind.detect(picture.pixels, settings.limit_for(w, h))
    across, down = w / picture.pixels.shape[1], h / picture.pixels.shape[0]
    scale = (across, down, (across * down) ** 0.5, 1)
    placed = (keypoints + np.array([0.5, 0.5, 0, 0])) * scale + (x, y, 0, 0)
    return Features(placed, descriptors, picture.size, embedding_with(settings, picture))


def embedding_with(settings: Extraction, picture: Picture) -> np.ndarray | None:
    if settings.weights is None:
        return None
    from visword.features.embedding.picture import embedding_of

    return embedding_of(picture, settings.weights)


def _within(features: Features, region: Region) -> Features:
    """Without the embedding, which describes more than the region."""
    x, y, w, h = checked_region(region, features.size)
    offsets = features.keypoints[:, :2] - (x, y)
    inside = ((offsets >= 0) & (offsets <= (w, h))).all(axis=1)
    return Features(features.keypoints[inside], features.descriptors[inside], features.size)
