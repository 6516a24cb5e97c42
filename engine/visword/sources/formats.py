"""The formats that visword reads, and how to tell them by content or by name."""

import re
from dataclasses import dataclass

HEAD_BYTES = 64


@dataclass(frozen=True)
class Format:
    name: str
    reader: str  # Pillow's module and class for it, or FFmpeg's demuxer; else empty
    signature: bytes  # a pattern for the first HEAD_BYTES, strict enough that no text matches
    extensions: str


def _pillow(plugin: str) -> str:
    return f"PIL.{plugin}ImagePlugin:{plugin}ImageFile"


PDF = Format("PDF", "", rb"(\xef\xbb\xbf)?\s*%PDF-\d", "pdf")
JPEG_XL = Format("JPEG XL", "", rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n", "jxl")
# Most other makes start as a TIFF does, and only their tags tell them from one.
RAW = Format(
    "camera raw",
    "",
    rb"II\*\0....(CR\x02|IIII)|....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]\x08\0|MMOR\0|IIU\0"
    rb"|II\x1a\0\0\0HEAPCCDR|\0MRM",
    "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw",
)

# A closed list: Pillow also reads EPS, by running Ghostscript on it. Its own tests of a file's
# start would take any text that begins with "BM" or "P1" for an image.
FORMATS = (
    RAW,
    PDF,
    JPEG_XL,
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

ANIMATED = ("GIF", "PNG", "WebP", "AVIF")

# Only containers that hold their own frames: FFmpeg also plays lists of other files and URLs.
VIDEO_FORMATS = (
    Format("MP4", "mov", rb"\0...(ftyp|moov|free|skip|wide)|....mdat", "mp4 m4v mov qt 3gp 3g2"),
    Format("Matroska", "matroska", rb"\x1aE\xdf\xa3", "mkv webm"),
    Format("AVI", "avi", rb"RIFF....AVI ", "avi"),
    Format("MPEG", "mpeg", rb"\0\0\x01\xba", "mpg mpeg vob"),
    Format("Flash video", "flv", rb"FLV\x01", "flv"),
    Format("Windows Media", "asf", rb"0&\xb2\x75\x8e\x66\xcf\x11", "wmv asf"),
    Format("Ogg", "ogg", rb"OggS\0", "ogv"),
    Format("MXF", "mxf", rb"\x06\x0e\+4\x02\x05", "mxf"),
    Format("DV", "dv", rb"\x1f\x07\0", "dv"),
    Format("MPEG-TS", "mpegts", rb"(....)?G[\0-\x1f@-_].[\x10-\x3f].*[\0\xff]", "ts mts m2ts m2t"),
)


def _endings(formats: tuple[Format, ...]) -> tuple[str, ...]:
    return tuple(f".{end}" for each in formats for end in each.extensions.split())


_SIGNATURES = {each: re.compile(each.signature, re.DOTALL) for each in FORMATS + VIDEO_FORMATS}
_IMAGE_ENDINGS, _VIDEO_ENDINGS = _endings(FORMATS), _endings(VIDEO_FORMATS)


def identify(head: bytes, among: tuple[Format, ...] = FORMATS) -> Format | None:
    """The format of a file that starts with these HEAD_BYTES."""
    return next((each for each in among if _SIGNATURES[each].match(head)), None)


def may_hold_many(head: bytes) -> bool:
    """Whether a file that starts so can have pages, frames or shots."""
    found = identify(head, FORMATS + VIDEO_FORMATS)
    return found is not None and (found.name in ANIMATED or is_read_in_parts(head))


def is_read_in_parts(head: bytes) -> bool:
    """Whether one picture is read without the rest of the file, which may then have any size."""
    found = identify(head, FORMATS + VIDEO_FORMATS)
    return found is not None and (found.name in ("PDF", "TIFF") or found in VIDEO_FORMATS)


def is_image_name(name: str) -> bool | None:
    """Whether a file found in a folder is an image, or None if only its content can tell."""
    name = name.lower()
    if name.startswith("._"):  # macOS keeps the attributes of a.jpg in ._a.jpg
        return False
    return True if name.endswith(_IMAGE_ENDINGS) else None


def is_video_name(name: str) -> bool | None:
    """The same for video. Sound and much else share its containers, so the name must say so."""
    name = name.lower()
    if name.startswith("._") or not name.endswith(_VIDEO_ENDINGS):
        return False
    return None if name.endswith((".ts", ".mts")) else True  # TypeScript has these too
