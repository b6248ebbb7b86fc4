"""What the leader concludes while traffic runs: whether it is overdue, and how fast it is going."""

import json
import re

import pytest
from support.cluster import Cluster
from support.control_plane import pair
from support.workloads import nodes


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Traffic is overdue 1 s after it should have ended, and not the usual 30 s."""
    with Cluster(tmp_path_factory.mktemp("traffic"), 5, setup_s=10) as running:
        yield running


@pytest.mark.parametrize(("sinks", "rest"), [(1, "3s"), (4, "750ms")])
def test_the_rests_of_the_last_round_of_bursts_are_not_a_hang(cluster, sinks, rest):
    entry = {"pattern": "incast", "from": "node5", "to": list(nodes(sinks)), "burst": {"rest": rest}}
    timing = {"duration": "500ms", "warmup": 0, "op_timeout": "1s"}
    results = cluster.run({"traffic": [{**entry, **timing, "size": 64}]})
    [experiment] = results["experiments"]
    assert (experiment["status"], experiment["failures"]) == ("passed", [])
    assert experiment["traffic"][0]["ops"]
    # The window is over before the second sink's turn, so the other sinks are not measured.
    errors = [finding["kind"] for finding in results["findings"] if finding["severity"] == "error"]
    assert errors == ["coverage"] * (sinks > 1)


def test_the_live_rate_leaves_out_a_flow_that_has_ended(cluster):
    [slow] = pair("node1", "node2", duration="")["traffic"]
    fast = {**slow, "from": "node3", "to": "node4", "size": 64_000}
    traffic = [{**slow, "name": "slow", "duration": "7s"}, {**fast, "name": "fast", "duration": "2s"}]
    command = cluster.submit({"warmup": 0, "traffic": traffic})
    command.answer()
    shown = re.findall(r"([\d.]+) ([GMk])b/s", json.dumps(command.progress))
    rates = [float(digits) * 1000 ** "kMG".index(prefix) for digits, prefix in shown]
    assert rates[-1] < max(rates) / 100
