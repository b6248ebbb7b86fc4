"""The documentation of plugins/action/drain.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: drain
short_description: Drain in Slurm the hosts that have an open fault, and resume them once it is cleared
version_added: 0.2.0
description:
  - Drains each host that a run found V(bad) and no later run has cleared, with the reason. Running jobs finish.
  - Resumes a node only if this module drained it, and later runs have cleared all its faults.
  - Never changes a node that someone else drained or set down.
author: The rdmalab.bench contributors
options:
  run:
    description: A run's folder on the control node, or its results.json. All the runs of its results folder count.
    type: path
    required: true
  limit:
    description:
      - The largest share of the run's hosts, and of Slurm's nodes, that this module may hold drained.
      - One node is allowed in a fleet of any size, unless this is V(0%). Past the limit, nothing is changed.
    type: raw
    default: 10%
notes:
  - C(scontrol) runs on the task's host, which needs no Python. Give the task C(run_once), and C(delegate_to) a host
    where the user, perhaps with C(become), may update Slurm's nodes.
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
"""

EXAMPLES = r"""
- name: Drain the bad hosts of the latest run
  run_once: true
  delegate_to: localhost
  rdmalab.bench.drain:
    run: results/latest
"""

RETURN = r"""
drained:
  description: The nodes that it drained, or gave a newer reason, each with the reason.
  returned: always
  type: dict
resumed:
  description: The nodes that it resumed.
  returned: always
  type: list
  elements: str
left:
  description: The run's nodes that were out of service and stay so, each with why.
  returned: always
  type: dict
unknown:
  description: The bad hosts that match no single node. The task drains the others, and then fails.
  returned: always
  type: list
  elements: str
"""
