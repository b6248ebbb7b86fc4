"""Retests that take many simulated scans. tests/unit/campaign has the quick ones."""

from _rdmalab.model.fleet import Endpoint
from simulator import faults
from support.campaigns import Campaign, outcomes

PORT = Endpoint("node0001", 1)
FABRIC = {"hosts": 8, "tiers": 2, "leaf_cables": 4, "topology": True}


def test_many_bad_paths_are_each_followed_on_their_own(tmp_path):
    pairs = [(a, b) for a in range(4) for b in range(8, 12)]

    def plant(site):
        for pair in pairs:
            faults.slow_path(site, *(Endpoint(site.names[one], 0) for one in pair), 0.5)

    campaign = Campaign(tmp_path, plant, hosts=16, rails=1)
    assert campaign.scan("mode=full").open_faults == 16
    del pairs[:5]
    retest = campaign.scan("mode=full", retest=campaign.latest)
    assert (retest.status, outcomes(retest)) == ("failed", ["still_bad"] * 11 + ["fixed"] * 5)
    pairs.clear()
    assert campaign.scan("mode=full", retest=campaign.latest).status == "passed"


def test_a_flap_in_a_scan_is_cleared_by_the_same_scan_and_not_by_a_shorter_one(tmp_path):
    for mode in ("full", "cover"):
        campaign = Campaign(
            tmp_path / mode, lambda site: faults.collapsing_port(site, PORT, link_drops=True), **FABRIC
        )
        assert "flapping" in {one.symptom for one in campaign.scan(f"mode={mode}").repairs}
        campaign.faults.clear()
        assert campaign.scan(f"mode={mode},duration=100ms", retest=campaign.latest).open_faults
        assert campaign.scan(f"mode={mode}", retest=campaign.latest).open_faults == 0


def test_weak_uplinks_are_cleared_only_by_filling_them_again(tmp_path):
    design = {**FABRIC, "hosts": 16, "rails": 1, "routing": "adaptive"}
    campaign = Campaign(tmp_path, lambda site: faults.slow_uplinks(site, 1, 0.3), **design)
    (repair,) = campaign.scan().repairs
    assert repair.part.a.device == "leaf1"
    assert outcomes(campaign.scan(retest=campaign.latest)) == ["still_bad"]
    assert "fixed" not in outcomes(campaign.scan(retest=campaign.latest, hosts=campaign.site().names[3:5]))
    campaign.faults.clear()
    assert campaign.scan(retest=campaign.latest).open_faults == 0
