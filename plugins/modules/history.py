"""The documentation of plugins/action/history.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: history
short_description: Show each cable's rate, errors and faults across a series of runs
version_added: 0.3.0
description:
  - Writes C(history.html) in the first of O(results_dir), with the worst trend first.
author: The rdmalab.bench contributors
options:
  results_dir:
    description: One results folder, or a list of them.
    type: raw
    default: results
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Plot the nightly scans
  run_once: true
  rdmalab.bench.history:
    results_dir: results
"""

RETURN = r"""
page:
  description: The path of C(history.html).
  returned: success
  type: str
summary:
  description: The cables that failed again after a repair, and where the page is, as text for a terminal.
  returned: success
  type: str
"""
