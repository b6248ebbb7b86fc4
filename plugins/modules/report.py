"""The documentation of plugins/action/report.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Make a stored run's reports again, or compare it with another
version_added: 0.1.0
description:
  - Writes the HTML, JUnit and CSV reports from a run's results.json.
  - If the run has none, as after a crash or a full disk, makes that too from the run's journal.
  - For a run that is still going, writes what it has so far into the folder C(so-far) within the run's.
  - A comparison goes into the folder C(against-BASELINE) within the run's, whose own files stay as they are.
author: The rdmalab.bench contributors
options:
  run:
    description: A run's folder, its results.json, or its journal.jsonl.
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
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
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
  description: V(passed), V(failed) or V(error). With O(baseline), it includes the comparison.
  returned: when the runs could be read and the reports written
  type: str
experiments:
  description: The numbers, as in the results.json of RV(run_dir).
  returned: with RV(status)
  type: list
  elements: dict
findings:
  description: The findings, as in results.json, with any regressions.
  returned: with RV(status)
  type: list
  elements: dict
verdicts:
  description: Each host as V(good), V(bad), V(suspect) or V(not_tested), with the reason.
  returned: always
  type: list
  elements: dict
run_dir:
  description: The folder that the reports were written to.
  returned: with RV(status)
  type: str
"""
