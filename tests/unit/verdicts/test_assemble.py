import dataclasses
import itertools

import pytest
from _rdmalab.model.benchmark import Rate
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.link_readings import EndReading, LinkReadings, Sweep
from _rdmalab.model.measurement import ErrorEvent, WorkerCount
from _rdmalab.model.plan import Decision, Path
from _rdmalab.model.record import ExperimentRecord, Failure, Outcome
from _rdmalab.verdicts.assemble import assemble
from simulator.design import Design
from simulator.faults import bad_link, slow_port
from simulator.scanning import experiment_for, scan
from simulator.site import Site
from support.records import STARTED_AT, entry, experiment, flow, host, outcome, record
from support.sample_runs import scan_of, scan_run, scan_turn

HEALTHY = outcome([flow("a", "b", 10)])


def errors(results):
    return [finding for finding in results.findings if finding.severity == "error"]


def test_a_healthy_run_passes_and_keeps_its_context():
    decision = Decision("multicast", False, "no group", host="b")
    results = assemble(
        record(outcome([flow("a", "b", 10)], decisions=(decision,), notes=("hello",), idle=("c",)))
    )
    (one,) = results.experiments
    assert (results.format, results.status, results.findings) == (1, "passed", ())
    assert (one.status, one.partial, one.transport, one.measured_s) == ("passed", False, "verbs", 2)
    assert (one.decisions, one.notes, one.idle, one.start_spread_s) == (
        (decision,),
        ("hello",),
        ("c",),
        0.0002,
    )
    assert [member.name for member in results.fleet] == ["a", "b"]


def test_a_run_without_experiments_is_a_preflight():
    assert assemble(record(fleet=[host("a"), host("b")])).status == "passed"
    assert assemble(record(fleet=[host("a"), host("b", problem="the port is down")])).status != "passed"


def test_an_untested_flow_is_an_error_with_null_numbers():
    results = assemble(record(outcome([flow("a", "b", 10), flow("c", "d", untested="no common GID")])))
    _, missing = results.experiments[0].traffic[0].flows
    assert (results.status, missing.status) == ("error", "error")
    assert (missing.ops, missing.gbps, missing.latency_us) == (None, None, None)
    assert [(one.status, one.sent_gbps) for one in results.experiments[0].hosts][1:3] == [
        ("passed", 0),
        ("error", None),
    ]
    (finding,) = errors(results)
    assert finding.hosts == ("c", "d")
    assert "no common GID" in finding.message


@pytest.mark.parametrize(
    ("silent", "said"),
    [
        (flow("c", "d"), "no measurement"),
        (flow("c", "d", 0, ()), "no operation completed"),
        (flow("c", "d", 0, (), count={"sent": 9}), "nothing that was sent arrived"),
    ],
)
def test_a_flow_that_moved_nothing_never_passes(silent, said):
    results = assemble(record(outcome([flow("a", "b", 10), silent])))
    assert results.status == "error"
    assert said in errors(results)[0].message


@pytest.mark.parametrize(("others_ops", "status"), [(0, "error"), (6, "passed"), (200, "error")])
def test_chance_leaves_a_flow_idle_only_when_there_is_little_work(others_ops, status):
    flows = [
        flow("a", "b", others_ops / 200_000),
        flow("a", "c", 0, ()),
        flow("b", "c", others_ops / 200_000),
    ]
    assert assemble(record(outcome(flows, [entry(pattern="uniform_random")]))).status == status


@pytest.mark.parametrize(("ops_per_s", "status"), [(1, "passed"), (1000, "error")])
def test_an_open_loops_flow_may_rest_only_if_little_was_due(ops_per_s, status):
    offered = {"offered_ops_per_s": ops_per_s, "offered_gbps": ops_per_s / 100_000}
    flows = [flow("a", "c", 1, **offered), flow("b", "c", 0, (), **offered), flow("b", "a", 1, **offered)]
    assert assemble(record(outcome(flows, [entry(rate=Rate(ops_per_s, "ops_per_s"))]))).status == status


def test_failed_operations_are_described_and_timestamped():
    events = {"a": {"events": (ErrorEvent(0, "timeout", 1.5, "no completion in 1 s"),)}}
    results = assemble(
        record(outcome([flow("a", "b", 1, count={"errors": {"timeout": 3}})], measured=events))
    )
    (event,) = results.experiments[0].events
    assert (event.host, event.peer, event.time) == ("a", "b", STARTED_AT + 2.5)
    assert (results.status, results.experiments[0].partial) == ("error", False)
    (finding,) = errors(results)
    assert "3 timeout" in finding.message
    assert "no completion in 1 s" in finding.evidence[0]


