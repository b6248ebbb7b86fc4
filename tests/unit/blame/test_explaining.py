"""Places and their ids, which fault explains which, and what becomes of a fault in words."""

import dataclasses
import itertools
import typing

import pytest
from _rdmalab.blame.explaining import EXPLAINS, explain
from _rdmalab.fabric.locator import Locator
from _rdmalab.findings.actions import actions_for
from _rdmalab.findings.compose import findings_of
from _rdmalab.model.benchmark import Op
from _rdmalab.model.faults import Fault, Figure, Figures
from _rdmalab.model.findings import PlaceKind, Symptom
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.record import Failure, Outcome
from _rdmalab.verdicts.assemble import assemble
from hypothesis import given, settings
from hypothesis import strategies as st
from simulator import faults
from simulator.design import Design
from simulator.scanning import scan
from simulator.site import Site
from support.findings import fault
from support.records import experiment, flow, host, outcome, record

PLACES = Locator({name: host(name, 2) for name in "abcdef"})
ENDS = st.builds(Endpoint, st.sampled_from("abcdef"), st.integers(0, 1))
FAULTS = st.builds(
    fault,
    st.lists(ENDS, min_size=1, max_size=3).map(PLACES.around),
    st.sampled_from(typing.get_args(Symptom)),
    severity=st.sampled_from(["error", "warning"]),
    certainty=st.sampled_from(["confirmed", "suspected"]),
)
PORT = Endpoint("node0002", 1)
BRIEF = {"duration_s": 0.5}  # Too short to be watched for stalls.
FABRIC = {"hosts": 16, "rails": 2, "tiers": 2, "leaf_cables": 4, "routing": "static", "topology": True}


def ids_within(one):
    parts = (*one.folded, *getattr(one.evidence, "faults", ()))
    return {one.id}.union(*map(ids_within, parts))


def test_no_symptom_explains_one_that_could_explain_it():
    rows = list(EXPLAINS)
    for cause, effects in EXPLAINS.items():
        assert not set(effects) & set(rows[: rows.index(cause) + 1])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(FAULTS, max_size=14))
def test_explaining_loses_no_fault_and_turns_no_error_into_a_warning(seen):
    causes = explain(seen, PLACES)
    assert len({one.id for one in causes}) == len(causes)
    assert {one.id for one in seen} <= set().union(*map(ids_within, causes))
    under_errors = set().union(*(ids_within(one) for one in causes if one.severity == "error"))
    assert {one.id for one in seen if one.severity == "error"} <= under_errors
    assert all(one.action and one.id for one in findings_of(causes, PLACES))


def test_a_sweep_gives_one_finding_for_each_cause_whatever_its_numbers():
    points = []
    for size in (1, 2):
        broken = flow("c", "d", 60, count={"errors": {"timeout": size}})
        ran = outcome([flow("a", "b", size), broken, flow("e", "f", untested=f"no room for {size} bytes")])
        points += [
            experiment(ran),
            experiment(Outcome(ran.trial, failure=Failure("plan", f"{size} is too many", "x"))),
        ]
    assert [len(one.also_in) for one in assemble(record(*points)).findings] == [1] * 3


def test_a_new_source_needs_no_words_of_its_own():
    seen = Fault(
        PLACES.port(Endpoint("a", 1)), "damaged", Figures((Figure("its raw bit error rate", 2e-5, 1e-6),))
    )
    (finding,) = findings_of([seen], PLACES)
    assert finding.message == (
        "The port at a rail 1 (mlx5_1) damages bits: its raw bit error rate is 2.0e-05, where the limit is 1.0e-06. "
        "Clean and reseat both ends of the cable."
    )


def test_every_place_and_symptom_has_an_action_and_unlike_faults_have_their_own():
    everything = itertools.product(typing.get_args(PlaceKind), typing.get_args(Symptom))
    assert all(actions_for(*pair).first.endswith(".") for pair in everything)
    unlike = [("port", "lossy"), ("port", "slow"), ("slot", "slow"), ("host", "lost"), ("switch", "down")]
    assert len({actions_for(*pair).first for pair in unlike}) == len(unlike)


def test_a_fault_keeps_its_id_with_other_partners_and_on_rails_that_were_numbered_anew():
    def found(hosts, mode, at, rails_swapped=False):
        site = Site(Design(hosts=hosts, rails=2), hosts)
        if rails_swapped:
            site.ports = [
                dataclasses.replace(site.ports[number ^ 1], device=f"mlx5_{number % 2}", gids=port.gids)
                for number, port in enumerate(site.ports)
            ]
        faults.slow_port(site, at, 0.3)
        (error,) = scan(site, mode, **BRIEF).errors
        return error.id

    other_rail = Endpoint(PORT.host, 0)
    assert (
        found(6, "full", PORT) == found(12, "quick", PORT) == found(6, "full", other_rail, rails_swapped=True)
    )
    assert found(6, "full", PORT) != found(6, "full", other_rail)


def test_the_uplinks_of_two_rails_stay_two_faults():
    on_rails = [fault(PLACES.uplinks("rack a", "abc", rail)) for rail in (0, 1)]
    assert len(explain(on_rails, PLACES)) == 2


def test_warnings_about_coverage_stay_apart():
    site = Site(Design(**FABRIC, gbps=(400, 200), mixed_by="rail"), 1)
    findings = scan(site, "cover", ops=(Op("write", 512, 512),), **BRIEF).findings
    warnings = [one.message for one in findings if (one.kind, one.severity) == ("coverage", "warning")]
    assert len(warnings) >= 2
    assert not [line for one in findings for line in one.evidence if line.startswith("Also: The scan")]


@pytest.mark.parametrize("mode", ["cover", "quick"])
def test_a_scan_with_a_topology_and_every_port_down_says_so_once(mode):
    site = Site(Design(**FABRIC), 1)
    for number in range(len(site.ports)):
        site.redescribe(number, problem="it is down")
    result = scan(site, mode)
    assert [(one.place.kind, one.symptom) for one in result.errors] == [("fleet", "down")]
    assert {one.verdict for one in result.results.verdicts} == {"not_tested"}


@pytest.mark.parametrize("seed", range(3))
def test_the_commands_for_a_switch_cable_use_healthy_ports(seed):
    site = Site(Design(**{**FABRIC, "rails": 1}), seed)
    faults.bad_link(site, 0, 0.7)
    faults.slow_port(site, site.endpoints[seed], 0.3)
    (cable,) = [one for one in scan(site, "cover", **BRIEF).errors if one.kind == "link"]
    assert len(cable.reproduce) == 2
    assert site.names[seed] not in " ".join(cable.reproduce)


def test_the_commands_tell_perftest_of_an_ipv6_address():
    site = Site(Design(hosts=4, rails=1), 1)
    fleet = {
        name: dataclasses.replace(one, default_address="2001:db8::1") for name, one in site.fleet().items()
    }
    site.fleet = lambda: fleet
    faults.slow_port(site, site.endpoints[1], 0.3)
    server, client = scan(site, "full", **BRIEF).errors[0].reproduce
    assert "--ipv6-addr" in server
    assert "--ipv6-addr 2001:db8::1" in client


def test_a_large_fleet_that_is_a_little_slow_everywhere_is_blamed():
    site = Site(Design(hosts=40, rails=8), 1)
    faults.slow_fleet(site, 0.14)
    assert [(one.kind, one.verdict) for one in scan(site, **BRIEF).errors] == [("fleet", "failed")]
