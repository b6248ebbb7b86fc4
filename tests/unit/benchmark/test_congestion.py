"""`probes`, `probe_share` and limits of idle, as the loader unrolls them."""

from collections import Counter

import pytest
from _rdmalab.benchmark.flow_ends import flow_ends
from _rdmalab.model.benchmark import Expectation, Limit
from _rdmalab.model.plan import Trial
from _rdmalab.planning.flows import MAX_QUEUE_PAIRS
from _rdmalab.planning.plan import make_plan
from support.benchmarks import HOSTS, load, refusal
from support.fleets import roce_fleet

TWO = "traffic: [{name: probe, pattern: pingpong}, {name: load, pattern: incast}]\n"
LIMIT = "expect: {probe.p99_us: {max: 500% of idle}}\n"


def outline(source, **changes):
    return [(one.name, one.point) for one in load(source, **changes).experiments]


def host_pairs(count, rack_of=lambda number: None):
    """The flows of each entry of the shipped benchmark's first loaded experiment, and each host's rack."""
    racks = {f"n{number}": rack_of(number) for number in range(count)}
    hosts = tuple(racks)
    alone, loaded, *_ = load("congestion", hosts=hosts, groups={"all": hosts}, racks=racks).experiments
    assert alone.traffic == loaded.traffic[:1]
    pairs = [
        [(one.from_.host, one.to.host) for one in flow_ends(entry, hosts, 1)] for entry in loaded.traffic
    ]
    return pairs, racks


def hosts_in(pairs):
    return {host for pair in pairs for host in pair}


@pytest.mark.parametrize("count", [5, 6, 7, 8, 9, 16, 41, 43, 100, 1024])
def test_every_host_probes_or_loads_and_none_does_both(count):
    (probe, incast, all_to_all), racks = host_pairs(count)
    probing, loading = hosts_in(probe), hosts_in(incast + all_to_all)
    assert (probing | loading, probing & loading) == (set(racks), set())
    assert abs(len(probing) - count / 5) <= 1
    assert all(2 <= sources <= 15 for sources in Counter(sink for _, sink in incast).values())
    assert {(to, from_) for from_, to in all_to_all} == set(all_to_all)
    assert 8 * len(probe + incast + all_to_all) < MAX_QUEUE_PAIRS / 5


@pytest.mark.parametrize("rack_of", [lambda n: f"r{n // 32}", lambda n: f"r{n % 20}"], ids=["runs", "dealt"])
def test_every_rack_has_probes_and_both_loads_and_the_flows_leave_it(rack_of):
    entries, racks = host_pairs(640, rack_of)
    for pairs in entries:
        assert {racks[host] for host in hosts_in(pairs)} == set(racks.values())
        assert all(racks[from_] != racks[to] for from_, to in pairs)
    sinks = {sink for _, sink in entries[1]}
    assert len({racks[sink] for sink in sinks}) == len(sinks) == 16


def test_planning_keeps_flows_within_their_groups():
    source = "probes: probe\nprobe_share: 20%\nload_group: 4\ntraffic: [{name: probe}, {pattern: incast, op: read}]"
    loaded = load(source).experiments[1]
    plan, _ = make_plan(Trial(loaded.traffic, HOSTS, "verbs"), roce_fleet(HOSTS))
    pairs = {(flow.from_.host[-1], flow.to.host[-1]) for flow in plan.flows if not flow.untested}
    assert pairs == {("1", "5"), ("4", "2"), ("7", "2"), ("8", "6"), ("3", "6")}


def test_a_small_fleet_is_refused_by_name():
    message = refusal("congestion", hosts=HOSTS[:4])
    assert "needs at least 5 hosts" in message
    assert "has only node01, node02, node03 and node04" in message
    assert "\n" not in message


def test_each_traffic_class_has_its_own_idle_run_and_the_load_keeps_its_class():
    experiments = load("congestion", overrides="sweep.probe.dscp=0,46", defaults="dscp=26").experiments
    classes = [[entry.traffic_class >> 2 for entry in one.traffic] for one in experiments]
    assert classes == [[0], [0, 26, 26], [46], [46, 26, 26]] * 2


def test_a_limit_can_be_set_for_one_experiment():
    experiments = load("congestion", overrides="bandwidth.expect.probe.gbps.min=50% of idle").experiments
    assert [one.expect for one in experiments] == [
        (),
        (),
        (),
        (Expectation("probe", "gbps", Limit(50, "idle")),),
    ]


def test_a_collective_can_probe():
    source = (
        "probes: probe\nprobe_share: 50%\ntraffic: [{name: probe, pattern: allreduce}, {pattern: alltoall}]"
    )
    probe, other = load(source).experiments[1].traffic
    assert (probe.from_, other.from_) == (HOSTS[::2], HOSTS[1::2])


def test_a_sweep_of_the_load_shares_one_idle_run():
    assert outline(TWO + LIMIT + "sweep: {load.size: [64, 128]}") == [
        ("benchmark (probe alone)", {}),
        ("benchmark", {"load.size": 64}),
        ("benchmark", {"load.size": 128}),
    ]


def test_each_repeat_has_an_idle_run_with_its_own_routes():
    first, second, third, fourth = (one.seed for one in load(TWO + LIMIT + "repeats: 2").experiments)
    assert first == second != third == fourth


def test_an_idle_run_that_the_benchmark_has_is_used_and_keeps_only_its_other_limits():
    limits = "expect.probe.p99_us={min: 1, max: 500% of idle}"
    idle, loaded = load("probe_under_load", overrides=limits).experiments
    assert idle.expect == (Expectation("probe", "p99_us", Limit(1)),)
    assert loaded.expect == (Expectation("probe", "p99_us", Limit(1), Limit(500, "idle")),)


def test_idle_runs_come_before_experiments_that_overlap_and_overlap_with_none():
    source = "for_each: rack\noverlap: true\ntraffic: [{name: probe}]\n" + LIMIT
    assert [(one.point["rack"], one.overlap) for one in load(source).experiments] == [
        ("a", False), ("b", False), ("a", True), ("b", True),
    ]  # fmt: skip


def test_a_load_that_ends_early_is_a_warning():
    (warning,) = load(TWO + LIMIT, overrides="load.duration=1s").warnings
    assert "with no load beside it" in warning


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("traffic: [{name: probe}]\n" + LIMIT, "nothing runs beside it"),
        ("traffic: [{name: probe, pattern: scan}]\n" + LIMIT, "it is a scan"),
        ("traffic: [{name: probe}, {delay: 10s}]\n" + LIMIT, "no other entry runs while"),
        (TWO + LIMIT + "hosts: {count: 3}", "could get different hosts"),
        (TWO + "probes: load\nsearch: {entry: load, low: 1Gb/s, high: 2Gb/s, max: 5}", "varies its rate"),
        (TWO + "expect: {counters.np_cnp_sent: {max: 200% of idle}}", "limit of a counter is a number"),
        (TWO + "probes: prob", "did you mean 'probe'"),
        (TWO + "probe_share: 20%", "needs `probes`"),
        (TWO + "probes: probe\nprobe_share: 100%", "out of range"),
        (TWO + "probes: probe\nload_group: 8", "no effect without `probe_share`"),
        ("traffic: [{name: a, to: node01}, {}]\nprobes: a\nprobe_share: 20%", "'a' names its own"),
        (
            "experiments:\n- traffic: [{name: probe, pattern: pingpong}]\n  "
            + LIMIT
            + "- probes: probe\n  "
            + TWO,
            "nothing runs beside it",
        ),
    ],
)
def test_what_cannot_be_compared_with_idle_is_refused(source, message):
    assert message in refusal(source)
