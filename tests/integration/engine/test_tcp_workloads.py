"""Every workload that tcp carries, through real daemons, with the engine under the sanitizers."""

import itertools
import math
import signal
import time

import pytest
from support.cluster import Cluster, Follower, wait_for
from support.engine import sanitized_environment
from support.records import read_record
from support.workloads import flow_ops, messages, nodes, passed, run_entry

SHORT = {"duration": "300ms", "warmup": "50ms"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    followers = [
        Follower(
            name, environment=sanitized_environment(), addresses=(f"127.0.0.{number}", f"127.0.1.{number}")
        )
        if number <= 2
        else Follower(name, environment=sanitized_environment(), addresses=(f"127.0.0.{number}",))
        for number, name in enumerate(nodes(8), 1)
    ]
    with Cluster(tmp_path_factory.mktemp("tcp"), followers) as running:
        yield running


def on_rail_0(cluster, hosts=("node1", "node2"), **entry):
    return run_entry(cluster, hosts, rails=[0], **entry)


def test_each_op_delivers_its_bytes_and_meets_its_count(cluster):
    entry = {"name": "e", "rails": [0], "count": 301, "validate": True, "queue_pairs": 3, "outstanding": 16}
    sweep = {"e.op": ["write", "write_imm", "read", "send", "send_imm"], "e.size": [1, 7, 100_000]}
    results = cluster.run({"traffic": [entry], "sweep": sweep}, hosts=nodes(2))
    assert results["status"] == "passed", messages(results)
    assert len(results["experiments"]) == 15
    for experiment in results["experiments"]:
        [traffic] = experiment["traffic"]
        assert (traffic["ops"], traffic["bytes"]) == (301, 301 * experiment["point"]["e.size"])
        assert [queue_pair["ops"] for queue_pair in traffic["flows"][0]["queue_pairs"]] == [101, 100, 100]


def test_a_count_is_exact_however_operations_are_grouped(cluster):
    entry = {"name": "e", "rails": [0], "count": 1013, "size": 8}
    sweep = {
        "e.batch": [1, 32],
        "e.signal_every": [1, 100],
        "e.queue_pairs": [1, 5],
        "e.outstanding": [3, 128],
    }
    results = cluster.run({"traffic": [entry], "sweep": sweep}, hosts=nodes(2))
    assert [experiment["traffic"][0]["ops"] for experiment in results["experiments"]] == [1013] * 16


def test_a_count_leaves_out_the_warm_up_and_is_shared_by_threads(cluster):
    entry = on_rail_0(cluster, count=777, warmup="50ms", size=64, queue_pairs=4, threads=3)
    assert entry["ops"] == 777


def test_only_signalled_operations_are_timed(cluster):
    entry = on_rail_0(cluster, count=1000, size=8, signal_every=10)
    assert (entry["ops"], entry["latency_us"]["samples"]) == (1000, 100)


def test_a_mix_matches_its_weights_and_follows_the_seed(cluster):
    ops = [
        {"op": "write", "size": 64, "weight": 6},
        {"op": "read", "size": 8, "weight": 3},
        {"op": "send", "size": "1..99"},
    ]

    def mix(seed):
        benchmark = {"seed": seed, "traffic": [{"rails": [0], "ops": ops, "count": 20_000}]}
        [entry] = passed(cluster.run(benchmark, hosts=nodes(2)))["traffic"]
        return [(op["ops"], op["bytes"]) for op in entry["by_op"]]

    first = mix(1)
    assert [ops / 20_000 for ops, _ in first] == pytest.approx([0.6, 0.3, 0.1], abs=0.012)
    assert first[2][1] / first[2][0] == pytest.approx(50, abs=2)
    assert mix(1) == first != mix(2)


def test_an_op_can_be_left_to_some_hosts(cluster):
    ops = [{"op": "write", "size": 8}, {"op": "send", "size": 16, "hosts": "node2"}]
    entry = on_rail_0(cluster, ops=ops, bidirectional=True, count=400)
    kinds = {flow["from"]: {op["op"] for op in flow["by_op"] if op["ops"]} for flow in entry["flows"]}
    assert kinds == {"node1": {"write"}, "node2": {"write", "send"}}


def test_an_open_loop_meets_its_rate_with_each_kind_of_arrival(cluster):
    traffic = [
        {"name": kind, "rails": [0], "arrivals": kind, "rate": "20000/s", "size": 8}
        for kind in ("fixed", "uniform", "poisson")
    ]
    traffic.append({"name": "bits", "rails": [0], "rate": "0.08Gb/s", "size": 1000})
    experiment = passed(cluster.run({"duration": "6s", "warmup": "0s", "traffic": traffic}, hosts=nodes(2)))
    for entry in experiment["traffic"]:
        assert entry["offered_ops_per_s"] == pytest.approx(10_000 if entry["name"] == "bits" else 20_000)
        # A busy machine may stall the sender as the window closes. What was then due must be counted as unsent.
        due = entry["offered_ops_per_s"] * entry["measured_s"]
        assert entry["ops"] + entry["unsent_ops"] == pytest.approx(due, rel=0.01)
        assert entry["unsent_ops"] < due / 10
        assert entry["latency_us"]["kind"] == "scheduled"
        assert entry["latency_us"]["mean"] > entry["post_latency_us"]["mean"]
        assert [second["at_s"] for second in entry["series"]] == [0, 1, 2, 3, 4, 5]
        assert sum(second["ops"] for second in entry["series"]) == entry["ops"]


def test_a_read_is_credited_against_its_direction(cluster):
    results = cluster.run({**SHORT, "traffic": [{"op": "read", "rails": [0]}]}, hosts=nodes(2))
    reader, target = passed(results)["hosts"]
    assert reader["received_gbps"] == target["sent_gbps"] > 0
    assert not reader["sent_gbps"]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"pattern": "ring"}, {(1, 2): 60, (2, 3): 60, (3, 4): 60, (4, 1): 60}),
        ({"pattern": "outcast"}, {(1, 2): 20, (1, 3): 20, (1, 4): 20}),
        ({"pattern": "incast", "op": "read"}, {(2, 1): 60, (3, 1): 60, (4, 1): 60}),
        ({"pattern": "pingpong", "op": "write"}, {(1, 3): 60, (2, 4): 60}),
        ({"pattern": "pingpong", "op": "write", "events": True, "validate": True}, {(1, 3): 60, (2, 4): 60}),
        (
            {"pattern": "pingpong", "size": 70_000, "validate": True, "queue_pairs": 2},
            {(1, 3): 60, (2, 4): 60},
        ),
    ],
)
def test_patterns(cluster, entry, expected):
    result = on_rail_0(cluster, nodes(4), count=60, **entry)
    assert flow_ops(result) == {(f"node{a}", f"node{b}"): ops for (a, b), ops in expected.items()}


