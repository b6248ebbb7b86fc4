"""The engine's accounts on a device whose speed is known. Only bounds that no load can break are tested."""

from contextlib import contextmanager

import pytest
from support.cluster import Cluster, Follower
from support.engine import refnic_path, sanitized_environment
from support.workloads import messages, nodes, run_entry

SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.fixture
def refnic(tmp_path):
    @contextmanager
    def cluster(**settings):
        environment = {**sanitized_environment(refnic_path()), **settings}
        followers = [Follower(name, environment=environment, python=SYSTEM_PYTHON) for name in nodes(2)]
        with Cluster(tmp_path / "-".join(["nic", *settings]), followers) as up:
            yield up

    return cluster


def test_rate_and_latency_never_beat_the_wire(refnic):
    with refnic(REFNIC_GBPS="10", REFNIC_DELAY_US="20") as cluster:
        stream = run_entry(cluster, transport="verbs", size="64KiB", duration="1s", warmup="200ms")
        single = run_entry(cluster, transport="verbs", op="read", size=8, outstanding=1, count=2000)
        many = run_entry(
            cluster, transport="verbs", size=64, queue_pairs=300, cq="private", threads=2, count=100_001
        )
    assert 0 < stream["gbps"] <= 10 + 128 * 65536 * 8 / 1e9  # One window may straddle the start.
    assert single["latency_us"]["min"] >= 20
    assert (single["ops"], many["ops"]) == (2000, 100_001)


def test_an_open_loop_shows_a_stall_that_the_time_from_the_post_hides(refnic):
    with refnic(REFNIC_STALL_MS="300") as cluster:
        entry = run_entry(
            cluster, transport="verbs", size=64, rate="2000/s", outstanding=4, duration="2s", warmup="0s"
        )
    # Three operations in ten are due during a stall, so the slowest tenth wait over two thirds of it.
    assert entry["latency_us"]["p90"] > 150_000
    assert entry["post_latency_us"]["p90"] < entry["latency_us"]["p90"] / 4


def test_a_slow_operation_is_an_error_and_never_a_latency(refnic):
    with refnic(REFNIC_DELAY_US="400000") as cluster:
        benchmark = {"op_timeout": "100ms", "traffic": [{"count": 10, "size": 8}]}
        results = cluster.run(benchmark, transports=["verbs"])
    [entry] = results["experiments"][0]["traffic"]
    assert (results["status"], entry["errors"], entry["latency_us"]) == ("error", {"timeout": 1}, None)
    assert not entry["ops"]


def test_requests_past_the_devices_limits_are_refused(refnic):
    with refnic() as cluster:
        for entry, cause in [
            ({"outstanding": 40_000}, "allows at most 32768"),
            ({"read_depth": 17}, "allows at most 16"),
            ({"op": "send", "srq": True}, "does not support that"),
            ({"size": "2GiB"}, "allows at most 1073741824"),
        ]:
            results = cluster.run({"traffic": [{"count": 1, **entry}]}, transports=["verbs"])
            assert results["status"] == "error"
            assert f"refnic0 on node1 {cause}" in messages(results)


def test_a_counts_seconds_start_when_the_warm_up_has_drained(refnic):
    # A full window takes 0.43 s to drain.
    window = {"size": "1MiB", "queue_pairs": 4, "outstanding": 512}
    with refnic(REFNIC_GBPS="10") as cluster:
        entry = run_entry(cluster, transport="verbs", count=1800, warmup="100ms", **window)
    first = entry["series"][0]
    assert first["at_s"] > 0.5
    assert sum(second["ops"] for second in entry["series"]) == 1800
    assert first["gbps"] > 0.7 * entry["gbps"]


def test_only_a_sender_that_never_waits_is_limited_by_its_cpu(refnic):
    with refnic() as cluster:
        assert run_entry(cluster, transport="verbs", size=64, duration="200ms", warmup="0s")["cpu_limited"]
    # Here one wait spans the whole window.
    with refnic(REFNIC_DELAY_US="1000000") as cluster:
        benchmark = {"duration": "200ms", "warmup": "100ms", "traffic": [{"size": 64}]}
        [entry] = cluster.run(benchmark, transports=["verbs"])["experiments"][0]["traffic"]
    assert (entry["ops"], entry["cpu_limited"]) == (0, False)
