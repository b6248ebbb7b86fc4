"""A host's follower. plugins/action/follower.py turns the documented options into its orders."""

from __future__ import annotations

DOCUMENTATION = r"""
module: follower
short_description: Deploy, start or stop a host's follower
version_added: 0.1.0
description:
  - Copies the program, its packages and its engine to the user's cache on the host, and starts a follower
    that has joined the leader by the time the task ends. The host needs no root, pip or internet.
  - A running follower is reused if its code and settings match, and otherwise replaced.
    It is never stopped or replaced while another run holds the leader.
  - If it does not start, the error ends with its log, and the playbook's next
    M(rdmalab.bench.experiment) reports the host as not tested.
author: The rdmalab.bench contributors
options:
  state:
    description: Whether the follower runs. V(absent) also removes its log, and files that no other follower uses.
    type: str
    choices: [started, stopped, absent]
    default: started
  leader_address:
    description: Where to dial the leader. By default, the control node's address on this SSH connection.
    type: str
  tunnel:
    description: Reach the leader through SSH. V(true), V(false), or V(auto) for when it cannot be dialled.
    type: raw
    default: auto
  patience:
    description: How long a starting follower waits for the leader to answer. By default V(30s).
    type: raw
    version_added: 0.3.0
  last_try:
    description:
      - What to do if neither the control node nor this host can compile the engine.
      - V(false) returns RV(needs_engine), so that a later task can use what another host has compiled.
      - V(true) settles for an engine with only C(tcp), or fails.
    type: bool
    default: true
extends_documentation_fragment:
  - rdmalab.bench.options
  - rdmalab.bench.options.host
  - rdmalab.bench.options.check_mode
"""

EXAMPLES = r"""
- name: Start a follower with two rails
  rdmalab.bench.follower:
    rack: a
    devices: [mlx5_0, mlx5_1]
"""

RETURN = r"""
pid:
  description: The follower's process.
  returned: when started
  type: int
python:
  description: The follower's interpreter.
  returned: when started
  type: str
leader:
  description: The address and port that the follower dials.
  returned: when started
  type: str
needs_engine:
  description: The follower has not started, for want of an engine.
  returned: only then, and with O(last_try=false)
  type: bool
"""

from ..module_utils._host import HostDeployer
from ..module_utils._host_module import serve

if __name__ == "__main__":
    serve(
        {
            "start": HostDeployer.start,
            "compile": HostDeployer.compile,
            "stop": HostDeployer.stop,
            "remove": HostDeployer.remove,
        }
    )
