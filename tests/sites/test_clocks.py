"""Hosts whose wall clocks are wrong, for TLS and for Python alike."""

import subprocess
import sys
import time

import pytest
from sites.machine import need_program
from support.workloads import flow_ops, passed

HOUR_S = 3600


def clock_off_by(offset_s):
    """A host's variables. Only its follower's wall clock moves."""
    command = [need_program("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
    library = subprocess.check_output(command, text=True).strip()
    environment = {"LD_PRELOAD": library, "FAKETIME": f"{offset_s:+}", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    its_time = subprocess.check_output(
        [sys.executable, "-c", "import time; print(time.time())"], env=environment
    )
    assert float(its_time) - time.time() == pytest.approx(offset_s, abs=60)
    return {"rdmalab_environment": environment}


def test_hosts_an_hour_behind_and_ahead_join_and_start_together(user):
    hosts = {"behind": clock_off_by(-HOUR_S), "ahead": clock_off_by(HOUR_S)}
    began = time.time()
    benchmark = {"traffic": [{"pattern": "ring", "size": 64, "count": 100}]}
    user.run("-i", user.inventory(hosts, rdmalab_python=sys.executable), rdmalab_benchmark=benchmark).passes()

    experiment = passed(user.results())
    assert flow_ops(experiment["traffic"][0]) == {("behind", "ahead"): 100, ("ahead", "behind"): 100}
    assert began < experiment["started_at"] < time.time()
    assert experiment["start_spread_s"] < 5
    user.leaves_nothing()
