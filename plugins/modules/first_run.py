"""The documentation of plugins/action/first_run.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: first_run
short_description: Compare our figures with perftest's on one pair of hosts
version_added: 0.2.0
description:
  - The playbook C(first_run) uses this module three times.
  - Without O(run), it returns the benchmark to run on the play's two hosts.
  - With O(run) alone, it returns the perftest commands that repeat that run.
  - With O(run) and O(answers), it compares both sets of figures and writes C(first_run.json) in the run's folder.
    It then fails if a figure is missing, or if the run did not pass.
author: The rdmalab.bench contributors
options:
  defaults:
    description: The value of C(rdmalab_defaults). Only its keys that choose a path are used, such as C(dscp).
    type: raw
  run:
    description: The folder of the run of RV(benchmark).
    type: path
  answers:
    description: For each host, a list of what M(ansible.builtin.command) returned for each of RV(commands).
    type: dict
  tools:
    description: For each host, what C(ib_write_bw --version) and C(lscpu) printed there.
    type: dict
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Plan the tests
  run_once: true
  rdmalab.bench.first_run:
  register: plan
"""

RETURN = r"""
benchmark:
  description: The benchmark for M(rdmalab.bench.experiment).
  returned: without O(run)
  type: dict
commands:
  description: For each test, the program and arguments to run on each host.
  returned: with O(run) alone
  type: list
  elements: dict
summary:
  description: The table of both tools' figures. The callback C(rdmalab.bench.results) ends the output with it.
  returned: with O(answers)
  type: str
file:
  description: The path of C(first_run.json).
  returned: with O(answers)
  type: str
"""
