"""Indexes of many files, on this machine or on Dask workers. Dask loads only with a scheduler."""

from visword.cluster.copying import merge, split
from visword.cluster.index import ShardedIndex, ShardedInfo, ShardInfo, open_index
from visword.cluster.scheduler import connect
from visword.errors import ClusterError, ShardLostError

__all__ = [
    "ClusterError",
    "ShardInfo",
    "ShardLostError",
    "ShardedIndex",
    "ShardedInfo",
    "connect",
    "merge",
    "open_index",
    "split",
]
