"""Scans that know the switches."""

import dataclasses

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.routes import Fabric
from simulator import faults
from simulator.design import Design
from simulator.scanning import scan
from simulator.scenarios import attempt
from simulator.site import Site

FABRIC = Design(hosts=16, rails=2, tiers=2, leaf_cables=4, routing="static", topology=True)
LINK = 6


@pytest.mark.parametrize("routing", ["static", "hashed"])
def test_cover_loads_every_port_and_link_and_passes_a_healthy_fabric(routing):
    site = Site(dataclasses.replace(FABRIC, routing=routing), 1)
    result = scan(site, "cover")
    assert result.findings == ()
    assert len(result.summary.links) == 2 * len(site.topology().switch_cables)
    assert all(link.percent > 90 for link in result.summary.links)
    flows = [flow for one in result.outcomes if one.trial.purpose == "scan" for flow in one.plan.flows]
    assert {flow.from_ for flow in flows} == {flow.to for flow in flows} == set(site.endpoints)


@pytest.mark.parametrize("routing", ["static", "hashed"])
@pytest.mark.parametrize("kind", ["link", "lossy_link"])
def test_a_bad_switch_link_is_named_exactly(routing, kind):
    assert attempt(routing, 1, (kind,), "cover", 16).mistakes() == []


def test_a_finding_names_both_ends_and_the_direction():
    site = Site(FABRIC, 1)
    (link,) = faults.bad_link(site, LINK, 0.5).links
    (finding,) = scan(site, "cover").errors
    assert finding.message.startswith(f"The cable from {link.from_} to {link.to} carries ")
    assert f"% of its rate towards {link.to.switch}." in finding.message


def test_a_bad_host_port_is_named_with_its_switch_port():
    site = Site(FABRIC, 1)
    faults.slow_port(site, site.endpoints[5], 0.3)
    (finding,) = scan(site, "cover").errors
    own = Fabric(site.topology(), site.fleet()).host_link(site.endpoints[5])
    assert (finding.kind, set(finding.links)) == ("port", {own, own.reverse})
    assert str(own.to) in finding.message


@pytest.mark.parametrize("repaired", [False, True])
def test_a_retest_loads_the_blamed_link_again(repaired):
    site, later = Site(FABRIC, 1), Site(FABRIC, 1)
    (link,) = faults.bad_link(site, LINK, 0.5).links
    if not repaired:
        faults.bad_link(later, LINK, 0.5)
    result = scan(later, "cover", scan(site, "cover").findings)
    assert [error.links for error in result.errors] == [(link,)] * (not repaired)
    assert next(one.percent for one in result.summary.links if one.link == link) is not None


@pytest.mark.parametrize("scenario", ["adaptive", "misleading-traces"])
def test_routes_that_cannot_be_trusted_give_no_wrong_name(scenario):
    one = attempt(scenario, 1, ("link",), "cover", 32)
    assert all(
        error.kind in ("path", "uplink") or error.links == one.faults[0].links for error in one.result.errors
    )
    assert {"topology", "coverage"} & {finding.kind for finding in one.result.findings}


def test_cover_without_a_topology_is_refused():
    with pytest.raises(RdmalabError, match="needs to know the switches"):
        scan(Site(Design(), 1), "cover")


@pytest.mark.parametrize("seed", range(8))
def test_a_link_is_named_on_a_fabric_so_small_that_one_round_of_traces_sees_every_link(seed):
    design = Design(hosts=5, rails=2, tiers=2, layout="top_of_rack", leaf_cables=4, racks=True, topology=True)
    site = Site(design, seed)
    fault = faults.bad_link(site, 2, 0.9)
    assert [error.links for error in scan(site, "cover", duration_s=0.5).errors] == [fault.links]


def test_a_dip_in_one_of_the_flows_that_fill_a_link_does_not_accuse_the_link():
    assert attempt("hashed", 1_000_007, (), "quick", 64).mistakes() == []


def test_a_flow_that_gets_its_share_of_a_slow_link_does_not_clear_the_link():
    assert attempt("hashed", 2_000_024, ("link", "lossy_link"), "cover", 64).mistakes() == []


def test_a_lossy_link_under_adaptive_routing_is_laid_to_its_leaf_and_not_to_the_ports_there():
    (finding,) = attempt("adaptive", 2_000_003, ("lossy_link",), "cover").result.errors
    assert (finding.kind, finding.links) == ("uplink", ())
    assert "leaf3 loses packets" in finding.message


def test_a_bad_port_whose_only_partner_was_another_bad_port_is_found():
    one = attempt("hashed", 3_000_000, ("slow",) * 60, "cover", 64)
    accused = {port.end for error in one.result.errors for port in error.ports}
    assert accused == {port for fault in one.faults for port in fault.ports}


@pytest.mark.parametrize("seed", [7_000_041, 7_000_139])
def test_a_dip_of_one_lone_flow_does_not_keep_a_fast_link_from_being_filled(seed):
    assert attempt("small-static", seed, ("link",), "cover").mistakes() == []


def test_rails_of_one_pair_that_collide_on_fixed_routes_are_rechecked_apart():
    design = Design(hosts=32, rails=8, tiers=3, layout="top_of_rack", oversubscription=2, routing="static")
    result = scan(Site(design, 5))
    assert (result.errors, result.steps < 90) == ([], True), result.steps


def test_flows_that_gain_from_a_slow_link_do_not_discredit_the_routes():
    assert attempt("small-hashed", 8_000_040, ("link",), "cover").mistakes() == []
