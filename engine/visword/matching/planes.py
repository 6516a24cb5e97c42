"""A picture's pixels as they are compared, and what its file tells about their worth."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ExifTags, Image

from visword.errors import ImageError
from visword.images.decode import ImageInput, Region, decode
from visword.images.document import Pixels
from visword.images.isolation import isolated
from visword.images.opening import opened
from visword.matching.alignment import Size, scaling, size_of

MOST_PIXELS = 110_000_000  # a pair takes about 25 bytes for each

_SIMPLE_FORMATS = ("GIF", "WEBP", "BMP", "QOI", "TGA", "PCX")  # never over 8 bits
_AV1_HIGH_DEPTH = 0x40


@dataclass(frozen=True)
class Traits:
    is_noisy: bool = False  # a palette, or a lossy codec other than JPEG, has added to its pixels
    is_from_camera: bool = False  # it has the EXIF of one
    is_richer: bool = False  # it may hold more than 8-bit RGB: depth, inks, a gain map or a trailer


@dataclass(frozen=True, eq=False)
class Planes:
    """Luma, two planes of chroma, and opacity if the picture has any: uint8, and of one shape."""

    layers: tuple[np.ndarray, ...]
    size: Size  # of the picture, which is larger than the planes if they are a sketch
    traits: Traits = Traits()

    @classmethod
    def of(cls, rgb: np.ndarray, size: Size | None = None) -> Planes:
        return cls(_luma_and_chroma(rgb), size or size_of(rgb))

    @staticmethod
    @isolated
    def read(image: ImageInput, region: Region | None = None) -> Planes:
        """At full size. Only a file's bytes give traits. Raises ImageError."""
        with opened(image) as canvas:
            if canvas.size[0] * canvas.size[1] > MOST_PIXELS:
                raise ImageError(
                    f"pictures over {MOST_PIXELS // 10**6} megapixels are not compared"
                )
            stored, _ = canvas.paint((0, 0, *canvas.size), 1.0, "RGB")
            rgb = decode(Pixels(stored, canvas.orientation), region=region, colour=True).pixels
            layers = _luma_and_chroma(rgb)
            if stored.has_transparency_data:
                alpha = Pixels(stored.convert("RGBA").getchannel("A"), canvas.orientation)
                opacity = decode(alpha, region=region).pixels
                layers += (opacity,) if opacity.min() < 255 else ()
            traits = _traits(stored, image) if isinstance(image, bytes) else Traits()
        return Planes(layers, size_of(rgb), traits)

    @property
    def luma(self) -> np.ndarray:
        return self.layers[0]

    @property
    def from_picture(self) -> np.ndarray:
        """The mapping from the picture's pixels to the planes'."""
        return scaling(self.size, size_of(self.luma))

    @property
    def nbytes(self) -> int:
        return self.luma.size * len(self.layers)


def _luma_and_chroma(rgb: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)))


def _traits(image: Image.Image, content: bytes) -> Traits:
    is_lossy_webp = image.format == "WEBP" and b"VP8L" not in content[:4096]
    is_noisy = is_lossy_webp or image.mode == "P" or image.format in ("AVIF", "HEIF")
    return Traits(is_noisy, _names_a_camera(image), not _is_eight_bit_rgb(image, content))


def _names_a_camera(image: Image.Image) -> bool:
    try:
        return ExifTags.Base.Make in image.getexif()
    except Exception:  # damaged EXIF names nothing
        return False


def _is_eight_bit_rgb(image: Image.Image, content: bytes) -> bool:
    """Whether the decoded pixels are known to be all that the file shows."""
    if image.mode in ("CMYK", "LAB"):
        return False
    match image.format:
        case "JPEG":
            return "mp" not in image.info and content.rstrip(b"\0\xff\r\n ").endswith(b"\xff\xd9")
        case "PNG":
            return content[24] <= 8  # the depth in the header chunk
        case "TIFF":
            return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 1)) <= 8)
        case "HEIF":
            extras = image.info.get("aux") or image.info.get("depth_images")
            return image.info.get("bit_depth") == 8 and not extras
        case "AVIF":
            flags = content.partition(b"av1C")[2][2:3]
            return flags != b"" and not flags[0] & _AV1_HIGH_DEPTH and b"tmap" not in content[:64]
    return image.format in _SIMPLE_FORMATS
