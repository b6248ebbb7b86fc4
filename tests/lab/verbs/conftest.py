import pytest
from support.gpu_cluster import GpuGuestCluster
from support.workloads import nodes


@pytest.fixture(scope="session")
def cluster(lab, tmp_path_factory):
    """One set of daemons for all these tests, since deploying under emulation is slow."""
    hosts = (*nodes(8), "dual1", "dual2")
    with GpuGuestCluster(tmp_path_factory.mktemp("verbs"), lab, hosts, with_gpus=nodes(3)) as running:
        yield running
