"""`burn_in` on real Soft-RoCE, from the pulled cable to the drained node."""

import contextlib
import json
import os
import re
import signal
import time

import pytest
from support.browser import chromium
from support.cluster import wait_for
from support.lab_scans import LONGEST_SCAN_S, cable_ends
from support.playbooks import ROOT, User
from support.slurm import slurm_cluster

from lab.lab import borrowed_lab
from lab.topology import FABRIC_HOSTS, find_port

HOSTS = ("node1", "node2", "node3")
# A low rate and patient retries, since the guest is emulated.
SETTINGS = "duration=120s,rate=20/s,size=4KiB,timeout=17,gid_subnet=198.18.0.0/24"
FLOWS_OF_A_PORT = 4
NIGHT_S = 420  # Time enough for a busy guest to recover from each trouble before the next.

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def lab():
    with borrowed_lab() as running:
        yield running


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path, ROOT, tmp_path / "cache")
    yield user
    user.clean_up()


@pytest.fixture
def move_gid(lab):
    """The flows use a second address of each port. The function brings node2's back at another GID index."""
    lab.start(HOSTS)
    filler = f"ip address {{}} 198.19.0.1/32 dev {find_port('node2', 0).link}"

    def index():
        return lab.run(
            "guest", "grep -l c612:0002 /sys/class/infiniband/*/ports/1/gids/* 2>/dev/null; true"
        ).stdout

    with contextlib.ExitStack() as others, contextlib.ExitStack() as own:
        for host in HOSTS:
            (own if host == "node2" else others).enter_context(lab.second_address(host))

        def move():
            before = index()
            own.close()
            lab.run("guest", filler.format("add"))
            others.callback(lab.run, "guest", filler.format("del"))
            own.enter_context(lab.second_address("node2"))
            wait_for(lambda: index() not in ("", before), "the GID to move")

        yield move


def test_three_flaps_of_one_link_are_three_outages_one_blamed_port_and_one_drained_node(lab, move_gid, user):
    inventory = lab.write_inventory(user.folder / "inventory.yml", HOSTS)
    play = user.play(
        "run_benchmark.yml",
        "-i",
        inventory,
        rdmalab_benchmark="burn_in",
        rdmalab_set=SETTINGS,
        rdmalab_tunnel=True,
    )
    journal = user.results_dir / "latest" / "journal.jsonl"

    def wait_until_said(words, times):
        wait_for(lambda: play.output.count(words) >= times or play.process.poll() is not None, words)
        assert play.output.count(words) == times, play.output

    wait_for(
        lambda: (journal.exists() and '"Sighted"' in journal.read_text()) or play.process.poll(),
        "the first samples",
        600,
    )
    pulled_at = []
    for flap in (1, 2, 3):
        time.sleep(2)
        pulled_at.append(time.time())
        with lab.link_down("node2"):
            wait_until_said(" is out: ", flap * FLOWS_OF_A_PORT)
            if flap == 3:
                move_gid()
        wait_until_said(" is back after ", flap * FLOWS_OF_A_PORT)
    assert play.process.wait(300) != 0
    print(play.output)

    assert len(re.findall(r"\d\d:\d\d:\d\d  node2 rail 0: IBV_EVENT_PORT_ERR", play.output)) == 3
    results = user.results()
    [experiment] = results["experiments"]
    outages = experiment["outages"]
    assert [(len(one["flows"]), one["recovered"]) for one in outages] == [(FLOWS_OF_A_PORT, True)] * 3
    assert [one["time"] for one in outages] == pytest.approx(pulled_at, abs=4)
    for flow in experiment["traffic"][0]["flows"]:
        assert flow["status"] == ("failed" if "node2" in (flow["from"], flow["to"]) else "passed")
        assert flow["series"][-1]["ops"] > 0
    [error] = [one for one in results["findings"] if one["severity"] == "error"]
    assert [(port["host"], port["rail"]) for port in error["ports"]] == [("node2", 0)]
    assert "had 3 outages" in error["message"]
    assert (results["status"], [one["verdict"] for one in results["verdicts"]]) == (
        "failed",
        ["good", "bad", "good"],
    )

    with slurm_cluster(user.folder / "slurm", HOSTS) as slurm:
        user.environment.update(slurm.variables)
        user.play("playbooks/drain.yml", rdmalab_drain_limit="50%").passes()
        [(node, reason)] = slurm.drained().items()
    assert node == "node2" and "had 3 outages" in reason


