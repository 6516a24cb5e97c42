import numpy as np
import pytest

from tests.media import video
from tests.photos import photo
from visword.errors import ImageError
from visword.images import video as reader
from visword.images.contents import pictures, spans
from visword.images.decode import decode
from visword.images.given import PictureIn

pytest.importorskip("av")

SHOTS = [photo(name).resize((160, 120)) for name in ("chelsea", "coffee", "astronaut", "rocket")]


def shot_of(image):
    pixels = decode(image, colour=True).pixels.astype(int)
    return int(np.argmin([np.abs(pixels - shot).mean() for shot in SHOTS]))


def times(content):
    return [place.time for span in spans(content) for place, _ in pictures(content, span)]


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("mp4", "libx264"),
        ("matroska", "libx264"),
        ("mpegts", "libx264"),
        ("avi", "libx264"),
        ("avi", "mpeg4"),
        ("webm", "libvpx"),
        ("mpeg", "mpeg2video"),
        ("flv", "flv"),
        ("asf", "wmv2"),
    ],
)
def test_each_shot_gives_a_frame_that_its_time_finds_again(monkeypatch, container, codec):
    monkeypatch.setattr(reader, "SPAN_SECONDS", 4)
    frames = [shot for shot in SHOTS for _ in range(50)]
    content = video(frames, 25, container, codec)
    assert len(spans(content)) == 2
    for span in spans(content):
        for place, canvas in pictures(content, span):
            assert shot_of(canvas) == place.time // 2
            again = decode(PictureIn(content, time=place.time))
            assert np.array_equal(again.pixels, decode(canvas).pixels)
    assert {time // 2 for time in times(content)} == {0, 1, 2, 3}
    with pytest.raises(ImageError, match="no frame at 20 s"):
        decode(PictureIn(content, time=20))


def test_a_still_view_gives_one_frame_and_a_pan_gives_more():
    wide = photo("coffee")
    pan = [wide.crop((x, 100, x + 160, 220)) for x in range(0, 400, 5)]
    found = times(video([SHOTS[0]] * 100 + pan))
    assert found[0] < 2 and found[1] > 10
    assert max(np.diff([10, *found[1:], 18])) < 2.5 and len(found) <= 11


def test_a_phones_video_is_upright():
    content = video([SHOTS[0].rotate(90, expand=True)] * 3, rotation=-90)
    assert np.abs(decode(content, colour=True).pixels.astype(int) - SHOTS[0]).mean() < 6


@pytest.mark.parametrize("container", ["mp4", "webm"])
def test_half_a_video_is_refused(container):
    frames = [shot for shot in SHOTS for _ in range(20)]
    content = video(frames, 10, container, "libvpx" if container == "webm" else "libx264")
    with pytest.raises(ImageError, match="cut off"):
        times(content[: len(content) // 2])


def test_too_long_a_video_is_refused_by_its_header(monkeypatch):
    monkeypatch.setattr(reader, "MAX_VIDEO_HOURS", 0.001)
    with pytest.raises(ImageError, match="too long"):
        spans(video(SHOTS * 2, rate=1))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "real.ts").write_bytes(video(SHOTS, container="mpegts"))
    (tmp_path / "list.mp4").write_text(playlist)
    assert shot_of("real.ts") == 0
    with pytest.raises(ImageError, match="not an image"):
        decode("list.mp4")
