"""The documentation of plugins/action/slurm_followers.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_followers
short_description: Start the followers of all the play's hosts through Slurm
version_added: 0.3.0
description:
  - In a Slurm job, one C(sbcast) and one C(srun) deploy and start a follower on each host, with no SSH.
  - A host's variables, such as C(rdmalab_devices), come from the inventory.
  - It does not fail for a host that cannot start. The playbook's next M(rdmalab.bench.experiment) reports that host
    as not tested.
author: The rdmalab.bench contributors
options:
  leader_address:
    description: Where to dial the leader. By default, the address that C(srun) was run from.
    type: str
  patience:
    description: How long a starting follower waits for the leader to answer. By default V(30s).
    type: raw
extends_documentation_fragment:
  - rdmalab.bench.options
  - rdmalab.bench.options.control_node
"""

EXAMPLES = r"""
- name: Start the followers
  run_once: true
  rdmalab.bench.slurm_followers:
"""

RETURN = r"""
started:
  description: How many followers have joined the leader.
  returned: success
  type: int
problems:
  description: Why each of the other hosts did not start.
  returned: success
  type: dict
"""
