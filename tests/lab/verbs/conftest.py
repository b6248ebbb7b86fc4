import pytest
from support.guest_cluster import GuestCluster
from support.workloads import nodes


@pytest.fixture(scope="session")
def cluster(lab, tmp_path_factory):
    """One set of daemons for all these tests, since deploying under emulation is slow."""
    with GuestCluster(tmp_path_factory.mktemp("verbs"), lab, (*nodes(8), "dual1", "dual2")) as running:
        yield running
