"""A query's features: of the picture or a region of it, upright and perhaps mirrored."""

from dataclasses import dataclass, replace

import numpy as np

from visword.errors import OptionError
from visword.features.batch import Source, image_of
from visword.features.extract import Image, decode_for, detect, extract_with, nonempty
from visword.features.model import Features, flipped
from visword.features.registry import embed, extractor
from visword.features.settings import Extraction
from visword.features.sketch import Sketch
from visword.images.decode import Picture, Region, checked_region


@dataclass(frozen=True, eq=False)
class Views:
    features: list[Features]  # upright, and then those of the whole picture flipped left to right
    region: Region  # of the upright picture
    sketch: Sketch | None = None  # of that region, if the query has pixels


def extract_views(
    settings: Extraction, region: Region | None, mirror: bool, source: Source
) -> Views:
    image = image_of(source)
    if isinstance(image, Features):
        upright, sketch = extract_with(settings, image, region), None
    else:
        picture = decode_for(settings, image, region)
        upright, sketch = nonempty(detect(settings, picture), region), Sketch.of(picture)
    shown = (0, 0, *upright.size) if region is None else checked_region(region, upright.size)
    mirrored = [_mirrored(settings, image, shown, upright)] if mirror else []
    return Views([upright, *filter(len, mirrored)], shown, sketch)


def _mirrored(settings: Extraction, image: Image, region: Region, upright: Features) -> Features:
    width = upright.size[0]
    if mirror := getattr(extractor(settings.features), "mirror", None):
        embed(settings.features, upright.descriptors[:1])  # refuses the wrong width
        return Features(
            flipped(upright.keypoints, width), mirror(upright.descriptors), upright.size
        )
    if isinstance(image, Features):
        raise OptionError(f"{settings.features} features cannot be mirrored without their pixels")
    picture = decode_for(settings, image, region)
    x, y, w, h = picture.region
    pixels = np.ascontiguousarray(picture.pixels[:, ::-1])
    turned = Picture(pixels, picture.size, (width - x - w, y, w, h))
    return detect(replace(settings, weights=None), turned)
