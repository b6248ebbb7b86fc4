"""Ways in which later runs once washed a failure out, through the playbooks, on Soft-RoCE."""

import json

import pytest
from support.lab_scans import LONGEST_SCAN_S
from support.playbooks import wait_until
from support.slurm import slurm_cluster

from lab.topology import NODES

HOSTS = NODES[:5]
SCAN = {"rdmalab_benchmark": "lab/scan.yml", "rdmalab_set": "mode=quick,floor=20Mb/s"}
GATE = {"name": "gate", "repeats": 4, "traffic": [{"pattern": "pingpong", "duration": "300ms", "warmup": 0}]}

pytestmark = pytest.mark.timeout(2400)


@pytest.fixture
def play(lab, user):
    inventory = lab.write_inventory(user.folder / "inventory.yml", HOSTS)

    def play(playbook="run_benchmark", *arguments, **variables):
        started = user.play(
            f"playbooks/{playbook}.yml", "-i", inventory, *arguments, rdmalab_keep=True, **variables
        )
        started.process.wait(LONGEST_SCAN_S)
        return started

    return play


def outcomes_for(user, host):
    return {one["outcome"] for one in user.results()["retest_of"]["findings"] if one["hosts"] == [host]}


def test_nothing_but_a_repair_clears_a_slow_port(lab, user, play):
    retest = {"rdmalab_retest": str(user.results_dir / "latest")}
    with slurm_cluster(user.folder / "slurm", HOSTS) as slurm:
        user.environment.update(slurm.variables)
        with lab.fault("node2", rate_mbps=5):
            play(**SCAN).fails().says("node2")
            play("preflight").passes().says("in this results folder. repairs.csv lists them")
            play("drain").passes().says("Drained node2")
            play(**retest).fails().says(
                "STILL BAD"
            )  # With no benchmark it takes the one that found the fault.
            for _ in range(2):
                play(rdmalab_benchmark=GATE, rdmalab_set="repeats=1", **retest).fails().says(
                    "this run has no scan"
                )
            for weaker in ("floor=1Mb/s", "floor=20Mb/s,size=64B"):
                play(
                    "run_benchmark", "--limit", "node1,node2", **{**SCAN, "rdmalab_set": weaker}, **retest
                ).fails()
                assert "fixed" not in outcomes_for(user, "node2")
            play("drain").passes()
            assert list(slurm.drained()) == ["node2"]
            play("sign_off").fails().says("still open")


def test_two_slow_hosts_alone_do_not_clear_each_other(lab, user, play):
    retest = {"rdmalab_benchmark": "lab/scan.yml", "rdmalab_retest": str(user.results_dir / "latest")}
    with lab.fault("node1", rate_mbps=5), lab.fault("node2", rate_mbps=5):
        play(rdmalab_benchmark="lab/scan.yml").fails()
        play("run_benchmark", "--limit", "node1,node2", **retest).fails().says("Mb/s is expected")
        assert "fixed" not in outcomes_for(user, "node1") | outcomes_for(user, "node2")
    play(**retest)
    assert outcomes_for(user, "node1") == outcomes_for(user, "node2") == {"fixed"}


def test_a_short_retest_does_not_clear_a_burn_ins_outage(lab, user, play):
    latest = user.results_dir / "latest"
    burn_in = {
        "rdmalab_benchmark": "burn_in",
        "rdmalab_set": "duration=40s,rate=1Mb/s,size=4KiB,outstanding=4",
    }
    inventory = lab.write_inventory(user.folder / "three.yml", HOSTS[:3])
    night = user.play("playbooks/run_benchmark.yml", "-i", inventory, **burn_in)
    journal = latest / "journal.jsonl"
    wait_until(lambda: journal.exists() and '"Sighted"' in journal.read_text(), "the first samples")
    with lab.link_down("node2"):
        night.says("node2 rail 0: IBV_EVENT_PORT_ERR")
    night.fails()
    short = {
        **burn_in,
        "rdmalab_set": burn_in["rdmalab_set"].replace("40s", "1s"),
        "rdmalab_retest": str(latest),
    }
    play(**short).fails().says("This run watched it for 1")
    play(rdmalab_retest=str(latest)).passes().says("FIXED").says("Open faults: None")


def test_a_regression_is_never_the_baseline_and_a_finished_run_is_not_resumed(lab, user, play):
    latest, latest_passed = user.results_dir / "latest", user.results_dir / "latest_passed"
    gate = ("run_benchmark", "--limit", "node1,node2")
    play(*gate, rdmalab_benchmark=GATE).passes()
    good = latest.resolve()
    play(*gate, rdmalab_benchmark=GATE, rdmalab_resume=str(latest)).fails().says("has finished")
    assert latest.resolve() == good
    with lab.fault("node2", delay_ms=30):
        play(*gate, rdmalab_benchmark=GATE).passes()
        play("compare", rdmalab_baseline=str(good)).fails().says("Regression")
        assert latest_passed.resolve() == good
        play(*gate, rdmalab_benchmark=GATE, rdmalab_baseline=str(latest)).fails().says("Regression")
        play("preflight").passes()
        for _ in range(2):
            play(*gate, rdmalab_benchmark=GATE, rdmalab_baseline=str(latest)).fails().says("Regression")
    assert latest_passed.resolve() == good
    assert json.loads((latest / "results.json").read_text())["comparison"]["baseline"] == str(good)
