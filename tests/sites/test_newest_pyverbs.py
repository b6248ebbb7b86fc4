"""Debian sid's pyverbs on Soft-RoCE, through the playbook. The tests in tests/lab/ have pyverbs 44."""

import pytest
from support.workloads import flow_ops, nodes

from lab.lab import Lab, booted

RC_OPS = ["write", "write_imm", "read", "send", "send_imm", "fetch_add", "compare_swap"]

# It also builds the image and deploys under emulation.
pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    with booted(Lab(tmp_path_factory.mktemp("sid")), "sid") as lab:
        assert "sid" in lab.run("guest", "cat /etc/debian_version").stdout
        yield lab.write_inventory(lab.folder / "inventory.yml", nodes(3))


def test_each_kind_of_resource_is_made_and_carries_validated_data(user, inventory):
    pair = {"from": "node1", "to": "node2", "outstanding": 8}
    mix = [{"op": op} if op in RC_OPS[-2:] else {"op": op, "size": "1..4000"} for op in RC_OPS]
    entries = [
        {**pair, "ops": mix, "queue_pairs": 2, "srq": True, "count": 700},
        {**pair, "connection": "ud", "op": "send", "size": 1024, "count": 100},
        {"pattern": "pingpong", "events": True, "size": 64, "count": 100},
        {"pattern": "broadcast", "algorithm": "multicast", "size": "32KiB", "count": 20},
    ]
    benchmark = {
        "experiments": [
            {"name": f"part{number}", "traffic": [{**entry, "validate": True}]}
            for number, entry in enumerate(entries)
        ]
    }
    play = user.run("-i", inventory, rdmalab_benchmark=benchmark, rdmalab_transport="verbs")
    play.process.wait()
    play.passes()

    results = user.results()
    assert all(int(host["rdma_core"].partition(".")[0]) > 44 for host in results["fleet"])
    assert [experiment["transport"] for experiment in results["experiments"]] == ["verbs"] * 4
    rc, ud, pingpong, broadcast = (experiment["traffic"][0] for experiment in results["experiments"])
    assert (rc["ops"], [op["op"] for op in rc["by_op"] if op["ops"]]) == (700, RC_OPS)
    assert (ud["ops"], ud["lost"]) == (100, 0)
    assert pingpong["latency_us"]["samples"] == 100
    assert broadcast["parameters"]["algorithm"] == ["multicast"]
    assert list(flow_ops(broadcast).values()) == [20, 20]
    user.leaves_nothing()
