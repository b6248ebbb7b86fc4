"""Hosts with two Soft-RoCE devices. This file sorts last, so that their followers slow no other test."""

import pytest
from _rdmalab.planning.addressing import choose_path
from support.cable_bytes import SIZE, assert_about, messages_received
from support.records import read_record
from support.workloads import messages, run_entry

DUALS = ("dual1", "dual2")


@pytest.fixture(scope="module", autouse=True)
def _followers(cluster):
    cluster.deploy(*DUALS)


def last_record(cluster):
    return read_record(cluster.results_dir / "latest")


def test_a_container_finds_its_own_rails_and_what_they_can_do(cluster):
    run_entry(cluster, DUALS, size=64, count=5, timeout=20)
    record = last_record(cluster)
    first, second = (record.fleet[name] for name in DUALS)
    assert [(port.device, port.subnet, port.problem) for port in first.ports] == [
        ("rxe11", "198.51.100.0/24", None),
        ("rxe12", "203.0.113.0/24", None),
    ]
    port = first.ports[0]
    assert (port.mtu, port.link_gbps, port.driver, port.pci_address) == (4096, None, "rdma_rxe", None)
    can = port.capabilities
    assert (can.connections, can.inline_bytes) == (("rc", "uc", "ud"), 512)
    assert (can.multicast, can.atomics, can.srq) == (True, True, True)
    assert choose_path(port, second.ports[0]).to_gid.address == "::ffff:198.51.100.21"
    assert first.machine == second.machine
    counted = record.experiments[0].outcomes[0].measurements["dual1"].counters[0].after
    assert counted["sent_pkts"] == cluster.lab.hw_counters("dual1")["sent_pkts"]


def test_rails_run_at_once_each_on_its_own_cable(cluster):
    with messages_received(cluster.lab, [("dual2", 0), ("dual2", 1)]) as received:
        entry = run_entry(cluster, DUALS, size=SIZE, count=100, timeout=20)
    assert [(flow["rail"], flow["ops"]) for flow in entry["flows"]] == [(0, 100), (1, 100)]
    assert_about(received, [100, 100])


def test_a_flow_across_rails_with_no_route_finds_no_path(cluster):
    results = cluster.run({"traffic": [{"count": 5, "rails": [0], "to_rails": [1]}]}, hosts=DUALS)
    [flow] = results["experiments"][0]["traffic"][0]["flows"]
    assert (results["status"], flow["rail"], flow["to_rail"], flow["ops"] or 0) == ("error", 0, 1, 0), (
        messages(results)
    )


def test_a_port_that_is_down_keeps_its_rail(cluster):
    with cluster.lab.link_down("dual1", rail=0):
        cluster.run({"traffic": [{"count": 1, "rails": [1]}]}, hosts=DUALS)
    host = last_record(cluster).fleet["dual1"]
    assert [port.device for port in host.ports] == ["rxe11", "rxe12"]
    assert ("is down" in host.ports[0].problem, host.ports[1].problem) == (True, None)
