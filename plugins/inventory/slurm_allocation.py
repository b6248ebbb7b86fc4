"""The nodes of the Slurm job that Ansible runs in."""

from __future__ import annotations

DOCUMENTATION = r"""
name: slurm_allocation
short_description: The nodes of the Slurm job that Ansible runs in
version_added: 0.2.0
author: The rdmalab.bench contributors
description:
  - Puts each node of the job in the group C(followers). It works under C(sbatch) and C(salloc).
  - Reads E(SLURM_JOB_NODELIST), and the list of each component of a heterogeneous job. It calls no Slurm command.
  - Outside a job it fails, and gives no hosts.
  - The inventory source is a YAML file that names this plugin.
extends_documentation_fragment:
  - ansible.builtin.constructed
options:
  plugin:
    description: The name of this plugin.
    type: str
    required: true
    choices: [rdmalab.bench.slurm_allocation]
"""

EXAMPLES = r"""
# allocation.yml, for: ansible-playbook -i allocation.yml rdmalab.bench.run_benchmark
plugin: rdmalab.bench.slurm_allocation
compose:
  ansible_host: inventory_hostname ~ '-mgmt'
"""

import os
from typing import Any

from ansible.errors import AnsibleParserError

from ..plugin_utils._inventory.constructed import ConstructedInventory
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.slurm.nodes import allocated_nodes


class InventoryModule(ConstructedInventory):
    NAME = "rdmalab.bench.slurm_allocation"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith((".yml", ".yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        # Even if empty: without it, a run would take every host of any other inventory source.
        self.inventory.add_group("followers")
        try:
            nodes = allocated_nodes(os.environ)
        except RdmalabError as error:
            raise AnsibleParserError(str(error)) from None
        for node in nodes:
            self.inventory.add_host(node, group="followers")
            self.construct(node)
