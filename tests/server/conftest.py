import pytest
from playwright.sync_api import sync_playwright

from tests.photos import photo
from tests.server.browsers import program, visiting
from tests.server.harness import running
from visword import Index

YEARS = {"astronaut": 1995, "chelsea": 2009, "coffee": 2012, "motorcycle_left": 2014, "coins": 900}


@pytest.fixture(scope="session")
def gallery(tmp_path_factory):
    """An index of five files with metadata, and a smaller copy of one. Tests only read it."""
    folder = tmp_path_factory.mktemp("gallery").resolve()
    with Index.create(folder / "gallery.db") as index:
        for name, year in YEARS.items():
            photo(name).save(path := folder / f"{name}.jpg", quality=90)
            index.put(str(path), path, {"name": name, "year": year})
        photo("coffee").resize((450, 300)).save(path := folder / "coffee_small.jpg")
        index.put(str(path), path, {"name": "coffee", "year": 2020})
        yield index


@pytest.fixture(scope="session")
def key(gallery):
    return lambda name: str(gallery.path.with_name(f"{name}.jpg"))


@pytest.fixture(scope="session")
def reader(gallery):
    with running(gallery) as client:
        yield client


@pytest.fixture(scope="session")
def _writable(tmp_path_factory):
    path = tmp_path_factory.mktemp("writable") / "writable.db"
    with Index.create(path) as index, running(index, write=True) as client:
        yield index, client


@pytest.fixture
def scratch(_writable):
    """An empty index, which `writer` serves."""
    index = _writable[0]
    index.remove(index.keys())
    return index


@pytest.fixture
def writer(_writable, scratch):
    return _writable[1]


@pytest.fixture(scope="module")
def driver():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(driver):
    arguments = ["--disable-gpu", "--disable-quic"]
    return driver.chromium.launch(executable_path=program("chromium"), args=arguments)


@pytest.fixture
def visit(browser):
    with visiting(browser) as visit:
        yield visit
