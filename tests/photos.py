"""Real photos for tests: those that scikit-image ships."""

from importlib.resources import files

from PIL import Image

PHOTO_NAMES = (
    "astronaut",
    "brick",
    "camera",
    "chelsea",
    "coffee",
    "coins",
    "grass",
    "gravel",
    "hubble_deep_field",
    "ihc",
    "motorcycle_left",
    "rocket",
)


def photo(name):
    """An RGB picture. `motorcycle_right` is a second view of `motorcycle_left`."""
    (path,) = (files("skimage") / "data").glob(f"{name}.[pj]*g")
    return Image.open(path).convert("RGB")
