"""The documentation of plugins/action/report.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Make a stored run's reports again, or compare it with another
version_added: 0.1.0
description:
  - Writes the HTML, JUnit and CSV reports from a run's results.json.
  - A comparison goes into the folder C(against-BASELINE) within the run's, whose own files stay as they are.
author: The rdmalab.bench contributors
options:
  run:
    description: A run's folder, or its results.json.
    type: path
    required: true
  baseline:
    description: An earlier run to compare with.
    type: path
  tolerance:
    description: The smallest change from O(baseline) that counts as a regression.
    type: raw
    default: 5%
  fail:
    description: Fail unless RV(status) is V(passed).
    type: bool
    default: false
extends_documentation_fragment:
  - rdmalab.bench.lab.check_mode
  - rdmalab.bench.lab.control_node
"""

EXAMPLES = r"""
- name: Fail if the latest run is worse than the accepted one
  run_once: true
  rdmalab.bench.report:
    run: results/latest
    baseline: results/accepted
    fail: true
"""

RETURN = r"""
status:
  description: V(passed), V(failed), V(error) or V(not_run).
  returned: always
  type: str
experiments:
  description: As in results.json, one for each sweep point and repeat.
  returned: always
  type: list
  elements: dict
findings:
  description: As in results.json.
  returned: always
  type: list
  elements: dict
run_dir:
  description: The folder with results.json and the reports. Null if nothing was written.
  returned: always
  type: str
"""
