"""Faults that show only under a certain load, and healthy fabrics that look faulty, through the whole verdict."""

import dataclasses

import numpy as np
import pytest
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.topology import LinkEnd, SwitchCable
from simulator import faults
from simulator.design import Design
from simulator.scanning import blame_outcomes, scan
from simulator.scenarios import attempt
from simulator.scoring import judge
from simulator.site import Site

PORT = Endpoint("node0002", 0)
SPREAD = ["adaptive", "sprayed"]
BRIEF = {"duration_s": 0.5}  # Too short to be watched for stalls.


def fabric(seed=1, **design):
    return Site(
        Design(**{"hosts": 16, "rails": 1, "tiers": 2, "leaf_cables": 4, "topology": True, **design}), seed
    )


def assert_blamed(site, *planted, mode="cover", **keys):
    result = scan(site, mode, **keys)
    assert judge(planted, result.findings).is_right, [error.message for error in result.errors]
    assert (result.results.status == "passed") == (not planted)
    return result


@pytest.mark.parametrize("routing", ["static", "hashed", *SPREAD])
@pytest.mark.parametrize("design", [{}, {"tiers": 3, "rails": 2}, {"oversubscription": 2}], ids=str)
def test_a_healthy_fabric_passes_and_is_not_called_oversubscribed(routing, design):
    result = assert_blamed(fabric(routing=routing, **design), **BRIEF)
    assert "oversubscribed" not in {one.kind for one in result.findings}


@pytest.mark.parametrize("routing", SPREAD)
@pytest.mark.parametrize("mode", ["quick", "cover", "full"])
def test_one_of_four_uplinks_at_half_speed_names_its_leaf(routing, mode):
    site = fabric(routing=routing)
    fault = faults.weak_bundle(site, 8, 0.125, both_ways=True)
    result = assert_blamed(site, fault, mode=mode, **BRIEF)
    assert result.errors[0].message.startswith("The uplink of leaf1 carries")
    assert {one.verdict for one in result.results.verdicts} == {"good"}
    assert "adaptive routing would" not in " ".join(one.message for one in result.findings)


@pytest.mark.parametrize("routing", SPREAD)
def test_the_uplinks_of_a_pod_are_filled_too(routing):
    site = fabric(routing=routing, tiers=3, hosts=32)
    up = site.switches.bundles.index(("pod", 0, "up"))
    (error,) = assert_blamed(site, faults.weak_bundle(site, up, 0.2), **BRIEF).errors
    assert "the pod of spine0" in error.message


@pytest.mark.parametrize("topology", [True, False])
def test_a_fabric_with_every_switch_link_at_a_tenth_does_not_pass(topology):
    site = fabric(routing="adaptive", hosts=64, leaf_cables=16, topology=topology)
    site.resources.gbps[np.unique(site.links[:-1])] *= 0.1
    (error,) = scan(site, "cover" if topology else "quick", **BRIEF).errors
    assert (
        "The uplink of every leaf carries" if topology else "Slow links would look the same"
    ) in error.message


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("where", [PORT, 8], ids=["a host's", "a switch's"])
def test_a_cable_that_loses_packets_for_part_of_the_time_is_named(where, seed):
    site = fabric(seed, routing="static")
    (error,) = assert_blamed(site, faults.bursts_of_loss(site, where)).errors
    assert error.symptom == "lossy"


@pytest.mark.parametrize("topology", [True, False])
def test_a_port_that_is_slow_only_both_ways_at_once_is_named(topology):
    site = fabric(topology=topology, rails=2)
    (error,) = assert_blamed(site, faults.slow_both_ways(site, PORT, 0.4), mode="quick", **BRIEF).errors
    assert "when it sends and receives at once" in error.message


def test_a_fleet_that_is_slow_both_ways_at_once_is_one_fault():
    site = fabric(rails=2)
    for end in site.endpoints:
        faults.slow_both_ways(site, end, 0.4)
    assert [(one.kind, one.certainty) for one in scan(site, "quick", **BRIEF).errors] == [
        ("fleet", "confirmed")
    ]


@pytest.mark.parametrize("topology", [True, False])
@pytest.mark.parametrize("mode", ["quick", "full"])
@pytest.mark.parametrize(("switches", "metres"), [("leaf", 100), ("leaf1", 500)])
def test_long_fibre_makes_no_host_late_and_hides_none(topology, mode, switches, metres):
    site = fabric(hosts=20, leaf_cables=16, routing="static", topology=topology)
    faults.long_fibre(site, switches, metres)
    assert_blamed(site, faults.late_port(site, PORT, 20), mode=mode, **BRIEF)


@pytest.mark.parametrize("seed", range(3))
def test_other_traffic_on_the_uplinks_makes_no_port_stall(seed):
    site = fabric(seed, hosts=32, leaf_cables=8)
    site.tenant_leaves = [1]
    assert [one.message for one in scan(site, "quick").errors if one.kind in ("port", "host")] == []


def test_a_leaf_whose_ports_all_flap_is_one_fault_of_the_switch():
    site = fabric(routing="static")
    result = assert_blamed(site, faults.flapping_leaf(site, 1))
    assert "bad" not in {one.verdict for one in result.results.verdicts}


