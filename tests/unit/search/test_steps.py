import contextlib
import dataclasses

import pytest
from _rdmalab.model.benchmark import Expectation, Experiment, Limit, Placement, Rate, Search
from _rdmalab.model.measurement import WorkerCount
from _rdmalab.model.record import ExperimentRecord, Failure
from _rdmalab.report.table import render_table
from _rdmalab.search.steps import search_steps
from _rdmalab.verdicts.assemble import assemble
from hypothesis import given
from hypothesis import strategies as st
from support.records import entry, flow, outcome, record

SEARCH = Search("load", Rate(1, "gbps"), Rate(400, "gbps"), "load", "p99_us", 20, steps=10)
EXPERIMENT = Experiment("find", (entry(),), Placement(("a", "b")), search=SEARCH)


def searched(knee=1000, capacity=1000, unsent_from=1000, breaks_at=None, **settings):
    """Against a link whose latency leaps past `knee`, and which carries at most `capacity`."""
    asked = dataclasses.replace(EXPERIMENT, **settings)
    steps, outcomes = search_steps(asked, ("a", "b"), "verbs"), []
    with contextlib.suppress(StopIteration):
        (trial,) = next(steps)
        while True:
            gbps = trial.traffic[0].rate.value
            load = flow(
                "a",
                "b",
                min(gbps, capacity),
                [5 if gbps <= knee else 50],
                offered_gbps=gbps,
                offered_ops_per_s=gbps * 1e5,
            )
            worker = WorkerCount("load", 0, True, unsent_ops=10**7 * (gbps > unsent_from))
            failure = Failure("traffic", "lost", "b") if gbps == breaks_at else None
            outcomes.append(
                outcome(
                    [load],
                    trial.traffic,
                    purpose=trial.purpose,
                    failure=failure,
                    measured={"a": {"workers": (worker,)}},
                )
            )
            (trial,) = steps.send(outcomes[-1:])
    return asked, ExperimentRecord(0, tuple(outcomes), ended=True)


@given(st.floats(1, 399))
def test_the_rate_found_is_just_under_the_knee(knee):
    results = assemble(record(searched(knee)))
    assert 0.95 * knee <= results.searches[0].found <= knee
    assert (results.status, results.findings) == ("passed", ())
    assert (
        len({one.point["load.rate"] for one in results.experiments})
        == len(results.experiments)
        <= SEARCH.steps
    )


@pytest.mark.parametrize("link", [{"capacity": 100}, {"unsent_from": 100}])
def test_a_rate_that_was_not_achieved_does_not_pass(link):
    assert 97 <= assemble(record(searched(**link))).searches[0].found <= 102.1


def test_a_top_rate_that_passes_ends_the_search():
    results = assemble(record(searched()))
    assert [one.point for one in results.experiments] == [{"load.rate": 1}, {"load.rate": 400}]
    assert "is 400Gb/s, the top of the range" in " ".join(render_table(results).split())


def test_a_search_that_finds_nothing_says_so():
    results = assemble(record(searched(knee=0.5)))
    assert (results.status, results.searches[0].found, len(results.experiments)) == ("passed", None, 1)
    assert "no rate" in results.findings[0].message


def test_a_broken_trial_stops_the_search():
    results = assemble(record(searched(breaks_at=400)))
    assert (results.status, results.searches[0].complete, len(results.experiments)) == ("error", False, 2)


@pytest.mark.parametrize(("knee", "status"), [(200, "passed"), (50, "failed"), (0.5, "failed")])
def test_expectations_hold_for_the_rate_found(knee, status):
    expect = (Expectation("load", "gbps", min=Limit(100)),)
    assert assemble(record(searched(knee, expect=expect))).status == status


def test_the_rate_found_is_what_is_compared_with_a_baseline():
    baseline = assemble(record(*(searched(knee) for knee in (200, 202, 204))))
    results = assemble(record(*(searched(knee) for knee in (100, 101, 102))), baseline)
    assert [(one.metric, one.verdict) for one in results.comparison.changes] == [("found_gbps", "regression")]
    assert results.status == "failed"
