"""Files of several pictures, and camera raw files, made from PIL images."""

import io
from fractions import Fraction

import numpy as np
import tifffile
from PIL import Image


def saved(pictures, kind, **options):
    """A PDF, a TIFF or an animation."""
    stream = io.BytesIO()
    first, *others = (picture.copy() for picture in pictures)  # saving leaves its options on them
    first.save(stream, kind, save_all=True, append_images=others, **options)
    return stream.getvalue()


def video(frames, rate=10, container="mp4", codec="libx264", rotation=0, options=None):
    import av

    stream = io.BytesIO()
    with av.open(stream, "w", format=container) as file:
        track = file.add_stream(codec, rate=rate, options=options)
        track.cctx.width, track.cctx.height = frames[0].size
        track.cctx.bit_rate = 1_500_000
        if rotation:
            track.set_display_rotation(rotation)
        for number, picture in enumerate(frames):
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = number, 1 / Fraction(rate)
            file.mux(track.encode(frame))
        file.mux(track.encode())
    return stream.getvalue()


def dng(sensor, preview=None, orientation=1):
    """The sensor sees one picture through a Bayer filter, and the preview may show another."""
    linear = (np.asarray(sensor) / 255) ** 2.2 * 4095
    mosaic = linear[..., 1].astype(np.uint16)
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    camera = [(50706, "B", 4, (1, 4, 0, 0)), (274, "H", 1, orientation), (271, "s", 0, "Acme")]
    bayer = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as file:
        small = np.asarray(preview or Image.new("RGB", (16, 12)))
        file.write(small, subfiletype=1, subifds=1, extratags=camera, metadata=None)
        file.write(mosaic, photometric=32803, extratags=bayer, metadata=None)
    return stream.getvalue()
