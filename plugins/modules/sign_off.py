"""The documentation of plugins/action/sign_off.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: sign_off
short_description: Join a series of runs into one page that can be signed
version_added: 0.3.0
description:
  - Passes only if scans have tested every port and link that any run knew of, and no fault is open.
  - Writes C(sign-off.html), C(sign-off.json) and C(repairs.csv) in the first of O(results_dir).
author: The rdmalab.bench contributors
options:
  results_dir:
    description: One results folder, or a list of them, such as one for each pod.
    type: raw
    default: results
  hosts:
    description: Hosts that must have been tested, even if no run included them.
    type: list
    elements: str
    default: []
  accept:
    description: The ids of faults, or of what was not tested, that are not to fail the sign-off, each with the reason.
    type: raw
  burn_in:
    description: How long every port must also have carried traffic both ways in one run, such as V(12h).
    type: raw
  fail:
    description: Fail unless RV(status) is V(passed).
    type: bool
    default: true
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Sign off two pods and the run across them
  run_once: true
  rdmalab.bench.sign_off:
    results_dir: [results/pod1, results/pod2, results/across]
    burn_in: 12h
    accept:
      slow-3fa9c21b07: A new cable comes in March, under ticket 4711.
"""

RETURN = r"""
status:
  description: V(passed) or V(failed).
  returned: when the folders hold any run
  type: str
faults:
  description: Each fault's C(id), and its C(state), which is V(open), V(cleared) or V(accepted).
  returned: with RV(status)
  type: list
  elements: dict
page:
  description: The path of C(sign-off.html).
  returned: with RV(status)
  type: str
summary:
  description: What is open or untested, and the verdict, as text for a terminal.
  returned: with RV(status)
  type: str
"""
