"""Coverage, the hosts' verdicts, strict runs and retests."""

import dataclasses
import itertools

import pytest
from _rdmalab.fabric.locator import Locator
from _rdmalab.model.benchmark import Placement
from _rdmalab.model.faults import in_run
from _rdmalab.model.findings import Finding, PortRef
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.measurement import PortCounters
from _rdmalab.model.record import ExperimentRecord, Failure
from _rdmalab.model.scan_summary import LinkResult, ScanSummary
from _rdmalab.model.topology import Link, LinkEnd
from _rdmalab.report.table import render_table
from _rdmalab.verdicts import scans
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.verdicts.retests import scans_of
from hypothesis import given, settings
from hypothesis import strategies as st
from support.findings import fault, finding
from support.records import entry, flow, host, outcome, record
from support.sample_runs import scan_of, scan_turn

UPLINK = Link(LinkEnd("1", switch="leaf"), LinkEnd("2", switch="spine"))
PLACES = Locator({name: host(name) for name in "abc"})
B, C = Endpoint("b", 0), Endpoint("c", 0)
SLOW_PORT = finding(PLACES.port(B))


@pytest.fixture
def scan(monkeypatch):
    """The results of a healthy scan of a, b and c, to which blame adds the given findings."""

    def run(*findings, summary=ScanSummary(), hosts="abc", transport="verbs", **others):  # noqa: B008
        monkeypatch.setattr(scans, "scan_faults", lambda *_: (list(findings), summary))
        turns = [scan_turn(*pair, [385], transport=transport) for pair in itertools.permutations("abc", 2)]
        asked, ran = scan_of(turns)
        return assemble(
            record((dataclasses.replace(asked, placement=Placement(tuple(hosts))), ran), **others)
        )

    return run


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        (fault(PLACES.port(B)), "bad"),
        (fault(PLACES.host("b", {B: "send"}), "lossy"), "bad"),
        (fault(PLACES.part("slot", {B: "send"})), "bad"),
        (fault(PLACES.port(B), certainty="suspected"), "suspect"),
        (fault(PLACES.port(B), "cpu_limited"), "suspect"),
        (fault(PLACES.port(B), "miscabled"), "suspect"),
        (fault(PLACES.rail(0, {B: "both"})), "suspect"),
        (fault(PLACES.everywhere({B: "both"})), "suspect"),
        (fault(PLACES.port(B), severity="warning"), "good"),
        (fault(PLACES.uplinks("leaf", ["b"])), "good"),
        (fault(PLACES.switch("leaf", {B: "both"}), "flapping"), "good"),
        (fault(in_run("x", ("b",)), "untested"), "not_tested"),
        (fault(PLACES.host("b"), "lost"), "not_tested"),
    ],
    ids=lambda value: getattr(value, "id", value),
)
def test_what_a_fault_makes_of_the_host_that_it_names(scan, found, verdict):
    results = scan(found)
    a, b, c = results.verdicts
    assert (a.verdict, b.verdict, c.verdict) == ("good", verdict, "good")
    assert (b.reason == results.findings[0].message) == (verdict != "good")


def test_no_host_is_good_after_a_run_that_was_cut_short(scan):
    results = scan(failure=Failure("traffic", "cancelled", cancelled=True))
    assert {one.verdict for one in results.verdicts} == {"not_tested"}


def test_a_scan_plans_every_rail_of_every_host(scan):
    results = scan(hosts="abcd", fleet=[host(name, 2) for name in "abcd"])
    assert (results.status, results.coverage.ports_planned, results.coverage.ports_tested) == ("error", 8, 3)
    assert [(one.kind, one.hosts) for one in results.findings] == [("coverage", tuple("abcd"))]
    assert [one.verdict for one in results.verdicts] == ["not_tested"] * 4


def test_a_host_that_blame_calls_untested_is_not_reported_twice(scan):
    alone = fault(in_run("alone", ("d",)), "untested")
    assert [one.id for one in scan(alone, hosts="abcd").findings] == [alone.id]


def test_a_scan_gives_its_criteria_and_its_switch_links(scan):
    results = scan(
        summary=ScanSummary(94, None, 10, 3.2, (LinkResult(UPLINK, 99), LinkResult(UPLINK.reverse, None)))
    )
    assert (results.coverage.untested_links, results.criteria.scans[0].floor_percent) == (
        (UPLINK.reverse,),
        94,
    )
    text = " ".join(render_table(results).split())
    for words in ("at least 94% of what", "fault of 10% must be visible", "1 of 2 switch links", "lost 3.2%"):
        assert words in text


@pytest.mark.parametrize(("strict", "status"), [(False, "passed"), (True, "failed")])
def test_strict_fails_on_a_warning_about_the_fabric_and_on_no_other(strict, status):
    damaged = {"b": {"counters": (PortCounters(0, {"symbol_error": 0}, {"symbol_error": 2}),)}}
    flows, run = [flow("a", "b", 10)], {"strict": strict}
    assert assemble(record(outcome(flows, measured=damaged), run=run)).status == status
    assert assemble(record(outcome(flows, crowded=("a",)), run=run, warnings=("unused",))).status == "passed"


