"""Inventories as sites write them."""

import json
import sys

import pytest
from sites.machine import unplug
from support.sshd import sshd
from support.workloads import flow_ops, passed

INI = """
[left]
n[08:10].invalid rdmalab_rack=1

[right]
gpu-[a:b].invalid rdmalab_rack=2

[storage]
disk.invalid ansible_connection=local

[followers:children]
left
right

[followers:vars]
ansible_connection=local
ansible_python_interpreter={{ ansible_playbook_python }}
rdmalab_transport=tcp
rdmalab_addresses=127.0.0.1,127.0.0.2
rdmalab_keep=false
"""

YAML = """
storage:
  hosts:
    disk.invalid: {ansible_connection: local}
followers:
  children:
    left:
      hosts:
        n[08:10].invalid: {rdmalab_rack: 1}
    right:
      hosts:
        gpu-[a:b].invalid: {rdmalab_rack: 2}
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    rdmalab_transport: [tcp]
    rdmalab_addresses: [127.0.0.1, 127.0.0.2]
    rdmalab_keep: false
"""


@pytest.mark.parametrize(("name", "text"), [("hosts.ini", INI), ("hosts.yml", YAML)], ids=["ini", "yaml"])
def test_ranges_groups_and_limit_with_names_that_do_not_resolve(user, wheels, name, text):
    unplug(user)
    benchmark = {"traffic": [{"pattern": "incast", "from": "left", "to": "right", "count": 100}]}
    site = ("-i", user.write(name, text), "--limit", "all:!n09.invalid:!gpu-a.invalid")
    user.run(*site, rdmalab_benchmark=benchmark, rdmalab_wheels=wheels).passes()

    results = user.results()
    racks = {host["name"]: host["rack"] for host in results["fleet"]}
    assert racks == {"n08.invalid": "1", "n10.invalid": "1", "gpu-b.invalid": "2"}
    flows = passed(results)["traffic"][0]["flows"]
    assert {(flow["from"], flow["to"], flow["rail"], flow["ops"]) for flow in flows} == {
        (source, "gpu-b.invalid", rail, 100) for source in ("n08.invalid", "n10.invalid") for rail in (0, 1)
    }
    user.leaves_nothing()


@pytest.fixture
def over_ssh_on_ipv6(user):
    with sshd(user, "::1") as variables:
        yield variables


@pytest.mark.parametrize(
    ("route", "dialled"),
    [
        ({"rdmalab_leader_address": "::1", "rdmalab_tunnel": False}, "[::1]"),
        ({"rdmalab_tunnel": True}, "127.0.0.1"),
    ],
    ids=["direct", "tunnel"],
)
def test_ssh_control_and_data_on_ipv6(user, over_ssh_on_ipv6, route, dialled):
    # A host may be named by its address, colons and all.
    hosts = {"::1": {}, "alias.invalid": {}}
    variables = {**over_ssh_on_ipv6, **route, "rdmalab_addresses": "::1", "rdmalab_python": sys.executable}
    user.run("-i", user.inventory(hosts, **variables)).passes()

    results = user.results()
    assert flow_ops(passed(results)["traffic"][0]) == {("::1", "alias.invalid"): 100}
    assert [host["addresses"] for host in results["fleet"]] == [["::1"]] * 2
    settings = [json.loads(file.read_text()) for file in user.state.glob("*/settings.json")]
    assert [its["leader"].rpartition(":")[0] for its in settings if "leader" in its] == [dialled] * 2
    user.leaves_nothing()
