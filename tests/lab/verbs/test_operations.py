"""Each operation and connection type on Soft-RoCE, checked by the bytes that arrive and the packets sent."""

import time

import pytest
from support.cluster import wait_for
from support.workloads import messages, passed, run_entry

PROBE_PACKETS = 24  # Preflight sends 16 before each run, and may repeat some.
REMOTE_WRITE, REMOTE_READ, REMOTE_ATOMIC = 2, 4, 8
QP_TYPES = {"rc": 2, "uc": 3, "ud": 4}


@pytest.mark.parametrize(
    ("connection", "op", "size", "packets", "access"),
    [
        ("rc", "write", 8192, 2, REMOTE_WRITE),
        ("rc", "write_imm", 8192, 2, REMOTE_WRITE),
        ("rc", "read", 4096, 1, REMOTE_READ),
        ("rc", "send", 9000, 3, 0),
        ("rc", "fetch_add", 8, 1, REMOTE_ATOMIC),
        ("uc", "write", 8192, 2, REMOTE_WRITE),
        ("ud", "send", 4096, 1, 0),
    ],
)
def test_an_op_sends_its_packets_and_opens_only_the_access_that_it_needs(
    cluster, connection, op, size, packets, access
):
    before = cluster.lab.hw_counters("node1")["sent_pkts"]
    sized = {} if op == "fetch_add" else {"size": size}
    # A long ACK timeout, so that a slow guest repeats no packet.
    entry = run_entry(cluster, connection=connection, op=op, count=100, outstanding=8, timeout=20, **sized)
    assert (entry["ops"], entry["bytes"]) == (100, 100 * size)
    assert 0 <= cluster.lab.hw_counters("node1")["sent_pkts"] - before - 100 * packets <= PROBE_PACKETS
    sender, target = cluster.spied("node1"), cluster.spied("node2")
    assert {qp["type"] for qp in sender["qp"] + target["qp"]} == {QP_TYPES[connection]}
    assert [
        mr["access"] & (REMOTE_WRITE | REMOTE_READ | REMOTE_ATOMIC) for mr in sender["mr"] + target["mr"]
    ] == [0, access]


@pytest.mark.parametrize(
    ("connection", "ops"),
    [
        ("rc", ["write", "write_imm", "read", "send", "send_imm", "fetch_add", "compare_swap"]),
        ("rc", ["write", "read"]),  # Their target has no thread.
        ("uc", ["write", "write_imm", "send", "send_imm"]),
        ("ud", ["send", "send_imm"]),
    ],
)
def test_a_validated_mix_delivers_every_op(cluster, connection, ops):
    mix = [{"op": op} if "_a" in op or "swap" in op else {"op": op, "size": "1..4000"} for op in ops]
    entry = run_entry(
        cluster, connection=connection, ops=mix, count=700, queue_pairs=2, outstanding=8, validate=True
    )
    assert entry["ops"] == 700
    assert [op["op"] for op in entry["by_op"]] == ops
    assert [op["ops"] / 700 for op in entry["by_op"]] == pytest.approx([1 / len(ops)] * len(ops), abs=0.06)


@pytest.mark.parametrize(
    "entry",
    [
        {"op": "write"},
        {"op": "send"},
        {"op": "write", "connection": "uc"},
        {"op": "send", "connection": "ud"},
        {"pattern": "pingpong"},
        {"pattern": "alltoall"},
        {"pattern": "broadcast", "algorithm": "tree"},
        {"pattern": "broadcast", "algorithm": "multicast"},
    ],
    ids=lambda entry: " ".join(entry.values()),
)
def test_validate_catches_a_planted_corruption(cluster, entry):
    with cluster.planted("node1", "corrupt"):
        benchmark = {
            "on_error": "continue",
            "traffic": [{"size": 1000, "count": 40, "validate": True, **entry}],
        }
        results = cluster.run(benchmark)
    [result] = results["experiments"][0]["traffic"]
    assert (results["status"], result["errors"]) == ("error", {"corrupt_data": 1})
    if (entry.keys() == {"op"} and entry["op"] == "write") or "connection" in entry:
        assert result["ops"] == 39


