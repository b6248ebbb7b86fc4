"""Each guide's commands, typed as they stand, on Soft-RoCE. `pytest -s` prints the output that the guides quote."""

import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import manual
from support.browser import chromium, prints_whole
from support.lab_scans import cable_ends
from support.playbooks import TABLE_HEADING, wait_until
from support.slurm import slurm_cluster

from lab.lab import DIR_VARIABLE
from lab.topology import FABRIC_HOSTS, NODES

LONGEST_COMMAND_S = 1200

pytestmark = pytest.mark.timeout(2400)


def follow(reader, command):
    """Type a command, and wait for it to end."""
    play = reader.type(command)
    play.process.wait(LONGEST_COMMAND_S)
    print(f"$ {command}\n{play.output}")
    return play


def errors(reader):
    return [one for one in reader.results()["findings"] if one["severity"] == "error"]


class TestOnACluster:
    @pytest.fixture
    def reader(self, user, clone):
        return manual.install(user, clone)

    @pytest.fixture
    def open_guide(self, lab, reader):
        def open_guide(name, hosts):
            path = lab.write_inventory(reader.folder / "hosts.yml", hosts)
            # The lab's user has no sudo, and needs none to read LLDP.
            reader.write(
                path.name, {**json.loads(path.read_text()), "all": {"vars": {"ansible_become": False}}}
            )
            return manual.open_page(reader, f"docs/guides/{name}.md")

        return open_guide

    def test_one_quick_test(self, reader, open_guide):
        for command in open_guide("quick-test", NODES[:3]):
            follow(reader, command).passes().says("transport verbs").says(TABLE_HEADING)
            assert [one["host"] for one in reader.results()["verdicts"]] == ["node1", "node2"]

    def test_a_first_run_on_hardware(self, reader, open_guide):
        (command,) = open_guide("first-run-on-hardware", NODES[:3])
        follow(reader, command).passes().says("ib_send_lat").says("first_run.json")

    def test_gating_a_change(self, lab, reader, open_guide):
        before, after = open_guide("gate-a-change", NODES[:2])
        # A busy guest is late to acknowledge, and netem's delay reorders packets between its two processors.
        # Each uses up retries, but Soft-RoCE takes 7 to mean no limit.
        reader.write(
            "gate.yml",
            (reader.folder / "gate.yml").read_text().replace("64KiB", "64KiB, timeout: 16, retries: 7"),
        )
        follow(reader, before).passes()
        passed = (reader.results_dir / "latest_passed").resolve()
        with lab.fault("node2", delay_ms=2):
            follow(reader, after).fails().says("ERROR: Regression: ping.").says("Status: failed")
        assert (reader.results_dir / "latest_passed").resolve() == passed
        assert "<failure" in (reader.results_dir / "latest" / "junit.xml").read_text()

    def test_congestion(self, reader, open_guide):
        plain, by_class, limited = open_guide("congestion", NODES[:5])
        follow(reader, plain).passes().says("probe p99 is").says("probe bandwidth is")
        follow(reader, by_class).passes().says("probe (DSCP 46) beside incast (DSCP 26")
        # Three hosts' load leaves the probes far less than half of the guest's two processors.
        follow(reader, limited).fails().says("50% of idle")

    def test_burn_in(self, lab, reader, open_guide):
        run, status, report, drain = open_guide("burn-in", NODES[:3])
        night = reader.type(run)
        journal = reader.results_dir / "latest" / "journal.jsonl"
        wait_until(lambda: journal.exists() and '"Sighted"' in journal.read_text(), "the first samples")
        with lab.link_down("node2"):
            night.says("node2 rail 0: IBV_EVENT_PORT_ERR")
        night.says("node2 rail 0: IBV_EVENT_PORT_ACTIVE")
        follow(reader, status).passes().says("burn_in")
        follow(reader, report)
        assert (reader.results_dir / "latest" / "so-far" / "report.html").exists()

        night.process.send_signal(signal.SIGINT)
        print(night.fails().output)
        reader.leaves_nothing()
        assert [one["host"] for one in reader.results()["verdicts"] if one["verdict"] == "bad"] == ["node2"]
        with slurm_cluster(reader.folder / "slurm", NODES) as slurm:
            reader.environment.update(slurm.variables)
            follow(reader, drain).passes()
            assert list(slurm.drained()) == ["node2"]

    @pytest.mark.timeout(3600)
    def test_accepting_a_cluster(self, lab, reader, open_guide):
        preflight, discover, check, scan, discover_again, retest, burn_in, sign_off, history = open_guide(
            "accept-a-cluster", FABRIC_HOSTS
        )
        # With the usual window, the guest's queues are so long that a flow can complete nothing for a second.
        night = (reader.folder / "night.yml").read_text().replace("=12h", "=1m,size=4KiB,outstanding=16")
        reader.write("night.yml", night.replace("12h", "1m"))
        # Five hosts and seven switches share two emulated processors.
        inventory = json.loads((reader.folder / "hosts.yml").read_text())
        inventory["all"]["vars"].update(rdmalab_keep=True, rdmalab_patience="2m")
        reader.write("hosts.yml", inventory)

        def still_open():
            follow(reader, sign_off).fails()
            with (reader.results_dir / "repairs.csv").open(encoding="utf-8-sig") as file:
                rows = [row for row in csv.DictReader(file) if row["state"] == "open"]
            return {f"{row['a_device']} to {row['b_device']} {row['b_port']}" for row in rows}

        rest = {"gpu3 to leaf2 swp2", "leaf1 to spine2 swp1"}
        with lab.fault("gpu3:1", loss_percent=5), lab.fault("leaf1:spine2", loss_percent=3):
            with lab.fault("gpu2:0", loss_percent=5):
                follow(reader, preflight)
                follow(reader, discover).passes().says("7 switches")
                follow(reader, check).passes().says("Plan of acceptance")
                follow(reader, scan).fails().says("Repairs, rack by rack")
                assert still_open() >= {"gpu2 to leaf1 swp3", *rest}
            follow(reader, discover_again).passes()
            follow(reader, retest).fails().says("STILL BAD").says("FIXED")
            assert still_open() & {"gpu2 to leaf1 swp3", *rest} == rest
        follow(reader, discover_again).passes()
        follow(reader, retest).passes().says("Open faults: None")
        follow(reader, sign_off).fails().says("of burn-in")
        follow(reader, burn_in).passes()
        follow(reader, sign_off).passes().says("10 of 10 ports").says("24 of 24")
        follow(reader, history).passes().says("22 cables")

        signed = json.loads((reader.results_dir / "sign-off.json").read_text())
        with chromium() as browser:
            page = browser.new_page()
            page.goto((reader.results_dir / "sign-off.html").as_uri())
            paper = prints_whole(page, reader.folder / "sign-off.pdf")
        for text in (
            "PASSED",
            "Signature",
            *(one["sha256"] for one in signed["runs"]),
            *(one["id"] for one in signed["faults"]),
        ):
            assert text in paper

    def test_finding_confirming_and_repairing_a_bad_cable(self, lab, reader, open_guide):
        discover, scan, discover_again, retest = open_guide("find-a-bad-cable", FABRIC_HOSTS)
        with lab.fault("leaf1:spine2", towards="spine2", loss_percent=2):
            follow(reader, discover).passes()
            output = follow(reader, scan).fails().output
            (error,) = errors(reader)
            assert cable_ends(error) == [(("leaf1", "swp6"), ("spine2", "swp1"))]

            (server, listen), (client, dial) = re.findall(r"^# on (\S+)\n(.*)", output, re.MULTILINE)
            with subprocess.Popen([*lab.ssh_command(server), listen]) as listening:
                wait_until(lambda: ":18515 " in lab.run("guest", "ss -ltn").stdout, "perftest listens")
                assert "BW average" in lab.run(client, dial).stdout
            assert listening.returncode == 0
        follow(reader, discover_again).passes()
        follow(reader, retest).passes().says("FIXED")


class TestInAClone:
    """These boot a lab of their own."""

    @pytest.fixture
    def reader(self, user, clone):
        (clone / ".venv").symlink_to(Path(sys.prefix))
        user.environment[DIR_VARIABLE] = str(user.folder / "lab")
        yield user
        user.type(".venv/bin/python -m lab down").passes()
        (clone / ".venv").unlink()

    def test_the_readme_names_the_bad_cable(self, reader):
        demo = manual.commands("README.md", "sh")[:3]
        assert manual.commands("docs/guides/find-a-bad-cable.md", "sh")[:3] == demo
        up, fault, scan = demo
        follow(reader, up).passes()
        follow(reader, fault).passes()
        follow(reader, scan).fails().says("ERROR: The port at node2 rail 0")

    def test_a_priority_queue(self, reader):
        *set_up, run, down = manual.commands("docs/guides/congestion.md", "sh")
        for command in set_up:
            follow(reader, command).passes()
        follow(reader, run).passes().says("probe (DSCP 46) beside load (DSCP 0")
        follow(reader, down).passes()
