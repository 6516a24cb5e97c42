"""The image formats that visword reads, and how to tell them by content or by name."""

import re
from dataclasses import dataclass

HEAD_BYTES = 64


@dataclass(frozen=True)
class Format:
    name: str
    reader: str  # the module and class that Pillow reads it with
    signature: bytes  # a pattern for the first HEAD_BYTES, strict enough that no text matches
    extensions: str


def _pillow(plugin: str) -> str:
    return f"PIL.{plugin}ImagePlugin:{plugin}ImageFile"


# A closed list: Pillow also reads EPS, by running Ghostscript on it.
FORMATS = (
    Format("JPEG", _pillow("Jpeg"), rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo"),
    Format("PNG", _pillow("Png"), rb"\x89PNG\r\n\x1a\n", "png apng"),
    Format("GIF", _pillow("Gif"), rb"GIF8[79]a", "gif"),
    Format("WebP", _pillow("WebP"), rb"RIFF....WEBPVP8", "webp"),
    Format("TIFF", _pillow("Tiff"), rb"II[*+]\0|MM\0[*+]", "tif tiff"),
    Format("BMP", _pillow("Bmp"), rb"BM.{13}\0\0\0", "bmp"),
    Format("AVIF", _pillow("Avif"), rb"....ftyp(m[is]f1(....)+?)?avi[fs]", "avif avifs"),
    Format(
        "HEIF",
        "pillow_heif:HeifImageFile",
        rb"....ftyp(he[iv][cxms]|m[is]f1)",
        "heic heics heif heifs hif",
    ),
    Format("JPEG 2000", _pillow("Jpeg2K"), rb"\xffO\xffQ|\0\0\0\x0cjP  ", "jp2 j2k jpf jpx"),
    Format("Netpbm", _pillow("Ppm"), rb"P[1-6f]\s+(#|\d+\s+[\d#])", "pbm pgm ppm pnm pfm"),
    Format("PSD", _pillow("Psd"), rb"8BPS\0\x01", "psd"),
    Format("QOI", _pillow("Qoi"), rb"qoif\0", "qoi"),
    Format("ICO", _pillow("Ico"), rb"\0\0\x01\0[\x01-\x40]\0", "ico"),
    Format("PCX", _pillow("Pcx"), rb"\x0a[\0\x02\x03\x05]\x01[\x01\x02\x04\x08]", "pcx"),
    Format("DDS", _pillow("Dds"), rb"DDS \x7c\0\0\0", "dds"),
    Format(
        "TGA",
        _pillow("Tga"),
        rb".\0[\x02\x03\x0a\x0b]\0{4}.{9}[\x08\x10\x18\x20]|.\x01[\x01\x09]\0\0.{11}\x08",
        "tga",
    ),
)

_SIGNATURES = [(re.compile(each.signature, re.DOTALL), each) for each in FORMATS]
# JPEG XL cannot be read, but a folder of it must not look empty.
_IMAGE_ENDINGS = (*(f".{end}" for each in FORMATS for end in each.extensions.split()), ".jxl")
# Camera raw files start as TIFFs do, but all that Pillow finds in them is a small preview.
_RAW_ENDINGS = (".arw", ".cr2", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".pef", ".srw", ".3fr")


def identify(head: bytes) -> Format | None:
    """The format of a file that starts with these HEAD_BYTES."""
    return next((each for signature, each in _SIGNATURES if signature.match(head)), None)


def is_image_name(name: str) -> bool | None:
    """Whether a file found in a folder is an image, or None if only its content can tell."""
    name = name.lower()
    if name.startswith("._"):  # macOS keeps the attributes of a.jpg in ._a.jpg
        return False
    if name.endswith(_IMAGE_ENDINGS):
        return True
    return False if name.endswith(_RAW_ENDINGS) else None
