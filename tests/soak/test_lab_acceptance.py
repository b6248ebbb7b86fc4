"""Preflight, the scan and blame, through the playbooks, on Soft-RoCE with real faults."""

import json

import pytest
from support.playbooks import User

HOSTS = ["node1", "node2", "node3", "node4"]
# A small window, so that a link of 10 Mb/s still completes operations within a trial. Under a second, no
# port is watched for stalls. test_lab_blame.py runs longer scans.
SCAN = {"duration": 0.9, "traffic": [{"name": "scan", "pattern": "scan", "size": "16KiB", "outstanding": 16}]}


@pytest.fixture(scope="module")
def user(tmp_path_factory, clone, cache):
    """One for all these tests, since deploying under emulation is slow."""
    user = User(tmp_path_factory.mktemp("acceptance"), clone, cache)
    yield user
    user.clean_up()


@pytest.fixture(scope="module")
def site(lab, user):
    return "-i", lab.write_inventory(user.folder / "inventory.yml", HOSTS), "-e", "rdmalab_keep=true"


def errors(user):
    return [finding for finding in user.results()["findings"] if finding["severity"] == "error"]


def test_a_healthy_lab_gets_no_blame(user, site):
    user.run(*site, rdmalab_benchmark=SCAN).passes()
    (scan,) = user.results()["experiments"][0]["traffic"]
    assert len(scan["flows"]) == 12
    assert all(flow["gbps"] and flow["latency_us"]["p50"] for flow in scan["flows"])


def test_a_rate_limit_and_loss_are_each_blamed_on_their_port_and_direction(lab, user, site):
    with lab.netem("node2", "send", rate_mbps=10), lab.netem("node3", "receive", loss_percent=2):
        user.run(*site, rdmalab_benchmark=SCAN).fails()
    blamed = {
        (finding["kind"], port["device"], port["direction"]): " ".join(finding["evidence"])
        for finding in errors(user)
        for port in finding["ports"]
    }
    assert blamed.keys() == {("port", "rxe2", "send"), ("port", "rxe3", "receive")}
    assert "node3 rail 0 out_of_seq_request" in blamed["port", "rxe3", "receive"]


@pytest.mark.parametrize("forgotten", [False, True], ids=["as_it_is", "no_arp_entries"])
def test_preflight_tells_a_small_mtu_from_no_path(lab, user, site, forgotten):
    with lab.small_mtu("node1"), lab.netem("node3", "receive", loss_percent=100):
        if forgotten:
            lab.run("guest", "ip neighbour flush all")
        user.play("playbooks/preflight.yml", *site).fails()
    found = {finding["kind"]: finding["hosts"] for finding in errors(user)}
    assert (found.keys(), found["no_path"]) == ({"no_path", "path_mtu"}, ["node3"])
    assert "node1" in found["path_mtu"]


def test_a_peer_that_does_not_resolve_stops_a_run_or_costs_only_its_flow(lab, user, site):
    def run(on_error):
        entry = {"pattern": "outcast", "from": "node1", "count": 12, "queue_pairs": 2, "on_error": on_error}
        user.run(*site, rdmalab_benchmark={"traffic": [entry]}).fails()
        assert "did not resolve" in json.dumps(user.results())

    # Both ways, or node3's own requests would teach node1 its address.
    with lab.fault("node3", loss_percent=100):
        lab.run("guest", "ip neighbour flush all")
        run("stop")
        run("continue")
    flows = user.results()["experiments"][0]["traffic"][0]["flows"]
    assert [flow["ops"] > 0 for flow in flows] == [True, False, True]