def test_uniform_random_spreads_each_hosts_count_over_its_peers(cluster):
    counts = flow_ops(on_rail_0(cluster, nodes(4), pattern="uniform_random", count=3000, size=8))
    assert sum(counts.values()) == 12_000
    assert len(counts) == 12
    assert len(set(counts.values())) > 1
    assert all(880 < ops < 1120 for ops in counts.values())


@pytest.mark.parametrize("op", ["read", "write"])
def test_sinks_take_turns_at_bursts(cluster, op):
    burst = {"degree": 2, "ops": 3, "rest": "2ms"}
    entry = on_rail_0(
        cluster, nodes(5), pattern="incast", to="node1,node2", op=op, burst=burst, count=30, validate=True
    )
    assert set(flow_ops(entry).values()) == {30 * 2 * 3 // 3}
    assert entry["completion_us"]["samples"] == 60
    assert entry["measured_s"] > 60 * 0.002  # Were the sinks to overlap, their rests would too.
    assert 0 < entry["fairness"] <= 1


@pytest.mark.parametrize("members", [2, 3, 5, 8])
@pytest.mark.parametrize(
    ("pattern", "algorithm"), [("alltoall", "pairwise"), ("alltoall", "all_at_once"), ("broadcast", "tree")]
)
def test_collectives_deliver_the_right_bytes(cluster, pattern, algorithm, members):
    hosts = nodes(members)
    entry = on_rail_0(
        cluster, hosts, pattern=pattern, algorithm=algorithm, size=20_001, count=12, validate=True
    )
    senders = hosts if pattern == "alltoall" else hosts[:1]
    assert flow_ops(entry) == {(a, b): 12 for a, b in itertools.product(senders, hosts) if a != b}
    assert entry["completion_us"]["samples"] == 12


@pytest.mark.parametrize("members", [2, 3, 5, 8])
def test_relayed_collectives_compute_the_right_result_and_count_as_nccl_tests(cluster, members):
    entry = {"name": "e", "pattern": "allreduce", "rails": [0], "size": 2001, "count": 6, "validate": True}
    experiments = [
        {"name": f"{pattern}_{algorithm}", "traffic": [{**entry, "pattern": pattern, "algorithm": algorithm}]}
        for pattern in ("allreduce", "allgather", "reduce_scatter")
        for algorithm in ("ring", "bruck")
    ]
    results = cluster.run({"experiments": experiments}, hosts=nodes(members))
    assert results["status"] == "passed", messages(results)
    for experiment in results["experiments"]:
        [result] = experiment["traffic"]
        passes = 2 if result["parameters"]["pattern"] == "allreduce" else 1
        assert set(flow_ops(result).values()) == {6}
        assert result["bytes"] == 6 * 2001 * members * (members - 1) * passes
        algorithm_gbps = members * 2001 * 8 / result["completion_us"]["mean"] / 1e3
        assert result["algorithm_gbps"] == pytest.approx(algorithm_gbps, rel=1e-3)
        assert result["bus_gbps"] == pytest.approx(
            algorithm_gbps * passes * (members - 1) / members, rel=1e-3
        )


def test_rails_run_at_once_and_can_be_crossed(cluster):
    def rails(**entry):
        return [
            (flow["rail"], flow["to_rail"], flow["ops"])
            for flow in run_entry(cluster, count=9, **entry)["flows"]
        ]

    assert rails() == [(0, 0, 9), (1, 1, 9)]
    assert rails(rails=[0], to_rails=[1]) == [(0, 1, 9)]
    assert rails(flows=[{"from": "node1", "to": "node1", "rail": 1, "to_rail": 0}]) == [(1, 0, 9)]


def test_a_missing_rail_is_not_tested_and_fails_the_run(cluster):
    results = cluster.run({"traffic": [{"count": 5}]}, hosts=("node1", "node3"))
    assert [flow["ops"] for flow in results["experiments"][0]["traffic"][0]["flows"]] == [5, None]
    assert results["status"] == "error"
    assert "node3 has no rail 1" in messages(results)


def test_a_delay_moves_an_entrys_window(cluster):
    traffic = [{"name": "late", "rails": [0], "delay": "400ms", "duration": "200ms", "warmup": "0s"}]
    [entry] = passed(cluster.run({"traffic": traffic}, hosts=nodes(2)))["traffic"]
    assert [(second["at_s"], second["length_s"]) for second in entry["series"]] == [(0.4, 0.2)]


def test_ignored_verbs_settings_and_pinning_are_recorded(cluster):
    entry = {"rails": [0], "count": 5, "dscp": 26, "srq": True, "cpus": {"node1": [0], "node2": [4000]}}
    experiment = passed(cluster.run({"traffic": [entry]}, hosts=nodes(2)))
    assert "tcp ignored these verbs settings of 'pairs': srq, traffic_class." in experiment["notes"]
    assert any("CPU 4000" in note for note in experiment["notes"])
    assert [host["threads"][0]["cpu"] for host in experiment["hosts"]] == [0, None]
    strict = cluster.run({"traffic": [{**entry, "strict_pinning": True}]}, hosts=nodes(2))
    assert strict["status"] == "error"
    assert "CPU 4000" in messages(strict)


def test_buffers_that_cannot_fit_are_refused(cluster):
    entry = {"rails": [0], "count": 1, "size": "2GiB", "validate": True, "outstanding": 4096}
    results = cluster.run({"traffic": [entry]}, hosts=nodes(2))
    assert results["status"] == "error"
    assert "do not fit in the free memory" in messages(results)


def test_a_broadcasts_root_is_credited_with_each_block_once(cluster):
    benchmark = {"traffic": [{"pattern": "broadcast", "rails": [0], "count": 20}]}
    root, *others = passed(cluster.run(benchmark, hosts=nodes(5)))["hosts"]
    assert [host["received_gbps"] for host in others] == pytest.approx([root["sent_gbps"]] * 4)


def with_node3_stalled(cluster, stall_s, duration, *traffic):
    entries = [{"rails": [0], "size": 8, **entry} for entry in traffic]
    earlier = (cluster.results_dir / "latest").resolve()
    run = cluster.submit({"duration": duration, "warmup": "0s", "traffic": entries}, hosts=nodes(3))
    wait_for(lambda: (cluster.results_dir / "latest").resolve() != earlier, "the run to begin")

    def has_started():
        experiments = read_record(cluster.results_dir / "latest").experiments
        return any(
            (trial.started_at or math.inf) < time.time() for one in experiments for trial in one.outcomes
        )

    wait_for(has_started, "the start")
    cluster.processes["node3"].send_signal(signal.SIGSTOP)
    time.sleep(stall_s)
    cluster.processes["node3"].send_signal(signal.SIGCONT)
    return run.results()["experiments"][0]["traffic"]


def test_an_open_loop_does_not_move_a_stalled_peers_load_to_the_others(cluster):
    entry = {"pattern": "outcast", "rate": "2000/s", "outstanding": 8, "batch": 1}
    [result] = with_node3_stalled(cluster, 1, "4s", entry)
    first, second = flow_ops(result).values()
    assert abs(first - second) <= 8


def test_a_stall_over_the_windows_end_shows_in_every_pattern(cluster):
    stream, pingpong, burst, broadcast = with_node3_stalled(
        cluster, 3, "2s",
        {"from": "node1", "to": "node3"},
        {"pattern": "pingpong", "from": "node1", "to": "node3"},
        {"pattern": "incast", "to": "node1", "burst": {"ops": 1}},
        {"pattern": "broadcast"},
    )  # fmt: skip
    longest_us = [stream["latency_us"]["max"], 2 * pingpong["latency_us"]["max"]]
    longest_us += [burst["completion_us"]["max"], broadcast["completion_us"]["max"]]
    assert min(longest_us) > 2e6


def test_a_cooldown_is_sent_but_not_counted(cluster):
    times = {"duration": "1s", "warmup": "0s", "cooldown": "2s"}
    began_s = time.monotonic()
    entry = on_rail_0(cluster, size=8, rate="1000/s", **times)
    assert time.monotonic() - began_s > 3
    assert (entry["measured_s"], entry["ops"] <= 1001) == (1, True)


def test_a_search_stops_short_of_a_rate_that_cannot_be_carried(cluster):
    search = {"metric": "p50_us", "max": "1s", "low": "100/s", "high": "1000000000/s", "steps": 4}
    benchmark = {"duration": "1s", "warmup": "0s", "traffic": [{"rails": [0], "size": 8}], "search": search}
    [result] = cluster.run(benchmark, hosts=nodes(2))["searches"]
    accepted = [step["rate"] for step in result["steps"] if not step["rejected"]]
    assert 100 <= result["found"] == max(accepted) < 1e9
    assert len(accepted) < len(result["steps"]) == 4
