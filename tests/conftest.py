from pathlib import Path

import pytest

from tests.photos import PHOTO_NAMES, photo

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of public benchmark images, which lies beside the checkout."""
    if not DATA.is_dir():
        pytest.skip(f"needs the benchmark images in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder of a dozen real JPEGs of unrelated things. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("photos")
    for name in PHOTO_NAMES:
        photo(name).save(folder / f"{name}.jpg", quality=90)
    return folder
