import dataclasses
import random

import pytest
from _rdmalab.model.benchmark import Op
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.verdicts.comparison import compare
from _rdmalab.verdicts.intervals import change_interval, student_t
from support.records import entry, experiment, flow, host, outcome, record


def run(draw, repeats=3, factors=(1, 1), latency_us=10, noise=0.005, points=1, fleet=None, **trial):
    def repeat():
        return [
            flow(
                f"n{index}",
                "sink",
                100 * factor * draw.lognormvariate(0, noise),
                [latency_us * draw.lognormvariate(0, noise)],
            )
            for index, factor in enumerate(factors)
        ]

    experiments = [
        experiment(outcome(repeat(), **trial), point={"x": point}, repeat=index)
        for point in range(points)
        for index in range(repeats)
    ]
    return record(*experiments, fleet=fleet)


def against(old=None, **new):
    draw = random.Random(5)
    baseline = assemble(run(draw, **(old or {})))
    return assemble(run(draw, **new), baseline)


def verdicts(results):
    return {
        (one.metric, one.host): one.verdict
        for one in results.comparison.changes
        if one.verdict != "unchanged"
    }


@pytest.mark.parametrize(
    ("alpha", "freedom", "t"),
    [
        (0.05, 1, 12.706),
        (0.05, 2, 4.303),
        (0.05, 5, 2.571),
        (0.01, 4, 4.604),
        (0.001, 9, 4.781),
        (0.05, 120, 1.980),
    ],
)
def test_t_matches_the_tables(alpha, freedom, t):
    assert student_t(alpha, freedom) == pytest.approx(t, abs=0.001)


@pytest.mark.parametrize("sizes", [(3, 3), (1, 4), (2, 8)])
def test_an_interval_covers_the_true_change(sizes):
    draw = random.Random(1)

    def covers():
        old, new = (
            [mean * draw.lognormvariate(0, 0.1) for _ in range(size)] for mean, size in zip((100, 80), sizes)
        )
        low, high = change_interval(old, new, 0.05)
        return low <= -20 <= high

    assert 0.935 < sum(covers() for _ in range(2000)) / 2000 < 0.99


@pytest.mark.parametrize("shape", [{"factors": (1,)}, {"factors": (1,) * 8, "points": 3}, {"repeats": 2}])
def test_like_against_like_rarely_regresses_however_many_metrics(shape):
    draw = random.Random(7)
    runs = [assemble(run(draw, noise=0.15, **shape)) for _ in range(101)]
    pairs = [*zip(runs, runs[1:]), *zip(runs[2:], runs)]
    alarms = sum(
        any(one.verdict == "regression" for one in compare(old, new, 0).changes) for old, new in pairs
    )
    assert alarms / len(pairs) < 0.05


def test_a_drop_beyond_the_noise_fails_the_run():
    results = against(factors=(0.9, 0.9))
    total = results.comparison.changes[0]
    assert (results.status, {one.status for one in results.experiments}) == ("failed", {"failed"})
    assert -13 < total.low_percent < total.percent < total.high_percent < -7
    assert [finding.kind for finding in results.findings] == ["regression"]


def test_one_slow_port_shows_though_the_total_hides_it():
    results = against({"factors": (1,) * 10}, factors=(0.8, *(1,) * 9))
    assert verdicts(results) == {("gbps", "n0"): "regression"}
    assert results.findings[0].hosts == ("n0",)


def test_lower_latency_is_better_and_higher_is_worse():
    assert set(verdicts(against(latency_us=8)).values()) == {"improvement"}
    assert set(verdicts(against(latency_us=12)).values()) == {"regression"}


def test_a_sure_change_within_the_tolerance_passes():
    results = against({"noise": 0}, noise=0, factors=(0.96, 0.96))
    assert (results.status, results.findings) == ("passed", ())


def test_without_repeats_a_drop_is_unclear_and_says_why():
    results = against({"repeats": 1}, repeats=1, factors=(0.7, 0.7))
    assert (results.status, set(verdicts(results).values())) == ("passed", {"unclear"})
    assert results.comparison.changes[0].low_percent is None
    assert "repeats" in results.findings[0].message


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ({"transport": "tcp"}, "transport was verbs and is tcp"),
        ({"traffic": [entry(ops=(Op("write", 64, 64),))]}, "was write of 1250 B and is write of 64 B"),
        ({"traffic": [entry(queue_pairs=8)]}, "queue_pairs of load was 1 and is 8"),
        ({"factors": (1, 1, 1)}, "number of flows"),
        ({"points": 2}, "no such experiment"),
    ],
)
def test_unlike_experiments_are_refused(new, said):
    results = against(**new)
    assert results.status == "error"
    assert said in results.findings[0].message


def test_what_differs_in_the_fleet_and_the_tuning_is_shown():
    fleet = [
        dataclasses.replace(host(name, firmware="28.41", driver="x", mtu=1024), kernel="6.9")
        for name in ("n0", "n1", "sink")
    ]
    differences = against(fleet=fleet, traffic=[entry(batch=4)]).comparison.differences
    assert {one.what: (one.baseline, one.value, len(one.where)) for one in differences} == {
        "kernel": ("6.8", "6.9", 3),
        "firmware": ("28.40", "28.41", 3),
        "driver": ("mlx5_core", "x", 3),
        "MTU": ("4096", "1024", 3),
        "batch": ("none", "4", 1),
    }


@pytest.mark.parametrize("change", [{"factors": (0.05, 0.05)}, {"latency_us": 50}])
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_gross_change_is_a_regression_however_few_the_repeats(change, repeats):
    results = against({"repeats": 1}, repeats=repeats, noise=0.1, **change)
    assert (results.status, results.findings[0].kind) == ("failed", "regression")


def with_outstanding(asked, used, gbps):
    trial = outcome([flow("a", "b", gbps)], [entry(outstanding=used)])
    wanted, ran = experiment(trial)
    return record((dataclasses.replace(wanted, traffic=(entry(outstanding=asked),)), ran))


def test_a_degraded_link_that_changes_the_derived_outstanding_is_reported_and_not_refused():
    results = assemble(with_outstanding(None, 32, 100), assemble(with_outstanding(None, 128, 380)))
    assert (results.status, results.comparison.refused) == ("failed", ())
    assert [one.what for one in results.comparison.differences] == ["outstanding"]


def test_another_outstanding_that_was_asked_for_is_refused():
    results = assemble(with_outstanding(32, 32, 380), assemble(with_outstanding(None, 128, 380)))
    assert results.comparison.refused == ("test: outstanding of load was none and is 32",)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"status": "failed"}, "did not pass"), ({"followers": ("n0", "n1", "x")}, "sink and x")],
)
def test_a_doubtful_baseline_is_a_warning(change, said):
    baseline = dataclasses.replace(assemble(run(random.Random(1))), **change)
    results = assemble(run(random.Random(1)), baseline)
    (warning,) = results.findings
    assert results.status == "passed"
    assert said in warning.message
