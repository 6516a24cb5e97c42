"""Versions of pictures, as programs leave them, and look-alikes that are different pictures."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.photos import photo


def saved(picture, kind="JPEG", **options):
    stream = io.BytesIO()
    picture.save(stream, kind, **options)
    return stream.getvalue()


def scaled(picture, share):
    size = round(picture.width * share), round(picture.height * share)
    return picture.resize(size, Image.Resampling.LANCZOS)


def small_photo(name="coffee"):
    return scaled(photo(name), 0.6)


def written(picture, text, size, opacity=255, at=(0.55, 0.3)):
    layer = Image.new("RGBA", picture.size)
    place = at[0] * picture.width, at[1] * picture.height
    ink = 0 if picture.convert("L").getpixel(tuple(map(int, place))) > 128 else 255
    ImageDraw.Draw(layer).text(place, text, (ink, ink, ink, opacity), ImageFont.load_default(size))
    return Image.alpha_composite(picture.convert("RGBA"), layer).convert("RGB")


def receipt(amount):
    """Screenshots that differ in the amount alone."""
    shot = Image.new("RGB", (320, 480), "white")
    pen, font = ImageDraw.Draw(shot), ImageFont.load_default(16)
    pen.rectangle((0, 0, 320, 60), "teal")
    for row, line in enumerate(["To Acme Works", "From checking 4471", "Ref. QX-blue-fig"] * 3):
        pen.text((20 + 7 * row, 160 + 32 * row), line, "gray", font)
    pen.text((110, 100), f"Sent {amount}.50", "black", font)
    return shot


def sky(top, bottom):
    down = np.linspace(0, 1, 240)[:, None, None] * np.ones((1, 320, 1))
    return Image.fromarray((np.multiply(top, 1 - down) + np.multiply(bottom, down)).astype("uint8"))
