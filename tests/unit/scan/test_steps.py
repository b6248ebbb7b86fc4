from itertools import permutations

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.benchmark import Op
from _rdmalab.model.findings import Finding
from _rdmalab.model.plan import LATENCY_SUFFIX
from _rdmalab.scan.steps import MOST_RECHECKS, scan_steps
from support.fabric_simulation import Fabric, Fault


def pairs(outcomes, purpose="scan"):
    flows = [outcome.trial.traffic[1].flows[0] for outcome in outcomes if outcome.trial.purpose == purpose]
    return [(flow.from_, flow.to) for flow in flows]


def test_a_trial_is_latency_then_bandwidth_for_one_pair():
    fabric = Fabric(hosts=4, rails=2)
    experiment = fabric.experiment(queue_pairs=4, traffic_class=106, rails=(1,), connection="uc", delay_s=1)
    trial = next(scan_steps(experiment, tuple(fabric.racks), fabric.fleet, "verbs", None))[0]
    latency, bandwidth = trial.traffic
    assert (trial.purpose, trial.alone, len(trial.hosts)) == ("scan", False, 2)
    assert (latency.name, latency.ops, latency.connection) == (
        "scan" + LATENCY_SUFFIX,
        (Op("read", 8, 8),),
        "rc",
    )
    assert (latency.outstanding, latency.queue_pairs, bandwidth.queue_pairs, bandwidth.name) == (
        1,
        1,
        4,
        "scan",
    )
    assert bandwidth.delay_s > latency.delay_s + latency.warmup_s + latency.duration_s > 1
    for entry in trial.traffic:
        assert (entry.pattern, entry.on_error, entry.traffic_class, entry.rails) == (
            "explicit",
            "continue",
            106,
            (1,),
        )


@pytest.mark.parametrize("hosts", [2, 5, 6])
def test_a_healthy_fleet_is_tested_once_each_way_and_not_retested(hosts):
    fabric = Fabric(hosts=hosts, rails=1, noise=0.002)
    outcomes = fabric.scan()
    assert sorted(pairs(outcomes)) == sorted(permutations(fabric.racks, 2))
    assert pairs(outcomes, "recheck") == []


@pytest.mark.parametrize(("scope", "count"), [("all", 30), ("within_rack", 2 + 6 + 2), ("across_racks", 22)])
def test_a_dead_host_costs_only_its_own_pairs(scope, count):
    fabric = Fabric(hosts=6, rails=1, rack_size=3, absent=("h01",))
    outcomes = fabric.scan(scope=scope)
    assert len(pairs(outcomes)) == count
    assert all(bool(one.plan.flows[0].untested) == ("h01" in one.trial.hosts) for one in outcomes)
    assert any("h01" in one.trial.hosts for one in outcomes)
    assert fabric.blame(outcomes) == []


@pytest.mark.parametrize(("hosts", "scope"), [(1, "all"), (4, "across_racks")])
def test_a_scan_with_no_pairs_is_refused(hosts, scope):
    with pytest.raises(RdmalabError, match="no pair of hosts"):
        Fabric(hosts=hosts).scan(scope=scope)


def test_suspects_are_retested_alone_with_good_partners():
    faults = (Fault("port", 0.3, "h02", 0, "receive"), Fault("port", 0.3, "h00", 0, "send"))
    outcomes = Fabric(hosts=8, rails=1, faults=faults).scan()
    retested = pairs(outcomes, "recheck")
    assert all(one.trial.alone for one in outcomes if one.trial.purpose == "recheck")
    assert len({sender for sender, receiver in retested if receiver == "h02"}) == 2
    assert len({receiver for sender, receiver in retested if sender == "h00"}) == 2
    assert ("h00", "h02") not in retested


def test_retests_are_bounded():
    faults = tuple(
        Fault("path", 0.3, f"h{a:02}", 0, "both", f"h{(a + step) % 24:02}")
        for a in range(24)
        for step in (1, 5)
    )
    assert len(pairs(Fabric(hosts=24, rails=1, faults=faults).scan(), "recheck")) == MOST_RECHECKS


@pytest.mark.parametrize(
    "fault",
    [
        Fault("port", 0.3, "h05", 1, "both"),
        Fault("path", 0.3, "h05", 1, "send", "h20"),
        Fault("uplink", 0.3, "r1"),
    ],
    ids=lambda fault: fault.kind,
)
def test_a_later_run_retests_only_what_was_flagged(fault):
    findings = Fabric(hosts=24, rails=2, faults=(fault,)).blame()
    still_bad = Fabric(hosts=24, rails=2, faults=(fault,), seed=1)
    outcomes = still_bad.scan(findings)
    assert len(pairs(outcomes)) < 24 * 23 / 5
    assert [fault.is_named_by(finding) for finding in still_bad.blame(outcomes)] == [True]
    mended = Fabric(hosts=24, rails=2, seed=2)
    assert mended.blame(mended.scan(findings)) == []


def test_a_retest_without_link_rates_still_has_something_to_compare_with():
    fault = Fault("port", 0.9, "h02", 0, "both")
    fabric = Fabric(hosts=4, rails=1, faults=(fault,), shared_cpus=True, noise=0.1)
    assert [fault.is_named_by(finding) for finding in fabric.blame(fabric.scan(fabric.blame()))] == [True]


def test_warnings_and_strangers_are_not_retested():
    findings = [Finding("firmware", "warning", "", ("h01",)), Finding("path", "error", "", ("gone", "lost"))]
    assert Fabric(hosts=4).scan(findings) == ()
