"""Blame on real Soft-RoCE, while other work competes for the processors."""

import contextlib
import os
import subprocess
import sys
import time

import pytest
from support.lab_scans import LabScans, cable_ends
from support.playbooks import User

from lab.topology import DEFAULT_HOSTS, FABRIC_HOSTS

COVER = "mode=cover,duration=0.5s"

pytestmark = pytest.mark.timeout(3600)


@pytest.fixture(scope="module", autouse=True)
def cpu_load():
    """It leaves less than one processor for each of the guest's two."""
    with contextlib.ExitStack() as stack:
        for _ in range(max(1, len(os.sched_getaffinity(0)) - 1)):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(spinner.kill)
        yield


def scans_of(hosts):
    @pytest.fixture(scope="class")
    @classmethod
    def fixture(_cls, lab, tmp_path_factory, clone, cache):
        user = User(tmp_path_factory.mktemp("scans"), clone, cache)
        yield LabScans(lab, user, hosts)
        user.clean_up()

    return fixture


def ports(error):
    return [(port["host"], port["rail"]) for port in error["ports"]]


class TestHostPorts:
    scans = scans_of(DEFAULT_HOSTS)

    @pytest.mark.parametrize("repeat", range(10))
    def test_a_healthy_scan_blames_nothing(self, scans, repeat):
        assert scans.errors() == []

    @pytest.mark.parametrize("fault", [{"rate_mbps": 5}, {"loss_percent": 2}], ids=["slow", "lossy"])
    def test_a_bad_cable_is_one_error(self, lab, scans, fault):
        with lab.fault("node2", **fault):
            (error,) = scans.errors()
        assert ports(error) == [("node2", 0)]
        assert "carries no traffic" not in error["message"]

    def test_a_flap_is_one_error(self, lab, scans):
        before = lab.link_counters("node3")
        play = scans.start()
        while lab.link_counters("node3")["tx_bytes"] < before["tx_bytes"] + 2_000_000:
            assert play.process.poll() is None, play.output
        with lab.link_down("node3"):
            time.sleep(1)
        (error,) = scans.errors_of(play)
        assert ports(error) == [("node3", 0)]


class TestSwitchLinks:
    scans = scans_of(FABRIC_HOSTS)

    @pytest.mark.parametrize("fault", [{"rate_mbps": 1}, {"loss_percent": 2}], ids=["slow", "lossy"])
    def test_a_bad_uplink_is_named_by_both_ends(self, lab, scans, fault):
        with lab.fault("leaf1:spine2", towards="spine2", **fault):
            (error,) = scans.errors(COVER)
        assert cable_ends(error) == [(("leaf1", "swp6"), ("spine2", "swp1"))]
        assert "The cable from leaf1 port swp6 to spine2 port swp1" in error["message"]

    @pytest.mark.parametrize("repeat", range(10))
    def test_the_healthy_fabric_passes(self, scans, repeat):
        assert scans.errors(COVER) == []
        coverage = scans.user.results()["coverage"]
        assert coverage["switch_links_tested"] == coverage["switch_links_planned"] == 24
