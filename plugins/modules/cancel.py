"""The documentation of plugins/action/cancel.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: cancel
short_description: Cancel runs, queued or running
version_added: 0.1.0
description:
  - Finished experiments keep their results, and the rest are reported as C(not_run).
author: The rdmalab.bench contributors
options:
  run:
    description: A run's id, as M(rdmalab.bench.status) gives it, or its folder. By default, every run.
    type: str
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Cancel everything
  run_once: true
  rdmalab.bench.cancel:
"""

RETURN = r"""
cancelled:
  description: The ids of the runs that were cancelled.
  returned: success
  type: list
  elements: str
"""
