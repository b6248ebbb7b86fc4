"""A probe and a load meet in the queue of one slow cable, on real Soft-RoCE."""

import pytest
from _rdmalab.report.table import render_table
from _rdmalab.store.results_file import read_results
from support.guest_cluster import GuestCluster

from lab.lab import borrowed_lab

HOSTS = ("node1", "node2", "node3")
PRIORITY = 46

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        borrowed_lab() as lab,
        GuestCluster(tmp_path_factory.mktemp("priority"), lab, HOSTS, spy=False) as running,
        lab.fault("node2", rate_mbps=5, priority_dscp=PRIORITY),
    ):
        yield running


def test_a_probe_in_the_priority_queue_is_hurt_less_than_one_in_the_queue_of_the_load(cluster):
    results = cluster.run("lab/priority.yml", hosts=HOSTS)
    print(render_table(read_results(cluster.results_dir / "latest")))
    assert results["status"] == "passed"
    shared, apart = ({one["metric"]: one for one in impact["factors"]} for impact in results["impacts"])
    assert [impact["dscp"] for impact in results["impacts"]] == [0, PRIORITY]
    # The load keeps 256 KiB in a queue that drains at 5 Mb/s, which is 420 ms of each round trip.
    assert shared["p50_us"]["loaded"] > 100_000
    assert apart["p50_us"]["loaded"] < shared["p50_us"]["loaded"] / 3
    assert apart["p50_us"]["factor"] < shared["p50_us"]["factor"] / 3
    # The priority queue did not help by stopping the load.
    slower, faster = sorted(impact["loads"][0]["gbps"] for impact in results["impacts"])
    assert slower > faster / 2


@pytest.mark.parametrize(("dscp", "queue"), [(PRIORITY, "priority"), (PRIORITY - 1, "ordinary")])
def test_the_dscp_reaches_the_wire_in_both_directions(cluster, dscp, queue):
    """The kernel's classifier reads each packet's IP header, and knows nothing of queue pairs."""

    def sent():
        return [cluster.lab.queue_counters("node2", towards) for towards in ("node2", "br0")]

    before = sent()
    results = cluster.run({"traffic": [{"pattern": "pingpong", "count": 50, "dscp": dscp, "timeout": 20}]})
    assert results["status"] == "passed"
    for old, new in zip(before, sent()):
        assert new[queue] - old[queue] >= 50
        assert (new["priority"] > old["priority"]) == (queue == "priority")
