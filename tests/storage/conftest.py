import subprocess

import pytest

import visword
from tests import invented


@pytest.fixture
def closed_index(tmp_path, tiny_segments):
    """The path of an index with segments, an inbox, tombstones and metadata."""
    path = tmp_path / "index.db"
    with visword.Index.create(path, vocabulary=invented.vocabulary()) as index:
        index.put_many((f"k{n}", invented.numbered(n), {"lot": n % 3}) for n in range(30))
        index.put("late", invented.numbered(30))
        index.remove("k4")
    return path


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 4 MB."""
    (folder := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
