"""The documentation of plugins/action/switch_counters.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: switch_counters
short_description: Add the InfiniBand switches' error counters to a run's results
version_added: 0.2.0
description:
  - The role C(run) uses this module when C(rdmalab_switch_counters) is true.
  - Without O(run), it says where to read the counters with M(rdmalab.bench.fabric_query).
  - With O(run), it keeps both readings in the run's folder, and writes the run's results again.
author: The rdmalab.bench contributors
options:
  topology:
    description: The folder that the C(discover) playbook wrote.
    type: path
  run:
    description: The folder of a run that has ended.
    type: path
  before:
    description: The results of a loop of M(rdmalab.bench.fabric_query) over RV(readers), from before the run.
    type: list
    elements: dict
    default: []
  after:
    description: The results of a loop of M(rdmalab.bench.fabric_query) over RV(readers), from after the run.
    type: list
    elements: dict
    default: []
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
status:
  description: The run's status. The other values of M(rdmalab.bench.experiment) are returned too.
  returned: with O(run)
  type: str
"""
