"""The playbooks that read a series of stored runs."""

import json
from pathlib import Path

from _rdmalab.model.fleet import Endpoint
from simulator.faults import slow_cable
from support.campaigns import Campaign


def test_two_folders_are_signed_off_once_the_fault_is_accepted(user):
    slow = Campaign(user.results_dir, lambda site: slow_cable(site, Endpoint("node0001", 0), 0.5))
    names = slow.site().names
    (repair,) = slow.scan(hosts=names[:3]).repairs
    Campaign(user.folder / "pod 2").scan(hosts=names[3:])
    folders = {"rdmalab_results_dir": [str(user.results_dir), str(user.folder / "pod 2")]}
    user.play("playbooks/sign_off.yml", **folders).fails().says("1 fault still open").says("12 of 12 ports")
    user.play("playbooks/sign_off.yml", **folders, rdmalab_accept={repair.id: "On order."}).passes()
    signed = json.loads((user.results_dir / "sign-off.json").read_text())
    assert [(one["id"], one["state"]) for one in signed["faults"]] == [(repair.id, "accepted")]
    user.play("playbooks/history.yml", **folders).passes().says("12 cables in 2 runs")


def test_a_run_that_compare_fails_is_no_longer_latest_passed(user):
    campaign = Campaign(user.results_dir, hosts=3)
    good, _ = campaign.ring(), campaign.ring(gbps=100)
    user.play("playbooks/compare.yml", rdmalab_baseline=good.run_dir).fails().says("Regression")
    assert (user.results_dir / "latest_passed").resolve() == Path(good.run_dir)
    assert campaign.ring(gbps=100, baseline=campaign.latest).status == "failed"
