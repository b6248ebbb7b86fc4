"""Burn-ins in several legs, as the leader plans them, with made-up counts of 1 Gb/s for each flow."""

from dataclasses import replace

import pytest
from _rdmalab.benchmark.flow_ends import flow_ends
from _rdmalab.model.benchmark import Experiment, Placement
from _rdmalab.model.measurement import PortCounters
from _rdmalab.model.plan import Trial
from _rdmalab.model.record import ExperimentRecord, Failure
from _rdmalab.model.sightings import Break, Sightings
from _rdmalab.planning.legs import Attendance, leg_steps
from _rdmalab.verdicts.assemble import assemble
from hypothesis import given
from hypothesis import strategies as st
from support.records import STARTED_AT, entry, flow, outcome, record

HOSTS = tuple("abcde")
LOAD = entry(pattern="ring", bidirectional=True, on_error="reconnect", duration_s=100, warmup_s=1)
WHOLE = Trial((LOAD,), HOSTS, "verbs")
INTERRUPTED = Failure("traffic", "cancelled", cancelled=True)


def lost(host):
    return Failure("traffic", "no heartbeat for 10 s", host)


def ran(trial, began_s, seconds=None, failure=None, breaks=(), **measured):
    """`breaks` has the two hosts, the start and the length of each."""
    pairs = [(ends.from_.host, ends.to.host) for ends in flow_ends(trial.traffic[0], trial.hosts, 1)]
    broken = {
        (a, b): Break(pairs.index((a, b)), start_s, "it broke", length_s)
        for a, b, start_s, length_s in breaks
    }
    seconds = seconds or trial.traffic[0].duration_s
    flows = [
        flow(*pair, 1, seconds=seconds, count={"errors": {"timeout": 1}} if pair in broken else None)
        for pair in pairs
    ]
    for host in trial.hosts:
        own = tuple(one for (poster, _), one in broken.items() if poster == host)
        measured[host] = {**measured.get(host, {}), "sightings": Sightings(own)}
    made = outcome(flows, trial.traffic, failure=failure, measured=measured)
    return replace(made, trial=trial, started_at=STARTED_AT + began_s)


def after_loss(first, last_heard_s):
    """The trial that follows `first`."""
    steps = leg_steps(WHOLE, Attendance({first.failure.host: STARTED_AT + last_heard_s}), None)
    next(steps)
    return steps.send([first])[0]


def resumed(last):
    return next(leg_steps(WHOLE, Attendance(), last))[0]


def results_of(*legs, absent=()):
    asked = Experiment("burn_in", (LOAD,), Placement(HOSTS))
    return assemble(record((asked, ExperimentRecord(0, legs, ended=True)), absent=tuple(absent)))


def verdicts(results):
    return {one.host: one.verdict for one in results.verdicts if one.verdict != "good"}


def errors(results):
    return [(one.symptom, one.hosts) for one in results.findings if one.severity == "error"]


def test_the_ring_closes_round_a_lost_host_and_the_others_are_judged_on_the_whole_time():
    timeouts = {"counters": (PortCounters(0, {"local_ack_timeout_err": 0}, {"local_ack_timeout_err": 500}),)}
    first = ran(
        WHOLE, 0, 50, lost("c"), [("b", "c", 41.6, None), ("d", "c", 41.6, None)], b=timeouts, d=timeouts
    )
    second = after_loss(first, 41.5)
    assert (second.hosts, second.traffic[0].duration_s) == (tuple("abde"), 60)

    results = results_of(first, ran(second, 70), absent=[lost("c")])
    (experiment,) = results.experiments
    assert (errors(results), verdicts(results)) == ([("lost", ("c",))], {"c": "not_tested"})
    assert (experiment.measured_s, experiment.outages) == (100, ())
    assert {host.name: host.sent_gbps for host in experiment.hosts} == pytest.approx(
        {**dict.fromkeys("abde", 2), "c": 0.8}
    )
    (closing,) = (one for one in experiment.traffic[0].flows if (one.from_, one.to) == ("b", "d"))
    assert (closing.status, [one.gbps for one in closing.series]) == ("passed", [0] * 40 + [1] * 60)


