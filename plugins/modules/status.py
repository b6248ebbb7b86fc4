"""The documentation of plugins/action/status.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: status
short_description: Describe the leader's followers and runs
version_added: 0.1.0
description:
  - Asks the leader of this user and inventory. It changes nothing, and does not hold it.
author: The rdmalab.bench contributors
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Ask the leader
  run_once: true
  rdmalab.bench.status:
  register: daemons
"""

RETURN = r"""
running:
  description: Whether there is a leader.
  returned: success
  type: bool
followers:
  description: The leader's followers, each with its C(name), C(rack) and C(state).
  returned: success
  type: list
  elements: dict
runs:
  description: The queued and running runs, each with C(id), C(run_dir), C(state), C(queues) and C(progress).
  returned: success
  type: list
  elements: dict
"""
