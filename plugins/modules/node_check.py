"""The node check on a host. plugins/action/node_check.py turns the documented options into its orders."""

from __future__ import annotations

DOCUMENTATION = r"""
module: node_check
short_description: Install rdmalab-node-check
version_added: 0.3.0
description:
  - Installs the command C(rdmalab-node-check), with the state in which a run accepted this host.
  - The command needs no leader, no Ansible, no root and no network.
author: The rdmalab.bench contributors
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
options:
  state:
    description: Whether the command is installed.
    type: str
    choices: [present, absent]
    default: present
  results_dir:
    description: A folder of runs on the control node. The newest scan that found this host good gives its state.
    type: path
    default: results
  run:
    description: The folder of one run that found this host good, of any benchmark, in place of O(results_dir).
    type: path
  prefix:
    description: The command goes in its C(bin), and all that the command needs in its C(lib).
    type: str
    default: /usr/local
  link_limits:
    description: Overrides the limits on bit errors and flaps, as for a run.
    type: raw
  python:
    description: The interpreter that runs the command, 3.9 or newer. By default, one that has pyverbs.
    type: str
  environment:
    description: Environment variables of the command, such as E(LD_LIBRARY_PATH).
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Install the node check
  become: true
  rdmalab.bench.node_check:
    results_dir: results
"""

RETURN = r"""
command:
  description: The command's path on the host.
  returned: when it is installed
  type: str
accepted_in:
  description: The name of the run that gave the host's state.
  returned: when O(state=present)
  type: str
"""

from ..module_utils._host import HostDeployer
from ..module_utils._host_module import serve

if __name__ == "__main__":
    serve(
        {
            "install": HostDeployer.install_check,
            "remove": HostDeployer.remove_check,
            "compile": HostDeployer.compile,
        }
    )
