"""Small pictures that differ by number, as files of one size and age unless they are tagged."""

import os

import numpy as np
from PIL import Image, PngImagePlugin


def pixels(number):
    coarse = np.random.default_rng(number).integers(256, size=(12, 12), dtype=np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((64, 64), Image.Resampling.BICUBIC))


def draw(path, number, tag=None):
    tags = PngImagePlugin.PngInfo()
    if tag:
        tags.add_text("Title", tag)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels(number)).save(path, "PNG", pnginfo=tags, compress_level=0)
    if not tag:
        os.utime(path, (number % 3, number % 3))
    return path
