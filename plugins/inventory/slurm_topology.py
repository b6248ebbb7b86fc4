"""Hosts, groups and racks from Slurm's topology."""

from __future__ import annotations

DOCUMENTATION = r"""
name: slurm_topology
short_description: Hosts, groups and racks from Slurm's topology
version_added: 0.1.0
author: The rdmalab.bench contributors
description:
  - Reads the switches, blocks, rings or toruses of Slurm's C(topology.conf) or C(topology.yaml), or of a saved
    output of C(scontrol show topology). Slurm need not be installed.
  - Each node becomes a host, and each switch or block a group that holds everything under it.
  - A host's C(rdmalab_rack) is the first leaf switch or block that lists it.
  - The inventory source is a YAML file that names this plugin. If the plugin is enabled, the source may
    instead be a file whose name ends in C(topology.conf), or Slurm's own C(topology.yaml).
extends_documentation_fragment:
  - ansible.builtin.constructed
options:
  plugin:
    description: The name of this plugin.
    type: str
    choices: [rdmalab.bench.slurm_topology]
  path:
    description:
      - The topology file. A relative path starts at the folder of the inventory source.
      - As in Slurm, a C(topology.yaml) beside a C(topology.conf) is read in its place, if O(path) is left out.
    type: str
    default: /etc/slurm/topology.conf
  topology:
    description: Which topology of a C(topology.yaml) to read. By default the cluster's default, or else the first.
    type: str
    version_added: 0.2.0
  group_prefix:
    description: Text to put before each group's name. Characters that Ansible forbids in one become C(_).
    type: str
    default: ""
"""

EXAMPLES = r"""
# slurm.yml, for: ansible-playbook -i slurm.yml rdmalab.bench.run_benchmark
plugin: rdmalab.bench.slurm_topology
path: /etc/slurm/topology.conf
groups:
  followers: inventory_hostname.startswith('gpu')
"""

import re
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError

from ..plugin_utils._inventory.constructed import ConstructedInventory
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.slurm.topology import SlurmSwitch, racks, read_topology
from ..plugin_utils._rdmalab.text_files import read_text


class InventoryModule(ConstructedInventory):
    NAME = "rdmalab.bench.slurm_topology"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith(("topology.conf", ".yml", ".yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        topology = Path(path)
        try:
            if _is_slurms_own(topology):
                self.set_options()
            else:
                config = self._read_config_data(path)
                topology = topology.parent / Path(self.get_option("path")).expanduser()
                if "path" not in config and topology.with_suffix(".yaml").exists():
                    topology = topology.with_suffix(".yaml")
            switches = read_topology(topology, self.get_option("topology"))
            groups = _group_names(switches, self.get_option("group_prefix"))
        except RdmalabError as error:
            raise AnsibleParserError(str(error)) from None
        self._add_groups(switches, groups)
        for host, rack in racks(switches).items():
            self.inventory.set_variable(host, "rdmalab_rack", rack)
            self.construct(host)

    def _add_groups(self, switches: list[SlurmSwitch], groups: dict[str, str]) -> None:
        for group in groups.values():
            self.inventory.add_group(group)
        for switch in switches:
            for node in switch.nodes:
                self.inventory.add_host(node, group=groups[switch.name])
            for child in switch.switches:
                self.inventory.add_child(groups[switch.name], groups[child])


def _is_slurms_own(source: Path) -> bool:
    """A source of ours may be called topology.yaml too, but it names this plugin."""
    return source.suffix == ".conf" or (
        source.name.endswith("topology.yaml") and InventoryModule.NAME not in read_text(source)
    )


def _group_names(switches: list[SlurmSwitch], prefix: str) -> dict[str, str]:
    nodes = {node for switch in switches for node in switch.nodes}
    owners: dict[str, str] = {}
    for switch in switches:
        group = re.sub(r"^(?=[0-9])|[^A-Za-z0-9_]", "_", prefix + switch.name)
        if group in nodes or group in ("all", "ungrouped"):
            raise RdmalabError(
                f"{switch.place}: the name {group} is taken by a host or by Ansible: set group_prefix"
            )
        if group in owners:
            raise RdmalabError(
                f"{switch.place}: {switch.name} and {owners[group]} would both be the group {group}"
            )
        owners[group] = switch.name
    return {name: group for group, name in owners.items()}
