import shutil
import signal
import tempfile
from pathlib import Path

import pytest

import visword
from tests import invented
from tests.photos import PHOTO_NAMES, photo

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# A shell's background job ignores Ctrl-C, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(scope="session")
def photo_index(photos, tmp_path_factory):
    """A read-only index of `photos`."""
    path = tmp_path_factory.mktemp("index") / "photos.db"
    with visword.Index.create(path) as index:
        index.add(photos)
    with visword.Index.open(path, readonly=True) as index:
        yield index


@pytest.fixture(scope="session")
def network():
    """The learned embedding's network. Its weights are downloaded if they are not cached."""
    try:
        from visword.features.embedding.network import network

        return network()
    except (visword.MissingExtraError, visword.WeightsError) as error:
        pytest.skip(f"needs the learned preset: {error}")


@pytest.fixture
def toy_index(tmp_path):
    """An empty index for the features of `tests.invented`."""
    with visword.Index.create(tmp_path / "toy.db", vocabulary=invented.vocabulary()) as index:
        yield index


@pytest.fixture
def folder(photos, tmp_path):
    """Four photos that a test may change, one of them in a subfolder."""
    (tmp_path / "disk" / "sub").mkdir(parents=True)
    for name in ("astronaut", "chelsea", "coffee"):
        shutil.copy(photos / f"{name}.jpg", tmp_path / "disk")
    shutil.copy(photos / "rocket.jpg", tmp_path / "disk" / "sub")
    return tmp_path / "disk"


@pytest.fixture
def synced_index(folder, tmp_path):
    """An index that follows `folder`, with one of its files under the key "sku"."""
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        index.put("sku", folder / "coffee.jpg", {"brand": "acme"})
        index.sync(folder)
        yield index


@pytest.fixture
def tiny_segments(monkeypatch):
    """Shrink storage's sizes, so that a few dozen images take every path that millions do."""
    monkeypatch.setattr("visword_storage.postings.inbox.MOST_IMAGES", 3)
    monkeypatch.setattr("visword_storage.postings.layout.ROW_BYTES", 256)
    monkeypatch.setattr("visword_storage.postings.segment.BATCH_BYTES", 1024)
    monkeypatch.setattr("visword_storage.postings.segment.SLAB_BYTES", 2048)
    monkeypatch.setattr("visword_storage.store.BRIEF_STEP_BYTES", 700)
    monkeypatch.setattr("visword.search.scores.LEAST_POSTINGS_A_THREAD", 10)


def pytest_sessionstart(session):
    """Compile the kernels once, so that no test pays for it or sees the message about it."""
    if hasattr(session.config, "workerinput"):
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        visword.Index.create(f"{folder}/index.db", preset="fast") as index,
    ):
        index.warm()
