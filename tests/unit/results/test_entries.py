import dataclasses

import pytest
from _rdmalab.model.benchmark import Burst, Op, Rate
from _rdmalab.model.measurement import WorkerCount
from _rdmalab.results import entries
from _rdmalab.verdicts.assemble import assemble
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support.records import READ, WRITE, entry, flow, histogram_of, host, op_count, outcome, record
from support.sample_runs import scan_of, scan_turn


def result(*arguments, **options):
    return assemble(record(outcome(*arguments, **options))).experiments[0].traffic[0]


def test_an_entry_is_the_sum_of_its_flows():
    load = result([flow("a", "c", 10), flow("a", "c", 20, rail=1), flow("b", "c", 30)])
    assert (load.gbps, load.ops_per_s, load.ops, load.bytes) == (60, 6e6, 12e6, 15e9)
    assert [(one.host, one.gbps) for one in load.hosts] == [("a", 30), ("b", 30)]
    assert [(one.host, one.rail, one.gbps) for one in load.endpoints] == [
        ("a", 0, 10),
        ("a", 1, 20),
        ("b", 0, 30),
    ]
    assert load.flows[0].queue_pairs[0].ops == 2e6
    assert load.flows[0].path.mtu == 4096


def test_percentiles_come_from_merged_samples():
    latency = result([flow("a", "c", 1, [10] * 98), flow("b", "c", 1, [1000] * 2)]).latency_us
    assert (latency.samples, latency.min, latency.max, latency.mean) == (100, 10, 1000, approx(29.8))
    assert (latency.p95, latency.p99) == approx((10, 1000), rel=0.004)
    assert latency.histogram.samples == 100


def test_parameters_are_the_values_used():
    trial = outcome([flow("a", "b", 1)])
    planned = dataclasses.replace(trial.plan, traffic=(entry(batch=16),))
    parameters = (
        assemble(record(dataclasses.replace(trial, plan=planned))).experiments[0].traffic[0].parameters
    )
    assert (parameters["batch"], parameters["seed"]) == (16, 1)


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, "completion"),
        ({"pattern": "pingpong"}, "half_round_trip"),
        ({"rate": Rate(1, "gbps")}, "scheduled"),
        ({"pattern": "pingpong", "rate": Rate(1, "gbps")}, "scheduled"),
    ],
)
def test_latency_says_what_was_timed(settings, kind):
    assert result([flow("a", "b", 1)], [entry(**settings)]).latency_us.kind == kind


def test_an_open_loop_has_offered_load_and_time_from_the_post():
    by_op = (dataclasses.replace(op_count(1, [50]), post_latency=histogram_of([2000])),)
    load = result(
        [flow("a", "b", 1, count={"by_op": by_op}, offered_gbps=2, offered_ops_per_s=200_000)],
        [entry(rate=Rate(2, "gbps"))],
        measured={"a": {"workers": (WorkerCount("load", 0, True, unsent_ops=7),)}},
    )
    assert (load.offered_gbps, load.gbps, load.unsent_ops) == (2, 1, 7)
    assert (load.latency_us.p50, load.post_latency_us.p50) == (50, 2)


def test_a_mix_is_reported_by_operation():
    mixed = flow("a", "b", 4, count={"by_op": (op_count(3, [5]), op_count(1, [9], op=1))})
    load = result([mixed], [entry(ops=(WRITE, READ))])
    assert [(op.op, op.gbps, op.latency_us.p50) for op in load.by_op] == [("write", 3, 5), ("read", 1, 9)]
    assert load.flows[0].by_op == load.by_op


def test_a_part_second_is_scaled_and_is_never_the_worst():
    seconds = ((1, 10**9), (1, 5 * 10**8), (1, 10**8))
    load = result(
        [flow("a", "b", 1, count={"seconds": seconds, "measured_s": 2.5})], [entry(delay_s=2, warmup_s=1)]
    )
    assert [(one.at_s, one.length_s, one.gbps) for one in load.series] == [
        (3, 1, 8),
        (4, 1, 4),
        (5, 0.5, 1.6),
    ]
    assert load.worst_second_gbps == 4


