import pytest

import visword


@pytest.fixture
def indexed(tmp_path):
    """A function that writes files by name, and returns an index of all written so far."""
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:

        def write(files):
            for name, content in files.items():
                (path := tmp_path / "disk" / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            index.add(tmp_path / "disk")
            return index

        yield write


@pytest.fixture
def disk(tmp_path):
    return tmp_path / "disk"
