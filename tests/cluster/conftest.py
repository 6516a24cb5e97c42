import pytest

from benchmarks.loopback import Cluster
from tests.cluster.samples import Samples
from tests.object_store import local_s3
from visword import Index


@pytest.fixture(scope="session")
def samples():
    return Samples()


@pytest.fixture(scope="session")
def whole(samples, tmp_path_factory):
    """The path of one ordinary index of the samples. Copy it before changing it."""
    path = tmp_path_factory.mktemp("whole") / "whole.db"
    with Index.create(path, vocabulary=samples.vocabulary, preset="fast") as index:
        index.put_many(samples.items)
    return path


@pytest.fixture
def single(whole, tmp_path):
    with Index.open(whole, readonly=True) as index:
        index.backup(tmp_path / "single.db")
    with Index.open(tmp_path / "single.db") as index:
        yield index


@pytest.fixture(scope="package")
def object_store():
    with local_s3() as server:
        yield server


@pytest.fixture(scope="package")
def processes(object_store, tmp_path_factory):
    settings = {
        "DASK_VISWORD__MEMORY": "10MB",
        "DASK_VISWORD__IDLE_SEARCH": "3s",
        "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s",
    }
    with Cluster(tmp_path_factory.mktemp("cluster"), 2, environment=settings) as cluster:
        yield cluster


@pytest.fixture
def cluster(processes):
    """A scheduler and two workers, whatever an earlier test did to them."""
    processes.start()
    return processes


@pytest.fixture(params=["here", "on workers"])
def scheduler(request):
    return None if request.param == "here" else request.getfixturevalue("cluster").address