@pytest.mark.parametrize("on_error", ["stop", "continue"])
def test_failed_operations_are_laid_to_their_path_and_no_host_is_called_lost(on_error):
    flows = [flow("a", "b", 1, count={"errors": {"retry_exceeded": 1}}), flow("c", "d", 10)]
    failure = Failure("traffic", "retries exceeded", "a") if on_error == "stop" else None
    results = assemble(record(outcome(flows, [entry(on_error=on_error)], failure=failure)))
    (finding,) = errors(results)
    assert (results.status, finding.symptom, finding.place.kind) == ("error", "broken", "path")
    assert finding.action.startswith("Run a scan of these hosts")
    assert [one.host for one in results.verdicts if one.verdict == "suspect"] == ["a", "b"]


def test_a_broken_experiment_keeps_its_seconds_and_later_ones_are_not_run():
    lost = Failure("traffic", "no heartbeat", "b")
    broken = outcome([flow("a", "b", 10, ())], failure=lost)
    results = assemble(record(HEALTHY, broken, (experiment(HEALTHY)[0], None), absent=(lost,)))
    assert [(one.status, one.partial) for one in results.experiments] == [
        ("passed", False),
        ("error", True),
        ("not_run", False),
    ]
    assert [one.gbps for one in results.experiments[1].traffic[0].series] == [10, 10]
    assert results.experiments[2].traffic[0].gbps is None
    (finding,) = errors(results)
    assert (finding.hosts, finding.message) == (("b",), "b, in phase traffic: no heartbeat")


def test_one_cause_over_a_sweep_is_one_finding():
    def refused(size):
        trial = Outcome(HEALTHY.trial, failure=Failure("plan", f"{size} bytes is past the limit", "a"))
        return experiment(trial, point={"size": size})

    results = assemble(record(*map(refused, (1, 2, 4))))
    (finding,) = errors(results)
    assert (finding.experiment, finding.also_in) == (0, (1, 2))
    assert {(one.status, one.partial) for one in results.experiments} == {("error", False)}


def test_a_cancelled_experiment_is_not_run_and_the_run_does_not_pass():
    stop = Failure("traffic", "cancelled", cancelled=True)
    results = assemble(record(outcome([flow("a", "b", 10)], failure=stop), failure=stop))
    assert (results.status, results.experiments[0].status, results.experiments[0].partial) == (
        "error",
        "not_run",
        True,
    )
    assert [finding.kind for finding in results.findings] == ["cancelled"]


@pytest.mark.parametrize(
    "ran", [None, ExperimentRecord(0), ExperimentRecord(0, ended=True), ExperimentRecord(0, (HEALTHY,))]
)
def test_a_journal_that_just_stops_is_an_error_that_says_so(ran):
    results = assemble(record((experiment(HEALTHY)[0], ran)))
    assert (results.status, [finding.kind for finding in results.findings]) == ("error", ["unfinished"])


def test_warnings_are_findings_that_do_not_fail_the_run():
    planned, count = flow("a", "b", 10)
    doubtful = dataclasses.replace(planned, path=Path(1024, warnings=("link-local GID",)))
    busy = {"a": {"workers": (WorkerCount("load", 0, True, cpu_limited=True),)}}
    trial = outcome([(doubtful, count)], measured=busy, crowded=("b",))
    results = assemble(record(trial, trial, warnings=("a field was ignored",)))
    assert results.status == "passed"
    assert sorted(finding.kind for finding in results.findings) == [
        "benchmark",
        "cpu_limited",
        "crowded",
        "path",
    ]
    assert results.experiments[0].hosts[0].cpu_limited


def test_a_dead_host_costs_a_scan_only_its_own_pairs():
    turns = [scan_turn(a, b, [None if "e" in (a, b) else 385]) for a, b in itertools.permutations("abcde", 2)]
    absent = (Failure("deploy", "unreachable", "e"),)
    results = assemble(record(scan_of(turns), fleet=list(map(host, "abcd")), absent=absent))
    assert [one.status for one in results.experiments[0].hosts] == ["passed"] * 4 + ["error"]
    assert (results.status, [finding.hosts for finding in errors(results)]) == ("error", [("e",)])


def test_a_dead_port_that_fails_with_every_partner_is_one_finding():
    def turn(a, b, purpose="scan"):
        trial = scan_turn(a, b, [385])
        if "e" not in (a, b):
            return trial
        dead = [flow(a, b, count={"errors": {"retry_exceeded": 1}}, of=one.entry) for one in trial.plan.flows]
        return outcome(dead, trial.trial.traffic, purpose=purpose)

    turns = [turn(a, b) for a, b in itertools.permutations("abcde", 2)]
    turns += [turn(*pair, "recheck") for pair in ("ea", "eb", "ae", "be")]
    results = assemble(record(scan_of(turns)))
    assert (results.status, [finding.hosts for finding in errors(results)]) == ("error", [("e",)])
    assert [one.name for one in results.experiments[0].hosts if one.status != "passed"] == ["e"]


