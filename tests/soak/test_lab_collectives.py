"""The collectives on Soft-RoCE, with more hosts than tests/lab deploys."""

import pytest
from support import collectives
from support.guest_cluster import GuestCluster
from support.workloads import nodes

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory, cache):
    with GuestCluster(
        tmp_path_factory.mktemp("collectives"), lab, nodes(8), spy=False, cache=cache
    ) as running:
        yield running


@pytest.mark.parametrize("members", [5, 8])
def test_collectives_deliver_the_right_bytes_with_every_algorithm(cluster, members):
    collectives.deliver_the_right_bytes(cluster, members)


@pytest.mark.parametrize("members", [5, 8])
def test_relayed_collectives_compute_the_right_result(cluster, members):
    collectives.compute_the_right_result(cluster, members)