@pytest.mark.timeout(1800)
def test_one_night_outlives_five_kinds_of_trouble_and_reports_each_once(lab, user):
    inventory = lab.write_inventory(user.folder / "inventory.yml", FABRIC_HOSTS)
    variables = {"rdmalab_topology": str(user.folder / "topology"), "rdmalab_tunnel": True}
    discover = user.play("playbooks/discover.yml", "-i", inventory, **variables)
    discover.process.wait(LONGEST_SCAN_S)
    discover.passes()
    settings = f"duration={NIGHT_S}s,rate=10/s,size=4KiB,timeout=17"
    play = user.run(
        "-i",
        inventory,
        rdmalab_benchmark="burn_in",
        rdmalab_set=settings,
        rdmalab_patience="25s",
        **variables,
    )

    def after(words, times=1):
        wait_for(lambda: play.output.count(words) >= times or play.process.poll() is not None, words, 600)
        assert play.output.count(words) >= times, play.output
        time.sleep(5)

    after("b/s")
    (ready,) = user.state.glob("*-leader/ready.json")
    leader = json.loads(ready.read_text())["pid"]
    os.kill(leader, signal.SIGSTOP)
    time.sleep(15)
    os.kill(leader, signal.SIGCONT)
    with lab.link_down("gpu1"):
        after(" is out: ")
    after(" is back after ", play.output.count(" is out: "))
    with lab.fault("leaf3:spine2", pulled=True):
        time.sleep(10)
    time.sleep(10)
    follower = json.loads(lab.run("gpu4", "cat /tmp/rdmalab-*/*-gpu4-*/ready.json").stdout)["pid"]
    lab.run("gpu4", f"kill -KILL {follower}")
    after("gpu4 is back, and rejoins")
    lab.power_off("gpu2")
    after("gpu2 cannot be started again yet")
    lab.start(["gpu2"])
    after("gpu2 is back, and rejoins")
    assert play.process.wait(LONGEST_SCAN_S) != 0
    print(play.output)

    results = user.results()
    errors = {
        (one["symptom"], *one["hosts"]): one for one in results["findings"] if one["severity"] == "error"
    }
    assert sum(one["severity"] == "error" for one in results["findings"]) == 4
    assert set(errors) == {("flapping", "gpu1"), ("flapping",), ("lost", "gpu2"), ("lost", "gpu4")}
    assert "cabled to leaf1 port swp1" in errors["flapping", "gpu1"]["message"]
    assert {frozenset(ends) for ends in cable_ends(errors["flapping",])} == {
        frozenset({("leaf3", "swp6"), ("spine2", "swp3")})
    }
    uplink = errors["flapping",]
    assert re.search("counted 1 flap between .* into the run", " ".join(uplink["evidence"])), uplink
    assert [one["verdict"] for one in results["verdicts"]] == [
        "bad",
        "not_tested",
        "good",
        "not_tested",
        "good",
    ]
    [experiment] = results["experiments"]
    assert {(one["host"], one["rejoined"]) for one in experiment["absences"]} == {
        ("gpu2", True),
        ("gpu4", True),
    }
    assert experiment["measured_s"] == NIGHT_S
    with chromium() as browser:
        page = browser.new_page()
        page.goto((user.results_dir / "latest" / "report.html").as_uri())
        text = page.inner_text("body")
    assert all(one["message"] in text for one in errors.values())
