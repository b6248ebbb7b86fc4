"""Each pattern on Soft-RoCE, checked by the bytes that cross each host's cable."""

from pathlib import Path

import pytest
from support import collectives
from support.cable_bytes import SIZE, assert_about, messages_received
from support.workloads import flow_ops, messages, nodes, passed, run_entry

VERBSMARKS_FILE = Path(__file__).with_name("every_pattern.textpb")


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"pattern": "pairs", "bidirectional": True}, [100, 100, 0]),
        ({"flows": [{"from": "node3", "to": "node2"}]}, [0, 100, 0]),
        ({"pattern": "ring", "op": "send"}, [100, 100, 100]),
        ({"pattern": "outcast"}, [0, 50, 50]),
        ({"pattern": "incast"}, [200, 0, 0]),
        ({"pattern": "incast", "op": "read"}, [200, 0, 0]),
        ({"pattern": "incast", "burst": {"degree": 1, "ops": 2}, "validate": True}, [200, 0, 0]),
        ({"pattern": "incast", "op": "read", "to": "node1,node2", "burst": {"rest": "1ms"}}, [100, 100, 0]),
        ({"pattern": "uniform_random", "to": "node3"}, [0, 0, 200]),
        ({"pattern": "pingpong"}, [100, 100, 0]),
        ({"pattern": "pingpong", "op": "write"}, [100, 100, 0]),
        ({"pattern": "pingpong", "events": True}, [100, 100, 0]),
        ({"pattern": "pingpong", "op": "write", "events": True}, [100, 100, 0]),
        ({"pattern": "pingpong", "connection": "ud", "validate": True}, [100, 100, 0]),
    ],
    ids=str,
)
def test_the_payload_goes_where_the_pattern_says(cluster, entry, expected):
    with messages_received(cluster.lab, [(host, 0) for host in nodes(3)]) as received:
        # A long ACK timeout, so that a slow guest repeats no packet.
        run_entry(cluster, nodes(3), size=SIZE, count=100, timeout=20, **entry)
    assert_about(received, expected)
    if entry.get("pattern") == "pingpong":
        assert [qp["channel"] for qp in cluster.spied("node2")["qp"]] == [entry.get("events", False)]


# tests/soak/test_lab_collectives.py has larger teams.
@pytest.mark.parametrize("members", [2, 3, 4])
def test_collectives_deliver_the_right_bytes_with_every_algorithm(cluster, members):
    collectives.deliver_the_right_bytes(cluster, members)


@pytest.mark.parametrize("members", [2, 3, 4])
def test_relayed_collectives_compute_the_right_result(cluster, members):
    collectives.compute_the_right_result(cluster, members)


def test_a_slow_link_is_named_as_the_hop_that_held_a_ring_up(cluster):
    ring = {"pattern": "allreduce", "algorithm": "ring", "size": 4 * SIZE, "count": 4, "timeout": 20}
    with cluster.lab.netem("node3", "receive", rate_mbps=1):
        results = cluster.run({"traffic": [ring]}, hosts=nodes(4))
    [entry] = passed(results)["traffic"]
    [into] = [hop for hop in flow_ops(entry) if hop[1] == "node3"]
    [out_of] = [hop for hop in flow_ops(entry) if hop[0] == "node3"]
    named = {(hop["from"], hop["to"]) for hop in entry["slow_hops"]}
    # The acknowledgements of node3's own blocks queue on the same link.
    assert named in ({into}, {into, out_of})
    assert "allreduce was held up by the hop" in messages(results)


def test_multicast_sends_each_block_once_and_survives_loss(cluster):
    broadcast = {"pattern": "broadcast", "size": 8 * SIZE, "count": 60, "validate": True}
    before = cluster.lab.link_counters("node1")["tx_bytes"]
    with cluster.lab.netem("node3", "receive", loss_percent=2):
        entry = run_entry(cluster, nodes(4), **broadcast)
    assert entry["parameters"]["algorithm"] == ["multicast"]
    assert list(flow_ops(entry).values()) == [60] * 3
    assert entry["retransmitted"] > 0
    # A tree's root would send each block twice.
    assert cluster.lab.link_counters("node1")["tx_bytes"] - before < 1.6 * 60 * 8 * SIZE


def test_when_one_host_cannot_join_the_group_all_use_the_tree(cluster):
    broadcast = {"pattern": "broadcast", "size": SIZE, "count": 10, "validate": True}
    with cluster.planted("node3", "no_multicast"):
        experiment = passed(cluster.run({"traffic": [broadcast]}, hosts=nodes(4)))
        insisting = cluster.run({"traffic": [{**broadcast, "algorithm": "multicast"}]}, hosts=nodes(4))
    decided = {
        decision["feature"]: (decision["enabled"], decision["host"]) for decision in experiment["decisions"]
    }
    assert decided == {"multicast": (False, "node3"), "tree": (True, None)}
    assert (insisting["status"], "multicast on node3" in messages(insisting)) == ("error", True)
    cluster.wait_until_no_queue_pairs()
    assert "239.193." not in cluster.lab.run("guest", "ip maddress").stdout


def test_a_verbsmarks_file_runs_each_of_its_patterns(cluster):
    experiment = passed(cluster.run(str(VERBSMARKS_FILE), hosts=nodes(3)))
    explicit, random, incast, pingpong, bandwidth = experiment["traffic"]
    assert flow_ops(explicit) == {("node1", "node2"): 40, ("node2", "node1"): 40}
    assert (random["ops"], len(random["flows"]), random["parameters"]["connection"]) == (3 * 50, 6, "ud")
    assert flow_ops(incast).keys() == {("node1", "node3"), ("node2", "node3")}
    assert incast["completion_us"]["samples"] > 0
    assert (pingpong["ops"], pingpong["latency_us"]["kind"]) == (30, "half_round_trip")
    assert (bandwidth["ops"], bandwidth["bytes"]) == (64, 64 * 2048)
