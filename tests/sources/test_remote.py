import gzip
import io
import multiprocessing
import os
import random
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import fsspec
import pytest

from tests.object_store import local_s3
from visword.errors import ImageError
from visword.sources import archives, disk, stores
from visword.sources.files import ImageFile, Skipped, find_files, read_file
from visword.sources.manifest import read_manifest

JPEG = b"\xff\xd8\xff\xe0"
IMAGES = {name: JPEG + name.encode() for name in ("a [1]?%20.JPG", "bare", "sub/é 写.jpg")}
FILES = {**IMAGES, "notes.txt": b"text", "LICENSE": b"text", "sub/._a.jpg": b"\0\5"}


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo("./" + name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def contents(paths):
    return [read_file(found.source) for found in find_files(paths)]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(stores, "_PAUSES", (0, 0))


@pytest.mark.parametrize(("name", "kind"), [("a.zip", "zip"), ("a.tar", "tar"), ("a.tgz", "tar")])
def test_archives(tmp_path, monkeypatch, name, kind):
    path = pack(tmp_path / name, FILES)
    monkeypatch.chdir(tmp_path)
    before = list(find_files([name, f"{kind}://::{name}"]))
    assert [found.key for found in before] == [f"{kind}://{each}::{path}" for each in IMAGES]
    assert contents(path) == contents([found.key for found in before]) == list(IMAGES.values())
    for wanted in ("sub", "sub/", "*.jpg"):
        assert list(find_files(f"{kind}://{wanted}::{name}")) == before[2:]
    (missing,) = find_files(f"{kind}://no.jpg::{name}")
    assert missing.reason == "no such file in the archive"

    changed = JPEG + b"BARE"
    pack(tmp_path / f"new-{name}", {**FILES, "bare": changed}).replace(path)
    os.utime(path, (5, 5))
    assert read_file(before[1].source) == changed
    assert list(find_files(path))[1].mtime != before[1].mtime


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_one_scan_serves_threads_and_forks_get_their_own(tmp_path, name):
    files = {f"{n:03}.jpg": random.Random(n).randbytes(5000) for n in range(100)}
    sources = [found.source for found in find_files(pack(tmp_path / name, files))]
    scans = archives._scan.cache_info().misses
    with multiprocessing.get_context("fork").Pool(2) as forks, ThreadPoolExecutor(4) as threads:
        forked = forks.map_async(read_file, sources, 3)
        assert list(threads.map(read_file, sources)) == forked.get(30) == list(files.values())
    assert archives._scan.cache_info().misses == scans


def test_reading_a_compressed_tar_out_of_order_does_not_restart_it(tmp_path, monkeypatch):
    files = {f"{n:03}.jpg": random.Random(n).randbytes(20_000) for n in range(40)}
    sources = [found.source for found in find_files(pack(tmp_path / "a.tgz", files))]
    rewinds = []
    rewind = gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda self: rewinds.append(rewind(self)))
    for n in range(40):
        assert read_file(sources[n ^ 3]) == files[f"{n ^ 3:03}.jpg"]
    assert len(rewinds) == 1


def test_damaged_and_oversized_archives(tmp_path, monkeypatch):
    for name in ("a.zip", "a.tgz"):
        path = pack(tmp_path / name, FILES)
        path.write_bytes(path.read_bytes()[:60])
        (skipped,) = find_files(path)
        assert skipped.key == str(path) and "cannot read the archive" in skipped.reason
    assert list(find_files(tmp_path / "no.zip"))[0].reason == "no such file"  # noqa: RUF015
    path = pack(tmp_path / "b.zip", {"a.jpg": b"right", "b.jpg": bytes(200)})
    path.write_bytes(path.read_bytes().replace(b"right", b"wrong"))
    monkeypatch.setattr(disk, "MAX_BYTES", 100)
    for name, cause in (("a.jpg", "CRC"), ("b.jpg", "too large")):
        with pytest.raises(ImageError, match=cause):
            read_file(f"zip://{name}::{path}")


