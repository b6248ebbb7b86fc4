"""Whole runs that have a cabling plan, on the simulated cluster."""

import csv
from dataclasses import replace
from pathlib import Path

import pytest
from _rdmalab.fabric.plan.joining import with_plan
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Endpoint
from simulator import faults
from support.cabling import HEADER, plan_text, swapped
from support.campaigns import Campaign, outcomes


@pytest.fixture
def campaign(tmp_path):
    return Campaign(tmp_path / "results", hosts=12, tiers=2, leaf_cables=4, topology=True, racks=False)


def cables_of(site):
    topology, fleet = site.topology(), site.fleet()
    return [
        *(
            (c.switch_end.switch, c.switch_end.port, end.host, fleet[end.host].ports[end.rail].device)
            for end, c in Fabric(topology, fleet).host_cables.items()
        ),
        *((c.a.switch, c.a.port, c.b.switch, c.b.port) for c in topology.switch_cables),
    ]


def planned(campaign, change=list, gbps=400):
    """The site's topology, with a plan that `change` makes of its own cables."""
    site, path = campaign.site(), campaign.results_dir.with_name("plan.csv")
    rows = [(*cable, gbps, f"c{n}", "R7", "U41", "R8", 3) for n, cable in enumerate(change(cables_of(site)))]
    path.write_text(plan_text(rows, f"{HEADER},speed,label,a_rack,a_unit,b_rack,b_unit"))
    return with_plan(site.topology(), path, site.names)[0]


def errors(results):
    return [one for one in results.findings if one.severity == "error"]


def test_a_pass_states_the_plan_and_its_rates(campaign):
    results = campaign.preflight(topology=planned(campaign))
    assert (results.status, results.criteria.plan.cables) == ("passed", len(cables_of(campaign.site())))
    assert {rate.standard for rate in results.criteria.link_rates} == {"plan"}


def test_a_fleet_that_trained_low_everywhere_fails_only_against_the_plan(campaign):
    assert campaign.preflight().status == "passed"
    [error] = errors(campaign.preflight(topology=planned(campaign, gbps=800)))
    assert (error.symptom, error.place.kind, error.expected_gbps) == ("trained_low", "fleet", 800)


def test_the_repair_list_has_the_plans_racks_units_and_labels(campaign):
    campaign.faults.append(lambda site: faults.trained_low(site, Endpoint("node0000", 0)))
    results = campaign.preflight(topology=planned(campaign))
    [error] = errors(results)
    assert "the cabling plan says 400" in error.message
    with (Path(results.run_dir) / "repairs.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert [row[key] for key in ("a_rack", "a_unit", "b_rack", "b_unit", "label")] == [
        "R8",
        "3",
        "R7",
        "41",
        "c0",
    ]


def test_a_swap_is_cleared_only_by_a_run_that_has_a_plan(campaign):
    crossed = planned(campaign, lambda cables: swapped(cables, cables[-1][:2], cables[-2][:2]))
    [error] = errors(campaign.scan(topology=crossed))
    assert error.action.startswith("Swap these two ends")
    assert outcomes(campaign.scan(retest=campaign.latest)) == ["not_tested"]
    assert outcomes(campaign.scan(retest=campaign.latest, topology=planned(campaign))) == ["fixed"]


def test_a_swap_is_not_cleared_by_a_plan_that_leaves_its_cables_out(campaign):
    crossed = planned(campaign, lambda cables: swapped(cables, cables[-1][:2], cables[-2][:2]))
    campaign.scan(topology=crossed)
    only_hosts = planned(campaign, lambda cables: cables[:24])
    assert outcomes(campaign.scan(retest=campaign.latest, topology=only_hosts)) == ["not_tested"]


def test_a_low_rate_is_not_cleared_by_a_plan_that_gives_no_rates(campaign):
    campaign.preflight(topology=planned(campaign, gbps=800))
    retest = campaign.scan(retest=campaign.latest, topology=planned(campaign, gbps=""))
    assert "fixed" not in outcomes(retest)


def test_the_scan_fills_the_uplinks_that_only_the_plan_knows(tmp_path):
    design = {"hosts": 16, "rails": 1, "tiers": 2, "leaf_cables": 4, "routing": "sprayed", "racks": False}
    campaign = Campaign(tmp_path / "results", topology=True, **design)
    whole = planned(campaign)
    leaves = (replace(one, fully_known=False) for one in whole.switches if one.name.startswith("leaf"))
    leaves_only = replace(whole, switches=tuple(leaves), switch_cables=())
    assert errors(campaign.scan("mode=cover", topology=leaves_only)) == []
    campaign.faults.append(lambda site: faults.slow_uplinks(site, 0, 0.4))
    [error] = errors(campaign.scan("mode=cover", topology=leaves_only))
    assert (error.place.kind, error.symptom) == ("uplinks", "slow")
