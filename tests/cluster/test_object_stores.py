"""Adding from a real S3 server, with and without a cluster."""

import logging
import secrets

import fsspec
import pytest

from visword import ImageError, Index, OptionError, read_manifest
from visword.cluster import ShardedIndex

NAMES = ("astronaut", "coffee", "coins")


@pytest.fixture
def store(object_store):
    kind = fsspec.get_filesystem_class("s3")
    kind.clear_instance_cache()
    yield kind(skip_instance_cache=True)
    kind.clear_instance_cache()


@pytest.fixture
def bucket(store, photos):
    store.mkdir(name := f"bucket-{secrets.token_hex(4)}")
    for photo in NAMES:
        store.pipe(f"{name}/in/{photo}.jpg", (photos / f"{photo}.jpg").read_bytes())
    return f"s3://{name}"


@pytest.fixture
def index(samples, scheduler, tmp_path):
    options = {"vocabulary": samples.vocabulary, "preset": "fast"}
    with (
        ShardedIndex.create(tmp_path / "s", shards=2, scheduler=scheduler, **options)
        if scheduler
        else Index.create(tmp_path / "one.db", **options)
    ) as index:
        yield index


@pytest.fixture
def requests(caplog):
    """A function that gives the server's log since it was last called."""
    caplog.set_level(logging.INFO, "werkzeug")

    def since():
        lines = [record.getMessage() for record in caplog.records if record.name == "werkzeug"]
        caplog.clear()
        return lines

    return since


def fetched(lines):
    return {name for name in NAMES for line in lines if "GET" in line and f"/{name}.jpg" in line}


def test_only_what_changed_is_fetched(index, store, bucket, photos, requests):
    store.pipe(f"{bucket}/in/broken.jpg", b"\xff\xd8\xff\xe0 no picture")
    report = index.add(f"{bucket}/in")
    assert (report.added, [s.key for s in report.skipped]) == (3, [f"{bucket}/in/broken.jpg"])
    assert fetched(requests()) == set(NAMES)

    store.pipe(f"{bucket}/in/coffee.jpg", (photos / "rocket.jpg").read_bytes())
    report = index.add(f"{bucket}/in")
    assert (report.added, report.replaced, report.unchanged) == (0, 1, 2)
    assert fetched(requests()) == {"coffee"}

    key = f"{bucket}/in/coffee.jpg"
    assert index.search(photos / "rocket.jpg").matches[0].source == key
    with pytest.raises(ImageError, match="URL"):
        index.search(key)
    with pytest.raises(OptionError):
        index.search_key(key, mirror=True)
    assert "URL" in str(index.search_many([key])[0].error)
    assert key not in [hit.key for hit in index.search_key(key)]
    assert requests() == []


def test_a_manifest_in_the_store(index, store, bucket, requests):
    rows = "path,key,brand\nin/coins.jpg,sku-1,{}\nin/coffee.jpg,sku-2,b\nin/none.jpg,sku-3,c\n"
    store.pipe(f"{bucket}/list.csv", rows.format("a").encode())
    report = index.add(read_manifest(f"{bucket}/list.csv"))
    assert (report.added, [skipped.key for skipped in report.skipped]) == (2, ["sku-3"])
    assert fetched(requests()) == {"coins", "coffee"}

    store.pipe(f"{bucket}/list.csv", rows.format("new").encode())
    assert index.add(read_manifest(f"{bucket}/list.csv")).unchanged == 2
    assert fetched(requests()) == set()
    entry = index.get("sku-1")
    assert (entry.source, entry.metadata) == (f"{bucket}/in/coins.jpg", {"brand": "new"})