def test_unusable_urls_are_reported():
    unknown, bare = find_files(["nonsense://a.jpg", "zip://a.jpg"])
    assert "nonsense" in unknown.reason and "names no archive" in bare.reason


@pytest.fixture(scope="module")
def s3():
    with local_s3():
        kind = fsspec.get_filesystem_class("s3")
        kind.clear_instance_cache()
        store = kind(skip_instance_cache=True)
        store.mkdir("bucket")
        yield store
        kind.clear_instance_cache()


def test_s3_folders_and_changes(s3):
    images = {"a::b.jpg": b"", **IMAGES}
    for name, content in {**FILES, **images}.items():
        s3.pipe_file(f"bucket/photos/{name}", content)
    s3.call_s3("put_object", Bucket="bucket", Key="photos/sub/", Body=b"")
    before = list(find_files(["s3://bucket/photos", "s3://bucket/photos/"]))
    assert [found.key for found in before] == [f"s3://bucket/photos/{n}" for n in sorted(images)]
    assert contents(before) == [images[name] for name in sorted(images)]
    assert list(find_files([found.key for found in before])) == before

    s3.pipe_file("bucket/photos/bare", JPEG + b"BARE")
    after = find_files("s3://bucket/photos")
    assert [a == b for a, b in zip(after, before, strict=True)] == [True, True, False, True]
    for url in ("s3://bucket/nothing", "s3://no-bucket/a.jpg"):
        assert list(find_files(url)) == [Skipped(url, "no such file")]
        with pytest.raises(ImageError, match="no such file"):
            read_file(url)


def test_s3_doubled_slashes_and_folder_markers_hide_nothing(s3):
    pictures = ["odd//a.jpg", "odd//b///c.jpg", "odd/d.jpg", "odd/e//f.jpg"]
    for key in [*pictures, "odd", "odd/", "odd//", "odd/e", "odd/e/"]:
        s3.call_s3("put_object", Bucket="bucket", Key=key, Body=key.encode() * (key in pictures))
    for url in ("s3://bucket/odd", "s3://bucket/odd/"):
        assert [content.decode() for content in contents(url)] == pictures


def test_s3_archives_and_manifests(s3, tmp_path):
    for name in ("a.zip", "a.tgz"):
        s3.put_file(str(pack(tmp_path / name, FILES)), f"bucket/set/{name}")
        assert contents(f"s3://bucket/set/{name}") == list(IMAGES.values())
    s3.pipe_file("bucket/set/one.jpg", JPEG)
    s3.pipe_file("bucket/set/m.csv", b"path,key\none.jpg,1\nzip://bare::a.zip,2\nno.jpg,3\n")
    *found, missing = read_manifest("s3://bucket/set/m.csv")
    assert contents(found) == [JPEG, IMAGES["bare"]]
    assert missing == Skipped("3", "s3://bucket/set/no.jpg: no such file")


@pytest.fixture
def web():
    """A server's address, and the statuses that it will answer with before it serves a JPEG."""
    failures = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(failures.pop() if failures else 200)
            self.send_header("ETag", "v1")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(JPEG * 50)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/a.jpg", failures
        server.shutdown()


def test_http_is_retried_only_while_that_may_help(web, monkeypatch):
    url, failures = web
    (found,) = find_files(url)
    assert isinstance(found, ImageFile) and list(find_files(url)) == [found]
    failures[:] = [503] * 3
    assert read_file(url) == JPEG * 50
    used = {}
    for status in (404, 503):
        failures[:] = [status] * 50
        with pytest.raises(ImageError, match=str(status)):
            read_file(url)
        used[status] = 50 - len(failures)
    assert used[503] == 3 * used[404]
    failures.clear()
    monkeypatch.setattr(disk, "MAX_BYTES", 100)
    with pytest.raises(ImageError, match="too large"):
        read_file(url)
