import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest

from tests.photos import photo
from visword import Index
from visword.cli.app import run


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (only,) = self.lines
        return only


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        return Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def start(tmp_path):
    """Starts a command as a process of its own."""
    started = []

    def popen(*arguments, python=(), env=None, **options):
        command = [sys.executable, *python, "-m", "visword", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = os.environ | (env or {})
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes | options))
        return started[-1]

    yield popen
    for process in started:
        with process:
            process.kill()


@pytest.fixture(scope="session")
def query(tmp_path_factory):
    """A second view of the scene in motorcycle_left.jpg."""
    path = tmp_path_factory.mktemp("queries") / "query.jpg"
    photo("motorcycle_right").save(path)
    return path


@pytest.fixture(scope="session")
def indexed(photos, tmp_path_factory):
    """An index of the photos, and of three catalogue pictures of the motorcycle. Only read it."""
    path = tmp_path_factory.mktemp("indexed") / "photos.db"
    with Index.create(path) as index:
        index.add(photos)
        features = index.extract(photos / "motorcycle_left.jpg")
        index.put("sku-1", features, {"sku": "007", "seller": 7, "year": "1950", "item": "bike"})
        index.put("sku-2", features, {"sku": "7", "seller": "7", "year": 900, "item": "bike"})
        index.put("sku-3", features, {"sku": "a=b", "seller": 8, "year": 2001, "item": "bike"})
    return path


@pytest.fixture
def db(indexed, tmp_path):
    """A copy of that index."""
    return shutil.copy(indexed, tmp_path / "photos.db")


@pytest.fixture
def album(photos, tmp_path):
    """A folder of two photos that a test may change."""
    (folder := tmp_path / "album").mkdir()
    for name in "coins.jpg", "camera.jpg":
        shutil.copy(photos / name, folder)
    return folder
