import numpy as np
import pytest

from visword.errors import ImageError
from visword.images.decode import decode
from visword.sources.files import find_files

PILLOW_CANNOT = {
    "plum-blossom-small.profile0.8bpc.yuv420.alpha-full.avif",
    "hpredict_cmyk.tiff",
    "rgb32f_bw.tiff",
    "rgb32f_color.tiff",
    "testorig12.jpg",
}
BLANK = ("L_exif_xmp_iptc", "exif-xmp-metadata", "s0")


def test_every_sample_decodes_to_a_picture_or_says_why_not(data):
    files = list(find_files(data / "formats"))
    assert len(files) == 247
    for file in files:
        name = file.source.rpartition("/")[2]
        try:
            pixels = decode(file.source, area=10_000).pixels
        except ImageError as error:
            assert name in PILLOW_CANNOT and "cannot decode" in str(error)
        else:
            assert np.ptp(pixels) > 30 or name.startswith(BLANK), name


@pytest.mark.parametrize(
    "pattern",
    [
        "exif-orientation/*.jpg",
        "avif/kimono*[!p].avif",
        "heif/L_*128.heif",
        "heif/RGB_1*.heif",
        "mozjpeg/testimg*.jpg",
        "pngsuite/tb?n3p08.png",
    ],
)
def test_encodings_of_one_picture_look_alike(data, pattern):
    first, *others = (decode(path, area=4000) for path in (data / "formats").glob(pattern))
    assert others
    for other in others:
        assert other.size == first.size
        assert np.abs(other.pixels.astype(int) - first.pixels).mean() < 3
