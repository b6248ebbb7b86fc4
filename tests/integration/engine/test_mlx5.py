"""Planning, set-up and posting on the real libmlx5, whose own checks then apply. No data moves: see mlx5nic.c."""

import json
import re

import pytest
from support.engine import sanitized_environment
from support.mlx5 import mlx5_environment, verbs_cluster
from support.workloads import messages, run_entry

MIXED = [{"op": "write", "size": "1..4000"}, {"op": "read", "size": 64}, {"op": "fetch_add"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mlx5")


@pytest.fixture(scope="module")
def cluster(folder):
    driver = mlx5_environment(folder, devices=2)
    environment = {
        **driver,
        **sanitized_environment(driver["LD_PRELOAD"]),
        "MLX5NIC_LOG": str(folder / "log"),
    }
    with verbs_cluster(folder / "cluster", environment) as running:
        yield running


def run_each(cluster, entries):
    """Each entry's results, from one run that must pass."""
    experiments = [
        {"name": f"e{number}", "traffic": [{"rails": [0], **entry}]} for number, entry in enumerate(entries)
    ]
    results = cluster.run({"experiments": experiments}, transports=["verbs"])
    assert results["status"] == "passed", messages(results)
    return [experiment["traffic"][0] for experiment in results["experiments"]]


def test_whatever_is_planned_is_set_up_and_runs_its_exact_count(cluster):
    entries = [
        *({"op": op, "size": 64} for op in ("write", "write_imm", "read", "send", "send_imm")),
        *({"op": op} for op in ("fetch_add", "compare_swap")),
        *({"size": size} for size in (1, 256, 257, "1MiB")),
        {"ops": MIXED},
        {"size": 64, "outstanding": 1},
        {"size": 64, "outstanding": 8192},
        {"size": 64, "outstanding": 32768, "inline": 0},
        {"size": 64, "rate": "100000/s"},
        {"size": 64, "queue_pairs": 300, "cq": "private", "threads": 2},
        {"size": 64, "queue_pairs": 5, "pd": "queue_pair", "mr_count": 3},
        {"size": 64, "queue_pairs": 4, "pd": "follower", "mr": "dedicated", "threads": 2},
        {"op": "send", "size": 64, "queue_pairs": 4, "srq": True, "receives": 32767},
        {"op": "read", "size": 64, "read_depth": 16, "mtu": 1024, "service_level": 3},
    ]
    results = run_each(cluster, [{"count": 1001, **entry} for entry in entries])
    assert [result["ops"] for result in results] == [1001] * len(entries)


def test_chains_and_signals_come_out_exact_for_any_window(cluster):
    shapes = [(1, 1, 128), (1, 100, 128), (32, 32, 128), (7, 3, 20), (3, 7, 20), (5, 5, 5), (16, 64, 64)]
    entries = [
        {"size": 64, "count": 10_007, "batch": batch, "signal_every": period, "outstanding": window}
        for batch, period, window in shapes
    ]
    for (_, period, _), result in zip(shapes, run_each(cluster, entries)):
        assert (result["ops"], result["latency_us"]["samples"]) == (10_007, -(-10_007 // period))


def test_each_thread_has_a_doorbell_of_its_own(cluster, folder):
    (folder / "log").write_text("")
    run_each(cluster, [{"size": 64, "count": 10, "queue_pairs": 6, "threads": 3, "outstanding": 6 * 512}])
    created = [json.loads(line) for line in (folder / "log").read_text().splitlines()]
    doorbells = [qp["doorbell"] for qp in created if qp["send_blocks"] >= 512]
    assert sorted(map(doorbells.count, doorbells)) == [2] * 6
    assert all(qp["own_doorbell"] for qp in created if qp["send_blocks"] >= 512)


def test_a_depth_that_the_device_reports_but_does_not_take_is_refused_with_the_one_that_it_does(cluster):
    entry = {"size": 200, "count": 20_000, "rails": [0]}
    results = cluster.run(
        {"traffic": [{"name": "deep", "outstanding": 32768, **entry}]}, transports=["verbs"]
    )
    refusal = r"'deep' needs a queue depth of 32768, but mlx5_0 on node1 allows at most (\d+) with inline 200"
    assert results["status"] == "error"
    most = int(re.search(refusal, messages(results))[1])
    assert run_entry(cluster, transport="verbs", outstanding=most, **entry)["ops"] == 20_000
    results = cluster.run({"traffic": [{"outstanding": most + 1, **entry}]}, transports=["verbs"])
    assert f"allows at most {most} with" in messages(results)


def test_requests_past_the_reported_limits_are_refused_by_planning(cluster):
    for entry, cause in [({"read_depth": 17}, "allows at most 16"), ({"inline": 1024}, "allows at most 828")]:
        results = cluster.run({"traffic": [{"count": 1, **entry}]}, transports=["verbs"])
        assert f"mlx5_0 on node1 {cause}" in messages(results)