def test_a_flow_that_has_met_its_count_has_no_bad_second():
    early = flow("a", "c", 1, count={"seconds": ((1, 10**9), (1, 10), (0, 0), (0, 0)), "measured_s": 4})
    assert result([early, flow("b", "c", 1, seconds=4)], [entry(count=9)]).flows[0].worst_second_gbps == 8


def test_loss_is_what_was_sent_and_did_not_arrive():
    results = assemble(
        record(outcome([flow("a", "b", 1, count={"sent": 200, "arrived": 196})], [entry(connection="ud")]))
    )
    load = results.experiments[0].traffic[0]
    assert (results.status, load.lost, load.loss_percent) == ("passed", 4, 2)
    assert "local send" in results.experiments[0].notes[0]
    assert [finding.kind for finding in results.findings] == ["loss"]


def test_fairness_of_a_steady_incast_is_over_throughput():
    assert result([flow("a", "c", 30), flow("b", "c", 10)], [entry(pattern="incast")]).fairness == approx(0.8)


@pytest.mark.parametrize("settings", [{"burst": Burst()}, {"count": 5}])
def test_fairness_of_equal_amounts_is_over_waiting(settings):
    flows = [flow("a", "c", 10, [10]), flow("b", "c", 10, [30])]
    assert result(flows, [entry(pattern="incast", **settings)]).fairness == approx(0.8)


@given(st.lists(st.floats(0.001, 1000), min_size=1))
def test_fairness_lies_between_one_share_and_one(shares):
    assert 1 / len(shares) - 1e-9 <= entries.jain_index(shares) <= 1 + 1e-9


@pytest.mark.parametrize(("pattern", "algorithm", "bus"), [("alltoall", 32, 24), ("broadcast", 8, 8)])
def test_collective_bandwidth_follows_nccl_tests(pattern, algorithm, bus):
    root = {"workers": (WorkerCount("load", 0, True, completion=histogram_of([500, 1500])),)}
    flows = [flow("a", other, 1) for other in "bcd"]
    load = result(flows, [entry(ops=(Op("write", 1000, 1000),), pattern=pattern)], measured={"a": root})
    assert (load.completion_us.mean, load.algorithm_gbps, load.bus_gbps) == (1, algorithm, bus)


def test_a_scan_averages_its_turns_and_keeps_retests_apart():
    turns = [
        scan_turn("a", "b", [380, 382]),
        scan_turn("a", "c", [384, 378]),
        scan_turn("b", "a", [379, 380]),
    ]
    experiment = assemble(
        record(
            scan_of([*turns, scan_turn("a", "b", [381, 381], purpose="recheck")]),
            fleet=[host(name, 2) for name in "abc"],
        )
    ).experiments[0]
    (scan,) = experiment.traffic
    assert (scan.name, scan.parameters["pattern"], scan.gbps) == ("scan", "scan", approx(761))
    assert [one.gbps for one in scan.flows] == [380, 382, 384, 378, 379, 380]
    assert [one.gbps for one in scan.rechecks] == [381]
    assert {one.latency_us.p50 for one in (scan, *scan.flows, *experiment.hosts[:2])} == {3}
    assert [(one.sent_gbps, one.received_gbps) for one in experiment.hosts] == [
        (762, 759),
        (759, 762),
        (0, 762),
    ]


def test_only_the_totals_of_a_large_entry_keep_histograms(monkeypatch):
    monkeypatch.setattr(entries, "DETAILED_FLOWS", 1)
    load = result([flow("a", "c", 1), flow("b", "c", 1)])
    assert (load.flows[0].latency_us.p50, load.flows[0].latency_us.histogram) == (10, None)
    assert load.latency_us.histogram.samples == 2
    assert load.hosts[0].latency_us.histogram.samples == 1
