"""Far more hosts than Ansible has forks."""

import sys

import pytest
from support.playbooks import TABLE_HEADING
from support.workloads import flow_ops, passed

HOSTS = [f"node{number:02}" for number in range(1, 65)]
DEADLINE_S = 900


@pytest.mark.timeout(DEADLINE_S + 300)
def test_a_whole_run_on_64_hosts_at_the_default_forks(user):
    inventory = user.inventory({"node[01:64]": {}}, rdmalab_python=sys.executable)
    benchmark = {"traffic": [{"pattern": "ring", "size": "4KiB", "count": 100, "validate": True}]}
    play = user.run("-i", inventory, rdmalab_benchmark=benchmark)
    play.process.wait(DEADLINE_S)

    (ring,) = passed(user.results())["traffic"]
    assert flow_ops(ring) == dict.fromkeys(zip(HOSTS, [*HOSTS[1:], HOSTS[0]]), 100)
    assert play.passes().output.count(TABLE_HEADING) == 1
    user.leaves_nothing()
