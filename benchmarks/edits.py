"""The ways in which pictures get copied and stamped."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps


def recompressed(picture: Image.Image, quality: int = 20) -> Image.Image:
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=quality)
    return Image.open(stream)


def shrunk(picture: Image.Image) -> Image.Image:
    return picture.resize((picture.width // 3, picture.height // 3), Image.Resampling.LANCZOS)


def cropped(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    """To 40% of the area, anywhere."""
    size = np.array(picture.size) * 0.4**0.5
    corner = random.random(2) * (picture.size - size)
    return picture.crop(tuple(np.r_[corner, corner + size].astype(int).tolist()))


def turned(picture: Image.Image) -> Image.Image:
    return picture.rotate(30, Image.Resampling.BICUBIC, expand=True)


def captioned(picture: Image.Image, text: str = "BREAKING: Local News at Nine") -> Image.Image:
    """White text on a black band over the bottom sixth."""
    result = picture.copy()
    draw, (width, height) = ImageDraw.Draw(result), picture.size
    draw.rectangle((0, height * 5 // 6, width, height), "black")
    font = ImageFont.load_default(min(height // 9, width // 16))
    draw.text((width / 2, height * 11 / 12), text, "white", font, "mm")
    return result


def pasted(
    picture: Image.Image, background: Image.Image, random: np.random.Generator
) -> Image.Image:
    """At 40% of the background's longer side: about a sixth of its area."""
    result = ImageOps.contain(background, (800, 800))
    small = ImageOps.contain(picture, (320, min(320, result.height)))
    corner = random.random(2) * np.maximum(np.subtract(result.size, small.size), 0)
    result.paste(small, tuple(corner.astype(int).tolist()))
    return result


def logo() -> Image.Image:
    result = Image.new("RGB", (300, 180), "white")
    draw = ImageDraw.Draw(result)
    draw.regular_polygon((60, 65, 45), 5, fill="navy")
    draw.ellipse((40, 45, 80, 85), "gold")
    draw.text((115, 30), "ACME", "darkred", ImageFont.load_default(60))
    draw.text((15, 120), "Photo & Press 1924", "black", ImageFont.load_default(31))
    return result


def stamped(picture: Image.Image) -> Image.Image:
    """With the logo in a corner, over 30% of the width."""
    result = picture.copy()
    result.paste(ImageOps.contain(logo(), (picture.width * 3 // 10, picture.height)), (8, 8))
    return result


def watermarked(picture: Image.Image) -> Image.Image:
    """With half-transparent text across the middle."""
    layer = Image.new("RGBA", picture.size)
    font, middle = ImageFont.load_default(picture.width // 9), np.array(picture.size) / 2
    ImageDraw.Draw(layer).text(tuple(middle), "(c) StockPhotos", (255, 255, 255, 170), font, "mm")
    return Image.alpha_composite(picture.convert("RGBA"), layer).convert("RGB")
