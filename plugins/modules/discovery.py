"""The documentation of plugins/action/discovery.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: discovery
short_description: Write the answers of fabric_query as a topology folder
version_added: 0.2.0
description:
  - The role C(discover) uses this module. Without O(dest), it only chooses a host on each InfiniBand subnet.
  - It reads the members of the group C(switches) that have C(rdmalab_snmp) itself.
  - It replaces a folder that it wrote before, and refuses any other that is not empty.
author: The rdmalab.bench contributors
options:
  dest:
    description: The folder to write.
    type: path
  plan:
    description: The cabling plan to compare the topology with, as a CSV file, an Excel workbook or a Graphviz file.
    type: path
    version_added: 0.3.0
  host_answers:
    description: The name of the variable in which the play's hosts registered M(rdmalab.bench.fabric_query).
    type: str
    required: true
  switch_answers:
    description: The name of the variable in which the members of the group C(switches) registered their query.
    type: str
  subnet_answers:
    description: The results of a loop of M(rdmalab.bench.fabric_query) over RV(readers).
    type: list
    elements: dict
    default: []
  adaptive_routing:
    description: Whether the switches route adaptively. By default, InfiniBand switches that can are taken to.
    type: bool
  link_limits:
    description: Overrides of the limits that the printed findings hold links to, such as V(raw_ber=1e-7).
    type: raw
    version_added: 0.3.0
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Ask each host about its cables
  rdmalab.bench.fabric_query:
    query: host
  register: survey

- name: Write a topology of the Ethernet leaves
  run_once: true
  rdmalab.bench.discovery:
    dest: topology
    host_answers: survey
"""

RETURN = r"""
readers:
  description: For each InfiniBand subnet, the C(host) and C(port) to read it from.
  returned: without O(dest)
  type: list
  elements: dict
msg:
  description: What was found, and what could not be read.
  returned: with O(dest)
  type: str
"""
