"""A host's RDMA ports. plugins/action/rdma_facts.py turns the documented options into its orders."""

from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_facts
short_description: Describe a host's RDMA ports
version_added: 0.1.0
description:
  - Gathers what a follower would tell the leader. It needs no daemon, and leaves nothing on the host.
  - The rails are the best choice for this host alone. A run sees all its hosts, and may choose better.
author: The rdmalab.bench contributors
extends_documentation_fragment:
  - rdmalab.bench.options.host
  - rdmalab.bench.options.check_mode
"""

EXAMPLES = r"""
- name: Describe the ports
  rdmalab.bench.rdma_facts:

- name: Show their firmware
  ansible.builtin.debug:
    msg: "{{ ansible_facts.rdma.ports | map(attribute='firmware') }}"
"""

RETURN = r"""
ansible_facts:
  description: The host's facts.
  returned: success
  type: dict
  contains:
    rdma:
      description: The host, as in C(fleet) of results.json.
      type: dict
      contains:
        ports:
          description: In rail order, each with its device, link, MTU, GIDs, limits, firmware and PCIe link.
          type: list
          elements: dict
        left_out:
          description: The ports that are not rails, each with its device, number and reason.
          type: list
          elements: dict
        no_verbs:
          description: Why there are no ports, if there are none.
          type: str
        memlock_bytes:
          description: How much memory may be registered. Null is unlimited.
          type: int
"""

from ..module_utils._host import HostDeployer
from ..module_utils._host_module import serve

if __name__ == "__main__":
    serve({"facts": HostDeployer.facts, "compile": HostDeployer.compile})