def test_an_outage_elsewhere_counts_even_in_the_seconds_that_are_run_again():
    out = [(*pair, 45, 2) for pair in ("ae", "ab", "ea", "ba")]
    first = ran(WHOLE, 0, 50, lost("c"), out)
    results = results_of(first, ran(after_loss(first, 41.5), 70), absent=[lost("c")])
    assert verdicts(results) == {"a": "bad", "c": "not_tested"}


def test_an_outage_long_before_a_host_was_lost_is_still_its_ports():
    first = ran(WHOLE, 0, 50, lost("c"), [(*pair, 10, None) for pair in ("bc", "cb", "cd", "dc")])
    results = results_of(first, ran(after_loss(first, 41.5), 70), absent=[lost("c")])
    assert verdicts(results) == {"c": "bad"}


@pytest.mark.parametrize(
    ("later", "lengths_s"), [([], [11]), ([("a", "b", 0, 6)], [17]), ([("a", "b", 21, 6)], [11, 6])]
)
def test_an_outage_that_is_open_when_a_leg_ends_goes_on_or_ends_there(later, lengths_s):
    first = ran(WHOLE, 0, 40, INTERRUPTED, [("a", "b", 30, None)])
    outages = results_of(first, ran(resumed(first), 5000, breaks=later)).experiments[0].outages
    assert [(one.length_s, one.recovered) for one in outages] == [(length_s, True) for length_s in lengths_s]
    assert [one.time - STARTED_AT for one in outages] == [30, 5021][: len(lengths_s)]


@given(st.lists(st.integers(1, 120), min_size=1, max_size=3))
def test_however_often_it_is_resumed_it_passes_on_exactly_its_duration(lengths_s):
    legs, trial = [], WHOLE
    for place, length_s in enumerate(lengths_s):
        legs.append(ran(trial, 1000 * place, min(length_s, trial.traffic[0].duration_s), INTERRUPTED))
        trial = resumed(legs[-1])
    results = results_of(*legs, ran(trial, 9000))
    assert (results.status, verdicts(results)) == ("passed", {})
    for one in results.experiments[0].traffic[0].flows:
        assert (one.measured_s, one.gbps, [second.gbps for second in one.series]) == (100, 1, [1] * 100)


def test_a_host_that_is_back_when_the_run_is_resumed_keeps_its_gap_on_record():
    first = ran(WHOLE, 0, 50, lost("c"))
    second = ran(after_loss(first, 41.5), 70, 20, INTERRUPTED)
    third = resumed(second)
    assert (third.hosts, third.traffic[0].duration_s) == (HOSTS, 40)
    results = results_of(first, second, ran(third, 5000))
    assert (errors(results), verdicts(results)) == ([("lost", ("c",))], {"c": "not_tested"})


def test_a_host_that_cannot_be_set_up_again_is_left_out_too():
    steps = leg_steps(WHOLE, Attendance({"c": STARTED_AT + 41.5}), None)
    next(steps)
    first = ran(WHOLE, 0, 50, lost("c"))
    (trial,) = steps.send([first])
    second = replace(
        ran(trial, 0), started_at=None, measurements={}, failure=Failure("exchange", "no GID", "a")
    )
    (third,) = steps.send([second])
    assert (third.hosts, third.traffic[0].duration_s) == (tuple("bde"), 60)
    results = results_of(first, second, ran(third, 90), absent=[lost("c")])
    assert verdicts(results) == {"a": "not_tested", "c": "not_tested"}


def test_a_lost_partner_does_not_count_against_a_port_that_is_one_end_of_a_bad_path():
    first = ran(WHOLE, 0, 50, lost("c"), [("a", "b", 10, 5)])
    (experiment,) = results_of(first, ran(after_loss(first, 41.5), 70), absent=[lost("c")]).experiments
    assert {host.name: host.status for host in experiment.hosts if host.status == "error"} == {"c": "error"}
