"""The pixels that pictures show: whole images, stored ones, and patches around keypoints."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from visword.errors import ImageError, UnknownKeyError
from visword.images.decode import ImageInput, Region, decode
from visword.images.indexed import picture_in
from visword.sources.files import is_url, read_file

if TYPE_CHECKING:
    from visword.index import Index
    from visword.search.results import Hit
    from visword_storage.catalogue.entries import Entry

LARGE_AREA = 1000 * 750
PATCH_DIAMETERS = 6  # a SIFT descriptor spans 4 bins of 3 sigma, and a diameter is 2 sigma


@dataclass(frozen=True, eq=False)
class Photo:
    """Pixels ready to draw, and the part of the full-size picture that they show."""

    pixels: np.ndarray | None  # None if the image cannot be read
    region: Region = (0, 0, 4, 3)

    @classmethod
    def of(cls, image: ImageInput, area: int = LARGE_AREA) -> Photo:
        picture = decode(image, area=area, colour=True)
        return cls(picture.pixels, picture.region)

    @property
    def aspect(self) -> float:
        return self.region[3] / self.region[2]


def photo_or_blank(image: ImageInput | Photo, area: int) -> Photo:
    try:
        return image if isinstance(image, Photo) else Photo.of(image, area)
    except ImageError:
        return Photo(None)


def stored_photo(stored: Hit | Entry, index: Index | None, area: int = LARGE_AREA) -> Photo:
    """From the image's source, or else its thumbnail, or else blank; in its stored coordinates."""
    region = (0, 0, *stored.size)
    if stored.source:
        with suppress(ImageError):
            file = read_file(stored.source) if is_url(stored.source) else stored.source
            photo = Photo.of(picture_in(file, stored), area)
            if photo.region == region:  # or the file is no longer the one that was indexed
                return photo
    with suppress(ImageError, UnknownKeyError):
        if index is not None and (thumbnail := index.thumbnail(stored.key)):
            return Photo(Photo.of(thumbnail, area).pixels, region)
    return Photo(None, region)


def patch(photo: Photo, keypoint: np.ndarray, mirrored: bool = False) -> Photo:
    """What a descriptor saw, turned so that the keypoint's angle points right."""
    if photo.pixels is None:
        return Photo(None, (0, 0, 1, 1))
    x, y, diameter = keypoint[:3] * photo.pixels.shape[1] / photo.region[2]
    side = int(np.clip(PATCH_DIAMETERS * diameter, 64, 512))
    step, angle = PATCH_DIAMETERS * diameter / side, math.radians(keypoint[3])
    cos, sin = step * math.cos(angle), step * math.sin(angle)
    affine = (cos, -sin, x - (cos - sin) * side / 2, sin, cos, y - (sin + cos) * side / 2)
    turned = Image.fromarray(photo.pixels).transform(
        (side, side), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC, fillcolor="#ddd"
    )
    return Photo(np.asarray(turned)[:: -1 if mirrored else 1], (0, 0, 1, 1))
