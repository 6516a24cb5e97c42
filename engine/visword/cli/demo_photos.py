"""The demo's images. They are read from scikit-image's folder, as its loaders may download."""

from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFilter

from visword.errors import require

PHOTOS = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "motorcycle_left.png",
    "rocket.jpg",
)
QUERIES = {
    "motorcycle.jpg": "a second photo of one of the scenes, from further right",
    "phone.jpg": "a made-up phone snap of a print, tilted, dim and blurred, on a page of text",
    "absent.jpg": "a retina, which is in none of the photos",
}
PHONE_SIZE = (900, 700)
PRINT_CORNERS = ((330, 110), (760, 220), (640, 640), (170, 480))


def write_photos(photos: Path, queries: Path) -> None:
    require("skimage", "demo")
    for folder in photos, queries:
        folder.mkdir(parents=True)
    for name in PHOTOS:
        _shipped(name).save(photos / Path(name).with_suffix(".jpg"), quality=90)
    _shipped("motorcycle_right.png").save(queries / "motorcycle.jpg", quality=90)
    _snap(_shipped("astronaut.png"), _shipped("page.png")).save(queries / "phone.jpg", quality=60)
    _shipped("retina.jpg").save(queries / "absent.jpg", quality=90)


def _shipped(name: str) -> Image.Image:
    with (files("skimage") / "data" / name).open("rb") as file:
        return Image.open(file).convert("RGB")


def _snap(photo: Image.Image, background: Image.Image) -> Image.Image:
    width, height = photo.size
    upright = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    tilt = cv2.getPerspectiveTransform(upright, np.array(PRINT_CORNERS, np.float32))
    scene = np.array(background.resize(PHONE_SIZE))
    cv2.warpPerspective(
        np.asarray(photo), tilt, PHONE_SIZE, scene, borderMode=cv2.BORDER_TRANSPARENT
    )
    light = np.linspace(0.9, 0.55, PHONE_SIZE[0])[:, None]
    return Image.fromarray((scene * light).astype(np.uint8)).filter(ImageFilter.GaussianBlur(1.2))
