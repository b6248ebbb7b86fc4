"""The documentation of plugins/action/switch_counters.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: switch_counters
short_description: Add the counters of switches and links to a run's results
version_added: 0.2.0
description:
  - The role C(run) uses this module, unless C(rdmalab_switch_counters) is false.
  - Without O(run), it says where to read the counters with M(rdmalab.bench.fabric_query), and takes the first
    reading of the switches that have C(rdmalab_snmp).
  - With O(run), it reads those again, keeps all readings in the run's folder, and writes the run's results again.
author: The rdmalab.bench contributors
options:
  topology:
    description: The folder that the C(discover) playbook wrote.
    type: path
  required:
    description: Fail if O(topology) has no subnet or switch to read, or one that the inventory does not list.
    type: bool
    default: true
    version_added: 0.3.0
  become:
    description: Root may be used. Each host's own links are then read too, and RV(shares) says where to become root.
    type: bool
    default: false
    version_added: 0.3.0
  run:
    description: The folder of a run that has ended.
    type: path
  before:
    description: RV(walks), or a loop of M(rdmalab.bench.fabric_query) over RV(readers) from before the run.
    type: list
    elements: dict
    default: []
  after:
    description: The results of a loop of M(rdmalab.bench.fabric_query) over RV(readers), from after the run.
    type: list
    elements: dict
    default: []
  before_answers:
    description: The name of the variable in which each host registered a loop over its RV(shares), before the run.
    type: str
    version_added: 0.3.0
  after_answers:
    description: The same, from after the run.
    type: str
    version_added: 0.3.0
extends_documentation_fragment:
  - rdmalab.bench.options
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Find a host on each subnet
  run_once: true
  rdmalab.bench.switch_counters:
    topology: topology
  register: subnets
"""

RETURN = r"""
readers:
  description: For each InfiniBand subnet, the C(host) and C(port) to read it from.
  returned: without O(run)
  type: list
  elements: dict
shares:
  description: For hosts of the play, the readings to take, each with its C(host), C(query), C(port) and C(become).
  returned: without O(run)
  type: dict
walks:
  description: What the switches with C(rdmalab_snmp) answered.
  returned: without O(run)
  type: list
  elements: dict
expected:
  description: Whether there is anything to read.
  returned: without O(run)
  type: bool
status:
  description: The run's status. The other values of M(rdmalab.bench.experiment) are returned too.
  returned: with O(run)
  type: str
"""