def test_a_retest_shows_each_earlier_finding_before_and_after(scan):
    other = dataclasses.replace(finding(PLACES.port(C)), message="c was slow.")
    results = scan(fault(PLACES.port(C)), run={"retest": (SLOW_PORT, other)})
    fixed, still_bad = results.retest_of.findings
    assert (fixed.outcome, fixed.before) == ("fixed", SLOW_PORT.message)
    assert "385.0 Gb/s" in fixed.after
    assert (still_bad.outcome, still_bad.after) == ("still_bad", results.findings[0].message)
    assert "STILL BAD. Before: c was slow.\n    Now: The port at c" in render_table(results)
    assert scan(run={"retest": (SLOW_PORT, other)}).status == "passed"


@pytest.mark.parametrize(
    ("earlier", "now", "said"),
    [
        (Finding("port", "error", "", ("z",), (PortRef("z", 0),)), {}, "does not include z"),
        (Finding("unclear", "warning", "", ("a", "z")), {}, "does not include z"),
        (Finding("port", "error", "", ("b",), (PortRef("b", 1),)), {}, "no traffic through b rail 1"),
        (SLOW_PORT, {"transport": "tcp"}, "no traffic through b rail 0 (mlx5_0)"),
        (Finding("link", "error", "", links=(UPLINK,)), {}, "the link from leaf port 1"),
        (Finding("expectation", "error", ""), {}, "judged no expectation"),
        (Finding("strict", "error", "", ("b",)), {}, "not strict"),
        (Finding("cancelled", "error", ""), {}, "cut short"),
    ],
)
def test_a_retest_that_does_not_reach_an_earlier_finding_does_not_pass(scan, earlier, now, said):
    results = scan(run={"retest": (earlier,)}, **now)
    assert (results.status, results.retest_of.findings[0].outcome) == ("error", "not_tested")
    assert said in results.findings[0].message


@pytest.mark.parametrize(
    ("earlier", "status"), [((), "passed"), ((dataclasses.replace(SLOW_PORT, hosts=("z",)),), "error")]
)
def test_a_retest_that_sends_nothing_passes_only_if_nothing_was_flagged(earlier, status):
    asked, _ = scan_of([scan_turn("a", "b", [385])])
    results = assemble(record((asked, ExperimentRecord(0, ended=True)), run={"retest": earlier}))
    assert (results.status, {one.kind for one in results.findings}) == (status, {"retest"})


def test_only_a_like_scan_clears_what_a_scan_found(scan):
    earlier = scan(fault(PLACES.port(B)))
    run = {"retest": earlier.findings, "retest_scans": scans_of(earlier)}
    assert scan(run=run).status == "passed"
    other_traffic = assemble(record(outcome([flow("a", "b", 190)]), run=run))
    from_host_memory = scan(run={**run, "retest_scans": {0: True}})
    for results, said in ((other_traffic, "has no scan"), (from_host_memory, "from GPU memory")):
        assert (results.status, results.retest_of.findings[0].outcome) == ("error", "not_tested")
        assert said in results.findings[0].message


FATES = st.sampled_from(["healthy"] * 6 + ["silent", "unreported", "untested", "died"])
FLOWS = st.lists(
    st.tuples(st.permutations("abcd"), st.integers(0, 1), FATES, st.integers(1, 400)), min_size=1, max_size=5
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(FLOWS, st.sampled_from([{}, {"pattern": "uniform_random"}, {"count": 5}]))
def test_a_run_passes_only_if_every_planned_port_moved_traffic_and_rates_agree_with_bytes(drawn, asked):
    flows, planned, moved = [], set(), set()
    for (a, b, *_), rail, fate, gbps in drawn:
        what = {
            "healthy": {"gbps": gbps, "seconds": 4},
            "silent": {"gbps": 0, "seconds": 4},
            "unreported": {},
            "untested": {"untested": "no address"},
            "died": {"gbps": gbps, "seconds": 1 + gbps % 3, "count": {"errors": {"timeout": 1}}},
        }[fate]
        flows.append(flow(a, b, rail=rail, **what))
        planned |= {(a, rail), (b, rail)}
        moved |= {(a, rail), (b, rail)} if what.get("gbps") else set()
    fleet = [host(name, 2) for name in "abcd"]
    results = assemble(record(outcome(flows, [entry(duration_s=4, **asked)]), fleet=fleet))

    assert (results.coverage.ports_planned, results.coverage.ports_tested) == (len(planned), len(moved))
    assert results.status != "passed" or moved == planned
    lags = any(
        one.symptom == "slow" and one.measured_gbps < one.expected_gbps / 3 for one in results.findings
    )
    assert results.status == "passed" or lags or any(fate != "healthy" for _, _, fate, _ in drawn)
    assert not {name for name, _ in planned - moved} & {
        one.host for one in results.verdicts if one.verdict == "good"
    }
    (load,) = results.experiments[0].traffic
    for part in (load, *load.hosts, *load.endpoints, *load.flows):
        if part.bytes is not None:
            assert part.gbps == pytest.approx(part.bytes * 8 / part.measured_s / 1e9)
            assert part.measured_s == load.measured_s
