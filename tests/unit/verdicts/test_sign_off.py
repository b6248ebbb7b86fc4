"""Coverage, the hosts' verdicts and strict runs."""

import dataclasses
import itertools

import pytest
from _rdmalab.fabric.locator import Locator
from _rdmalab.model.benchmark import Placement
from _rdmalab.model.faults import in_run
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.measurement import PortCounters
from _rdmalab.model.record import Failure
from _rdmalab.model.scan_summary import LinkResult, ScanSummary
from _rdmalab.model.topology import Link, LinkEnd
from _rdmalab.report.table import render_table
from _rdmalab.verdicts import scans
from _rdmalab.verdicts.assemble import assemble
from hypothesis import given, settings
from hypothesis import strategies as st
from support.findings import fault
from support.records import entry, flow, host, outcome, record
from support.sample_runs import scan_of, scan_turn

UPLINK = Link(LinkEnd("1", switch="leaf"), LinkEnd("2", switch="spine"))
PLACES = Locator({name: host(name) for name in "abc"})
B, C = Endpoint("b", 0), Endpoint("c", 0)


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
    for words in ("at least 94% of what", "not hide a loss of 10%", "1 of 2 switch links", "lost 3.2%"):
        assert words in text


@pytest.mark.parametrize(("strict", "status"), [(False, "passed"), (True, "failed")])
def test_strict_fails_on_a_warning_about_the_fabric_and_on_no_other(strict, status):
    damaged = {"b": {"counters": (PortCounters(0, {"symbol_error": 0}, {"symbol_error": 2}),)}}
    flows, run = [flow("a", "b", 10)], {"strict": strict}
    assert assemble(record(outcome(flows, measured=damaged), run=run)).status == status
    assert assemble(record(outcome(flows, crowded=("a",)), run=run, warnings=("unused",))).status == "passed"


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
