"""`setup: rdma_cm`, through the kernel's real connection manager."""

import pytest
from support.workloads import messages, nodes, passed, run_entry

from lab.topology import HOSTS

BY_CM = {"setup": "rdma_cm", "size": 5000, "count": 12, "outstanding": 4}


def failure_of(results):
    [failure] = results["experiments"][0]["failures"]
    assert (results["status"], failure["host"], failure["phase"]) == ("error", "node1", "exchange"), failure
    assert "node2 at 192.0.2.2" in failure["message"]
    return failure["message"]


def test_validated_data_moves_in_every_direction(cluster, gpus):
    checked = {**BY_CM, "validate": True}
    traffic = [
        {**checked, "name": "ring", "pattern": "ring", "ops": ["write", "read", "send"], "mr_count": 7},
        {**checked, "name": "gpu", "from": "node2", "to": "node1", "memory": "cuda", "queue_pairs": 2},
        {"setup": "rdma_cm", "pattern": "broadcast", "size": 5000, "count": 3, "validate": True},
    ]
    ring, gpu, broadcast = passed(cluster.run({"traffic": traffic}, hosts=nodes(3)))["traffic"]
    assert (ring["ops"], gpu["ops"], broadcast["parameters"]["algorithm"]) == (36, 12, ["tree"])
    cluster.wait_until_no_queue_pairs()


def test_the_managers_psns_and_the_entrys_settings_reach_both_ends(cluster):
    settings = {"mtu": 1024, "timeout": 17, "retries": 3, "rnr_retries": 5, "rnr_timer": 9, "read_depth": 4}
    run_entry(cluster, **BY_CM, queue_pairs=2, dscp=26, flow_labels=[7, 99], **settings)
    seen = [cluster.spied(host) for host in nodes(2)]
    for own, peer in (seen, seen[::-1]):
        assert len(own["qp"]) == 2
        assert all(qp.items() >= {**settings, "traffic_class": 104}.items() for qp in own["qp"]), own["qp"]
        assert {qp["flow_label"] for qp in own["qp"]} == {7, 99}
        sent = {line["psn"] & 0xFFFFFF for line in own["sq_psn"]}
        assert len(sent) == 2
        assert sent == {line["psn"] & 0xFFFFFF for line in peer["rq_psn"]}
    assert [qp["access"] for host in seen for qp in host["qp"]] == [
        0,
        0,
        2,
        2,
    ]  # Only the target, and only WRITE.


@pytest.mark.parametrize(
    ("fault", "reason"), [("wrong_secret", "the listener refused it"), ("wrong_port", "nothing listens")]
)
def test_a_rejection_names_the_peer_and_the_reason(cluster, fault, reason):
    with cluster.planted("node1", fault):
        assert f"the peer rejected the connection: {reason}" in failure_of(cluster.run({"traffic": [BY_CM]}))


def test_an_unreachable_address_is_named_and_spares_other_flows_if_asked(cluster):
    outcast = {**BY_CM, "pattern": "outcast", "on_error": "continue", "op_timeout": "5s"}
    with cluster.planted("node1", "wrong_address"):
        assert "the address is unreachable" in failure_of(cluster.run({"traffic": [BY_CM]}))
        [experiment] = cluster.run({"traffic": [outcast]}, hosts=nodes(3))["experiments"]
    assert [flow["ops"] or 0 for flow in experiment["traffic"][0]["flows"]] == [0, 6]
    assert any(
        "node2 at 192.0.2.2 by rdma_cm: the address is unreachable" in note for note in experiment["notes"]
    )


def test_a_request_that_is_never_answered_times_out(cluster):
    with cluster.planted("node2", "no_accept"):
        results = cluster.run({"traffic": [{**BY_CM, "op_timeout": "5s"}]})
    assert "timed out after 5 s of waiting for an answer" in failure_of(results), messages(results)
    cluster.wait_until_no_queue_pairs()


def test_the_sites_default_class_holds_unless_the_entry_gives_one(cluster):
    folder = f"/sys/kernel/config/rdma_cm/{HOSTS['node1'].ports[0].device}"
    setting = f"{folder}/ports/1/default_roce_tos"
    mount = "mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config"
    cluster.lab.run("guest", f"{mount}; mkdir -p {folder}; echo 106 > {setting}")
    try:
        [experiment] = cluster.run({"traffic": [BY_CM]})["experiments"]
        assert [cluster.spied(host)["qp"][0]["traffic_class"] for host in nodes(2)] == [106, 106]
        assert "node1: rdma_cm used the site's default traffic class, 106 (DSCP 26)." in experiment["notes"]
        run_entry(cluster, **BY_CM, dscp=0)
        assert cluster.spied("node1")["qp"][0]["traffic_class"] == 0
    finally:
        cluster.lab.run("guest", f"echo 0 > {setting}; rmdir {folder}")


@pytest.mark.parametrize("setup", ["leader", "rdma_cm"])
def test_both_ends_take_the_ece_options_that_both_offer(cluster, setup):
    with cluster.planted("node1", "ece"):
        with cluster.planted("node2", "ece"):
            run_entry(cluster, **{**BY_CM, "setup": setup})
            in_init = {"is": "ece", "vendor": 0x15B3, "options": 0x30000003, "state": 1}
            assert [cluster.spied(host)["ece"] for host in nodes(2)] == [[in_init]] * 2
        with cluster.planted("node2", "ece_other"):
            [experiment] = cluster.run({"traffic": [{**BY_CM, "setup": setup}]})["experiments"]
            assert not any("ece" in cluster.spied(host) for host in nodes(2))
            assert any("different ECE options" in note for note in experiment["notes"])
