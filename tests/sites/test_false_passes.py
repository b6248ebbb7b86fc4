"""Ways in which later runs once washed a failure out, through the playbooks, on reference cards of a chosen speed."""

import pytest
from _rdmalab.model.fleet import Endpoint
from support.campaigns import Campaign
from support.engine import refnic_path
from support.slurm import slurm_cluster

HOSTS = tuple(f"node{number:04}" for number in range(5))
SLOW, PAIR = HOSTS[1], ",".join(HOSTS[1:3])
# Messages this large leave the cards, and not a busy machine's processors, setting the pace.
STREAM = {"name": "stream", "duration": "300ms", "warmup": "100ms", "traffic": [{"size": "8MiB"}]}
SCAN = {
    **STREAM,
    "name": "scan",
    "traffic": [{"pattern": "scan", "mode": "quick", "size": "8MiB", "floor": "50%", "sensitivity": "50%"}],
}

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def play(user):
    def play(playbook, *arguments, slow=(), **variables):
        """The hosts in `slow` send at 15% of their rate."""
        hosts = {
            name: {
                "rdmalab_environment": {
                    "LD_PRELOAD": str(refnic_path()),
                    "REFNIC_GBPS": "59" if name in slow else "392",
                }
            }
            for name in HOSTS
        }
        inventory = user.inventory(
            hosts, rdmalab_transport="verbs", rdmalab_devices="refnic0", rdmalab_python="/usr/bin/python3"
        )
        return user.play(f"playbooks/{playbook}.yml", "-i", inventory, *arguments, **variables)

    return play


def outcomes_for(user, host):
    return {one["outcome"] for one in user.results()["retest_of"]["findings"] if one["hosts"] == [host]}


def test_nothing_but_a_repair_clears_a_slow_port(user, play):
    retest, slow = {"rdmalab_retest": str(user.results_dir / "latest")}, {"slow": [SLOW]}
    with slurm_cluster(user.folder / "slurm", HOSTS) as slurm:
        user.environment.update(slurm.variables)
        play("run_benchmark", **slow, rdmalab_benchmark=SCAN).fails().says(SLOW)
        play("preflight", **slow).passes().says("in this results folder. repairs.csv lists them")
        play("drain").passes().says(f"Drained {SLOW}")
        play("run_benchmark", **slow, **retest).fails().says(
            "STILL BAD"
        )  # It takes the benchmark that found it.
        for _ in range(2):
            play("run_benchmark", **slow, **retest, rdmalab_benchmark=STREAM).fails()
            assert "fixed" not in outcomes_for(user, SLOW)
        for weaker in ("floor=10%", "size=4KiB"):
            play(
                "run_benchmark", "--limit", PAIR, **slow, **retest, rdmalab_benchmark=SCAN, rdmalab_set=weaker
            ).fails()
            assert "fixed" not in outcomes_for(user, SLOW)
        play("drain", rdmalab_drain_limit="100%").passes()
        assert SLOW in slurm.drained()
        play("sign_off").fails().says("still open")


def test_two_slow_hosts_alone_do_not_clear_each_other(user, play):
    retest = {"rdmalab_benchmark": SCAN, "rdmalab_retest": str(user.results_dir / "latest")}
    play("run_benchmark", slow=HOSTS[1:3], rdmalab_benchmark=SCAN).fails()
    play("run_benchmark", "--limit", PAIR, slow=HOSTS[1:3], **retest).fails().says("Gb/s is expected")
    assert "fixed" not in outcomes_for(user, HOSTS[1]) | outcomes_for(user, HOSTS[2])
    play("run_benchmark", **retest).passes().says("Open faults: None")
    play("sign_off").passes().says("5 of 5 ports")


def test_a_short_retest_does_not_clear_a_burn_ins_outage(user, play):
    night = Campaign(user.results_dir, hosts=len(HOSTS), rails=1)
    night.flaps[Endpoint(SLOW, 0)] = 40_000
    night.ring(43_200)
    short = {
        "rdmalab_benchmark": "burn_in",
        "rdmalab_set": "duration=1s,size=8MiB",
        "rdmalab_retest": night.latest,
    }
    play("run_benchmark", **short).fails().says("found in 12 h 0 min of traffic")


def test_a_regression_is_never_the_baseline_and_a_finished_run_is_not_resumed(user, play):
    latest, latest_passed = user.results_dir / "latest", user.results_dir / "latest_passed"
    gate = ("run_benchmark", "--limit", PAIR)
    play(*gate, rdmalab_benchmark=STREAM).passes()
    good = latest.resolve()
    play(*gate, rdmalab_benchmark=STREAM, rdmalab_resume=str(latest)).fails().says("has finished")
    assert latest.resolve() == good

    retry = {"slow": HOSTS, "rdmalab_benchmark": STREAM, "rdmalab_baseline": str(latest)}
    play(*gate, **retry).fails().says("Regression")
    play("preflight").passes()
    for _ in range(2):
        play(*gate, **retry).fails().says("Regression")
    assert str(latest_passed.resolve()) == user.results()["comparison"]["baseline"] == str(good)
