"""The documentation of plugins/action/leader.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: leader
short_description: Start or stop the leader
version_added: 0.1.0
description:
  - The leader coordinates the followers and writes the results. There is one for each user and inventory.
  - The playbook holds it from O(state=started) until it stops it or exits, however that happens.
    A leader that nobody holds leaves, and takes its followers and tunnels along.
  - A running leader is reused if its code and settings match, and is otherwise replaced once no run holds it.
author: The rdmalab.bench contributors
options:
  state:
    description:
      - V(stopped) also ends the followers. If another run holds the leader, it only lets go of it.
      - V(absent) also removes the leader's folder, with its log.
    type: str
    choices: [started, stopped, absent]
    default: started
  port:
    description: The port to listen on. By default 18520, or any free one.
    type: int
  keep:
    description: Keep the leader up when nobody holds it, for as long as O(idle_limit).
    type: bool
    default: false
  idle_limit:
    description: How long a kept leader waits for its next run.
    type: str
    default: 1h
  tunnel:
    description: Whether followers reach the leader through SSH. If all do, or are local, it listens only on loopback.
    type: raw
    default: auto
  leader_address:
    description: The address at which followers dial the leader. By default it is found.
    type: str
  unless_kept:
    description: Do not stop a leader that this run, or one that overlapped it, started with O(keep).
    type: bool
    default: false
  force:
    description: Stop even while other runs hold the leader. They end as cancelled.
    type: bool
    default: false
extends_documentation_fragment:
  - rdmalab.bench.options
  - rdmalab.bench.options.check_mode
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Start a leader that outlives this playbook
  run_once: true
  rdmalab.bench.leader:
    keep: true
"""

RETURN = r"""
pid:
  description: The leader's process.
  returned: when started
  type: int
port:
  description: The port that the leader listens on.
  returned: when started
  type: int
held:
  description: Whether the leader stays up because another run holds it, or it is kept.
  returned: when stopped or absent
  type: bool
"""