def test_a_tier_that_carried_no_traffic_does_not_pass():
    site = fabric(routing="adaptive")
    outcomes = scan(site, "quick", **BRIEF).outcomes
    within_leaves = [one for one in outcomes if len({int(host[4:]) // 4 for host in one.trial.hosts}) == 1]
    (error,) = [one for one in blame_outcomes(site, within_leaves, "quick") if one.severity == "error"]
    assert error.message.startswith("No traffic crossed the uplinks of leaf0, leaf1, leaf2 and leaf3")


def test_a_host_that_has_its_leaf_to_itself_is_not_drained_for_the_uplinks():
    site = fabric(routing="sprayed", hosts=8, rails=4, layout="top_of_rack")
    faults.weak_bundle(site, 8, 0.5, both_ways=True)
    results = scan(site, "cover", **BRIEF).results
    assert results.status != "passed"
    assert "bad" not in {one.verdict for one in results.verdicts}


@pytest.mark.parametrize(
    ("scenario", "seed", "kind"),
    [
        ("small-hashed", 5_000_003, "late"),  # Cover gave the port the same partner each time.
        ("small-hashed", 5_000_035, "bursts"),  # Its only lossy flows had collided too.
        ("small-adaptive", 5_000_024, "lossy_link"),  # Most flows crossed it.
        ("small-adaptive", 5_000_081, "uplinks"),  # It slowed most of the other leaves.
        ("small-adaptive", 6_000_045, "late"),  # Its partners on other leaves had shorter fibre than most.
        ("small-adaptive", 6_000_052, "lossy_link"),  # All the flows to one leaf had crossed it.
        ("small-adaptive", 5_000_055, "uplinks"),  # Two leaves were rechecked only through it.
        ("small-sprayed", 1040, "uplinks"),  # Half the leaves were slow, or had a slow partner.
        ("small-adaptive", 1039, "uplinks"),  # A pod with one leaf cannot be told from that leaf.
        ("small-adaptive", 1052, "lossy_link"),  # The same, for loss.
        ("small-adaptive", 1073, "uplinks"),  # Some hosts have a port in each pod.
        (
            "small-adaptive",
            1118,
            "uplinks",
        ),  # Flows within a leaf and between leaves differ, which is no noise.
        ("small-adaptive", 1137, "lossy_link"),  # A rack was blamed beside its leaf.
    ],
)
def test_a_fault_that_hides_among_its_neighbours_is_named(scenario, seed, kind):
    assert attempt(scenario, seed, (kind,), "cover").mistakes() == []


@pytest.mark.parametrize("routing", ["static", "hashed"])
@pytest.mark.parametrize("factor", [2, 4])
def test_a_switch_link_that_is_faster_than_a_host_port_is_filled(routing, factor):
    design = {"routing": routing, "hosts": 32, "leaf_cables": 8, "uplink_factor": factor}
    assert "coverage" not in {one.kind for one in assert_blamed(fabric(**design), **BRIEF).findings}
    site = fabric(**design)
    assert_blamed(site, faults.bad_link(site, 4, 0.4), **BRIEF)


@pytest.mark.parametrize("routing", ["static", "hashed"])
def test_a_full_scan_also_loads_the_links_that_its_pairs_did_not_take(routing):
    site = fabric(routing=routing, rails=2, hosts=8)
    coverage = assert_blamed(site, mode="full", **BRIEF).results.coverage
    assert coverage.switch_links_tested == coverage.switch_links_planned > 0


def test_a_link_that_traffic_can_take_does_not_pass_untested():
    site = fabric(routing="static")
    outcomes = scan(site, "cover", **BRIEF).outcomes
    known = Fabric(site.topology(), site.fleet())
    link = known.links[3]
    kept = [one for one in outcomes if not any(link in known.route(it.from_, it.to) for it in one.plan.flows)]
    (error,) = [one for one in blame_outcomes(site, kept, "cover") if one.severity == "error"]
    assert "did not test" in error.message
    assert f"from {link.from_} to {link.to}" in error.evidence


@pytest.mark.parametrize(("keys", "status"), [({}, "error"), ({"sensitivity_percent": 30}, "passed")])
def test_messages_that_cannot_fill_a_link_need_a_standard_of_their_own(keys, status):
    results = scan(fabric(tiers=1, hosts=6), "quick", outstanding=4, **keys, **BRIEF).results
    (finding,) = [one for one in results.findings if "too small to fill" in one.message]
    assert (results.status, finding.in_doubt) == (status, status == "passed")


def test_an_uplink_that_is_cabled_but_not_routed_over_does_not_pass(monkeypatch):
    site = fabric(routing="hashed")
    topology = site.topology()
    idle = SwitchCable(
        LinkEnd("swp90", "leaf0"), LinkEnd("swp90", "spine0"), 400, 4, "192.0.2.1", "192.0.2.0"
    )
    topology = dataclasses.replace(topology, switch_cables=(*topology.switch_cables, idle))
    monkeypatch.setattr(site, "topology", lambda: topology)
    (error,) = [one for one in scan(site, "cover", **BRIEF).errors if one.kind == "coverage"]
    assert "from leaf0 port swp90 to spine0 port swp90" in error.evidence


def test_a_slower_partner_does_not_clear_a_port_that_is_slow_both_ways():
    assert attempt("hosts", 8_000_286, ("duplex",)).mistakes() == []


@pytest.mark.parametrize("seed", [8_000_043, 8_000_044])
def test_a_port_that_trained_low_does_not_clear_a_slow_fleet(seed):
    assert attempt("hosts", seed, ("any", "any"), "quick", 32).mistakes() == []