def test_a_slow_port_fails_its_own_host_and_flows_only():
    results = assemble(scan_run(6, 2))
    (scan,) = results.experiments
    assert (results.status, scan.status) == ("failed", "failed")
    assert {name for finding in errors(results) for name in finding.hosts} == {"node03"}
    assert [one.name for one in scan.hosts if one.status != "passed"] == ["node03"]
    assert {(one.from_, one.rail) for one in scan.traffic[0].flows if one.status == "failed"} == {
        ("node03", 1)
    }


@pytest.mark.parametrize(("op", "sender"), [("write", "from_"), ("read", "to")])
def test_blame_marks_the_flows_whose_payload_left_by_the_port(op, sender):
    site = Site(Design(hosts=6, rails=2), seed=1)
    slow_port(site, Endpoint("node0002", 1), 0.3, "send")
    ran = ExperimentRecord(0, scan(site, "full", op=op).outcomes, ended=True)
    results = assemble(record((experiment_for(site, "full", op), ran), fleet=site.fleet().values()))
    failed = [one for one in results.experiments[0].traffic[0].flows if one.status == "failed"]
    assert [(getattr(one, sender), one.rail) for one in failed] == [("node0002", 1)] * 5


def test_trials_that_only_trace_routes_add_no_flows():
    site = Site(Design(hosts=8, rails=1, tiers=2, leaf_cables=2, topology=True), seed=1)
    outcomes = scan(site, "cover").outcomes
    ran = ExperimentRecord(0, outcomes, ended=True)
    asked = experiment_for(site, "cover")
    results = assemble(record((asked, ran), fleet=site.fleet().values(), run={"topology": site.topology()}))
    assert any(one.trial.purpose == "trace" for one in outcomes)
    assert results.status == "passed"
    assert min(flow.gbps for flow in results.experiments[0].traffic[0].flows) > 100
    assert results.coverage.switch_links_tested == results.coverage.switch_links_planned == 16


def test_a_cable_that_both_the_traffic_and_its_switch_accuse_is_one_error():
    site = Site(Design(hosts=16, rails=2, tiers=2, leaf_cables=4, routing="static", topology=True), seed=1)
    (link,) = bad_link(site, 6, 0.5).links
    ran = ExperimentRecord(0, scan(site, "cover").outcomes, ended=True)
    topology = site.topology()
    switches = tuple(dataclasses.replace(one, guid=one.name) for one in topology.switches)
    run = {"topology": dataclasses.replace(topology, switches=switches)}
    end = link.to.switch, link.to.port, "ibqueryerrors", False
    before, after = (Sweep((EndReading(*end, {"SymbolErrorCounter": n}, clock_s=1 + n),)) for n in (0, 9))
    counters = LinkReadings(before=before, after=after)
    stored = record((experiment_for(site, "cover"), ran), fleet=site.fleet().values(), run=run)
    (finding,) = [one for one in assemble(stored, None, counters).findings if one.links]
    assert (finding.severity, finding.links) == ("error", (link,))
    assert "counted 9 symbol errors during the run" in finding.message
    assert finding.evidence[0].startswith("It caused this: The cable from")


def test_flows_that_a_blamed_switch_link_may_have_broken_accuse_no_host():
    site = Site(Design(hosts=16, rails=1, tiers=2, leaf_cables=4, routing="static", topology=True), seed=1)
    (link,) = bad_link(site, 0, 0.5).links
    outcomes = list(scan(site, "cover", duration_s=0.5).outcomes)
    inside = {
        end.host
        for end, leaf in zip(site.endpoints, site.switches.leaf)
        if f"leaf{leaf}" == link.from_.switch
    }
    # Its payload enters that leaf, so only its acknowledgements can cross the bad link.
    inwards = next(one for one in outcomes if [end.host in inside for end in ends_of(one)] == [False, True])
    sender = ends_of(inwards)[0].host
    timed, *rest = inwards.measurements[sender].flows
    broken = dataclasses.replace(
        inwards.measurements[sender], flows=(dataclasses.replace(timed, errors={"timeout": 1}), *rest)
    )
    outcomes[outcomes.index(inwards)] = dataclasses.replace(
        inwards, measurements={**inwards.measurements, sender: broken}
    )
    ran = ExperimentRecord(0, tuple(outcomes), ended=True)
    asked = experiment_for(site, "cover", duration_s=0.5)
    results = assemble(record((asked, ran), fleet=site.fleet().values(), run={"topology": site.topology()}))
    assert [finding.links for finding in errors(results)] == [(link,)]
    assert {one.verdict for one in results.verdicts} == {"good"}


def ends_of(trial):
    return trial.plan.flows[0].from_, trial.plan.flows[0].to
