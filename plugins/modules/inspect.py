"""The documentation of plugins/action/inspect.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: inspect
short_description: Judge a saved topology, with no traffic and no host
version_added: 0.3.0
description:
  - Finds missing and slow cables, swapped rails, and links whose bit errors, flaps or light are past their limits.
  - It writes a run's folder, like any run.
author: The rdmalab.bench contributors
options:
  topology:
    description: The folder that the C(discover) playbook wrote, or a saved output of C(ibnetdiscover).
    type: path
    default: topology
  plan:
    description: The cabling plan to compare the topology with, as a CSV file, an Excel workbook or a Graphviz file.
    type: path
  link_limits:
    description: Overrides of the limits on bit errors, light and flaps, as a mapping or as V(raw_ber=1e-7).
    type: raw
  results_dir:
    description: Where to make the run's folder.
    type: path
    default: results
  strict:
    description: Fail if there is any warning about the fabric.
    type: bool
    default: false
  fail:
    description: Fail the task unless the topology passed.
    type: bool
    default: true
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
"""

EXAMPLES = r"""
- name: Judge what the discover playbook saved
  run_once: true
  rdmalab.bench.inspect:
    topology: topology
"""

RETURN = r"""
status:
  description: The run's status. The other values of M(rdmalab.bench.experiment) are returned too.
  returned: success
  type: str
"""