@pytest.mark.parametrize("connection", ["uc", "ud"])
def test_what_is_lost_is_reported_and_not_counted(cluster, connection):
    entry = {"connection": connection, "op": "send", "size": 512, "count": 1000, "outstanding": 8}
    with cluster.lab.netem("node2", "receive", loss_percent=5):
        results = cluster.run({"traffic": [entry]})
    [result] = results["experiments"][0]["traffic"]
    assert result["ops"] + result["lost"] == 1000
    assert 2 < result["loss_percent"] < 15


def test_an_open_loop_meets_its_rate(cluster):
    entry = run_entry(cluster, size=64, rate="200/s", duration="8s", warmup="0s")
    assert entry["ops_per_s"] == pytest.approx(200, rel=0.01)


def test_a_dry_receive_queue_is_an_rnr_error(cluster):
    entry = {"op": "send", "size": 8, "count": 5000, "receives": 1, "rnr_retries": 0}
    results = cluster.run({"traffic": [entry]})
    assert results["experiments"][0]["traffic"][0]["errors"] == {"rnr": 1}
    assert "raise receives" in messages(results)


def test_a_refused_key_is_a_remote_access_error(cluster):
    with cluster.planted("node1", "bad_key"):
        [entry] = cluster.run({"traffic": [{"size": 4096, "count": 10}]})["experiments"][0]["traffic"]
    assert (entry["errors"], entry["ops"] or 0) == ({"remote_access": 1}, 0)


@pytest.mark.parametrize(("on_error", "healthy_ops"), [("continue", 300), ("stop", None)])
def test_a_dead_path_is_one_error_and_spares_the_others_only_if_asked(cluster, on_error, healthy_ops):
    traffic = [
        {"name": "broken", "from": "node1", "to": "node2", "size": 8192, "count": 300},
        {"name": "healthy", "from": "node1", "to": "node3", "size": 8, "count": 300, "rate": "100/s"},
    ]
    with cluster.lab.small_mtu("node2"):
        results = cluster.run({"on_error": on_error, "traffic": traffic}, hosts=("node1", "node2", "node3"))
    [experiment] = results["experiments"]
    broken, healthy = experiment["traffic"]
    assert (broken["errors"], broken["ops"] or 0, broken["latency_us"]) == ({"retry_exceeded": 1}, 0, None)
    assert (healthy["errors"], experiment["partial"]) == ({}, on_error == "stop")
    assert healthy["ops"] == healthy_ops if healthy_ops else (healthy["ops"] or 0) < 300
    [event] = experiment["events"]
    assert (event["host"], event["peer"]) == ("node1", "node2")
    errors = [one for one in results["findings"] if one["severity"] == "error"]
    assert {(one["place"]["kind"], *one["hosts"]) for one in errors} == {("path", "node1", "node2")}
    assert any(one["symptom"] == "misconfigured" for one in errors)


def test_a_link_that_goes_down_ends_its_experiment_and_keeps_what_was_measured(cluster):
    stream = {"size": 4096, "outstanding": 4, "warmup": "0s"}
    experiments = [
        {"name": "before", "traffic": [{"count": 10}]},
        {"name": "broken", "traffic": [{**stream, "duration": "5m"}]},
    ]
    earlier = (cluster.results_dir / "latest").resolve()
    run = cluster.submit({"experiments": experiments})
    wait_for(lambda: (cluster.results_dir / "latest").resolve() != earlier, "the run to begin")
    journal = cluster.results_dir / "latest" / "journal.jsonl"

    def has_streamed():
        # On a busy machine the first experiment can last a second too.
        parts = journal.read_text().split('{"ExperimentBegan":')
        return len(parts) == 3 and '{"Seconds":' in parts[2]

    wait_for(has_streamed, "a whole second")
    with cluster.lab.link_down("node2"):
        down_at = time.monotonic()
        results = run.results()
        assert time.monotonic() - down_at < 15
    before, broken = results["experiments"]
    assert (results["status"], before["status"], broken["partial"]) == ("error", "passed", True)
    assert broken["traffic"][0]["series"][0]["ops"] > 0
    assert [(failure["host"], failure["phase"]) for failure in broken["failures"]] == [("node1", "traffic")]
    assert "node2" in broken["failures"][0]["message"]
    cluster.wait_until_no_queue_pairs()
    assert run_entry(cluster, count=10)["ops"] == 10


def test_nothing_is_left_on_the_devices(cluster):
    passed(cluster.run({"traffic": [{"op": "send", "count": 10, "queue_pairs": 5, "srq": True}]}))
    cluster.wait_until_no_queue_pairs()
