from itertools import permutations

import pytest
from _rdmalab.blame.survey import Survey
from _rdmalab.errors import RdmalabError
from _rdmalab.forecast.scans import scan_size
from _rdmalab.model.benchmark import Op
from _rdmalab.model.findings import Finding
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.plan import LATENCY_SUFFIX
from _rdmalab.model.record import Failure, Outcome
from _rdmalab.scan.steps import scan_steps
from simulator import faults
from simulator.design import CROWDED, QUIET, Design
from simulator.scanning import experiment_for, scan
from simulator.scoring import judge
from simulator.site import Site

BRIEF = {"duration_s": 0.5}  # Too short to be watched for stalls.


def site_of(seed=1, **design):
    return Site(Design(**{"rails": 1, "noise": QUIET, **design}), seed)


def pairs(outcomes, purpose="scan"):
    trials = (one.trial for one in outcomes if one.trial.purpose == purpose and not one.trial.load)
    flows = [trial.traffic[1].flows[0] for trial in trials]
    return [(flow.from_, flow.to) for flow in flows]


def test_a_trial_is_latency_then_bandwidth_for_one_pair():
    site = site_of(hosts=4, rails=2)
    experiment = experiment_for(site, traffic_class=106, rails=(1,), connection="uc", delay_s=1)
    trial = next(scan_steps(experiment, site.names, site.fleet(), "verbs", None))[0]
    latency, bandwidth = trial.traffic
    assert (trial.purpose, trial.alone, len(trial.hosts)) == ("scan", False, 2)
    assert (latency.name, latency.connection) == ("scan" + LATENCY_SUFFIX, "rc")
    assert (latency.ops, latency.outstanding, latency.queue_pairs) == ((Op("read", 8, 8),), 1, 1)
    assert (bandwidth.queue_pairs, bandwidth.name) == (4, "scan")
    assert bandwidth.delay_s > latency.delay_s + latency.warmup_s + latency.duration_s > 1
    for entry in trial.traffic:
        assert (entry.pattern, entry.on_error, entry.traffic_class) == ("explicit", "continue", 106)
        assert [flow.rail for flow in entry.flows] == [1]


@pytest.mark.parametrize("hosts", [2, 5, 6])
def test_a_healthy_fleet_is_tested_once_each_way_and_not_rechecked(hosts):
    site = site_of(hosts=hosts)
    outcomes = scan(site, "full", **BRIEF).outcomes
    assert sorted(pairs(outcomes)) == sorted(permutations(site.names, 2))
    assert pairs(outcomes, "recheck") == []
    assert {host for one in outcomes if one.trial.load == "duplex" for host in one.trial.hosts} == set(
        site.names
    )


@pytest.mark.parametrize("sharing", ["card", "cable"])
def test_ports_that_would_fill_what_they_share_take_turns(sharing):
    outcomes = scan(site_of(hosts=4, rails=4, sharing=sharing), "full", **BRIEF).outcomes
    assert {frozenset(flow.from_.rail for flow in one.plan.flows) for one in outcomes} == {
        frozenset({0, 2}),
        frozenset({1, 3}),
    }


@pytest.mark.parametrize(("scope", "count"), [("all", 56), ("within_rack", 2 + 6 + 12), ("across_racks", 38)])
def test_an_absent_host_costs_only_its_own_pairs(scope, count):
    site = site_of(hosts=8, racks=True)
    fleet = {name: host for name, host in site.fleet().items() if name != "node0001"}
    steps = scan_steps(experiment_for(site, "full", scope=scope), site.names, fleet, "verbs", None)
    outcomes, answers = [], None
    with pytest.raises(StopIteration):
        while True:
            answers = [Outcome(trial, failure=Failure("plan", "not run")) for trial in steps.send(answers)]
            outcomes += answers
    assert len(pairs(outcomes)) == count
    assert any("node0001" in one.trial.hosts for one in outcomes)


@pytest.mark.parametrize(("hosts", "scope"), [(1, "all"), (4, "across_racks")])
def test_a_scan_with_no_pairs_is_refused(hosts, scope):
    site = site_of(hosts=4, racks=True)
    with pytest.raises(RdmalabError, match="no pair of hosts"):
        next(scan_steps(experiment_for(site, scope=scope), site.names[:hosts], site.fleet(), "verbs", None))


def test_suspects_are_rechecked_alone_with_good_partners():
    site = site_of(hosts=8)
    faults.slow_port(site, Endpoint("node0002", 0), 0.3, "receive")
    faults.slow_port(site, Endpoint("node0000", 0), 0.3, "send")
    outcomes = scan(site, "full", **BRIEF).outcomes
    rechecked = pairs(outcomes, "recheck")
    assert all(one.trial.alone for one in outcomes if one.trial.purpose == "recheck" and not one.trial.load)
    assert len({sender for sender, receiver in rechecked if receiver == "node0002"}) == 3
    assert len({receiver for sender, receiver in rechecked if sender == "node0000"}) == 3
    assert ("node0000", "node0002") not in rechecked


def test_rechecks_are_bounded_and_what_they_leave_does_not_pass():
    site = site_of(hosts=24)
    for a in range(24):
        for step in (1, 5):
            faults.slow_path(site, site.endpoints[a], site.endpoints[(a + step) % 24], 0.3, both_ways=True)
    result = scan(site, "full", **BRIEF)
    rounds = 2 * 23
    assert rounds < result.steps <= rounds + 128 + 2 * 24 + 6 * rounds
    assert {error.kind for error in result.errors} == {"path"}


@pytest.mark.parametrize(
    "plant",
    [
        lambda site: faults.slow_port(site, Endpoint("node0005", 1), 0.3),
        lambda site: faults.slow_path(site, Endpoint("node0005", 1), Endpoint("node0020", 1), 0.3),
    ],
    ids=["port", "path"],
)
def test_a_later_run_retests_only_what_was_flagged(plant):
    first, still_bad, mended = (site_of(seed, hosts=24, rails=2) for seed in range(3))
    plant(first)
    findings, fault = scan(first, "full").findings, plant(still_bad)
    again = scan(still_bad, "full", findings)
    assert len(pairs(again.outcomes)) < 24 * 23 / 5
    assert judge([fault], again.findings).is_right
    assert scan(mended, "full", findings).findings == ()


def test_a_retest_without_link_rates_still_has_something_to_compare_with():
    site = site_of(hosts=4, soft=True, noise=CROWDED)
    fault = faults.slow_port(site, Endpoint("node0002", 0), 0.9)
    assert judge([fault], scan(site, "full", scan(site, "full").findings).findings).is_right


def test_warnings_and_strangers_are_not_retested():
    findings = [
        Finding("firmware", "warning", "", ("node0001",)),
        Finding("path", "error", "", ("gone", "lost")),
    ]
    assert scan(site_of(hosts=4), "full", findings).outcomes == ()


@pytest.mark.parametrize("mode", ["quick", "full", "cover"])
def test_the_forecast_is_near_what_a_healthy_scan_takes(mode):
    site = site_of(hosts=16, rails=2, tiers=2, leaf_cables=4, routing="static", topology=True)
    entry = experiment_for(site, mode).traffic[0]
    expected = scan_size(Survey(entry, site.names, site.fleet(), True, site.topology()))
    assert expected.traffic_s(entry) == pytest.approx(scan(site, mode).traffic_s, rel=0.2)
