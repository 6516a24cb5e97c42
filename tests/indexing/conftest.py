import functools

import pytest

import visword
from visword.cluster import ShardedIndex


@pytest.fixture(params=["file", "shards"])
def any_index(request, tmp_path):
    """An empty index of each kind."""
    sharded = functools.partial(ShardedIndex.create, shards=3)
    create = visword.Index.create if request.param == "file" else sharded
    with create(tmp_path / "index", preset="fast") as index:
        yield index
