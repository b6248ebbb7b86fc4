"""The module around module_utils/_fabric_query.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fabric_query
short_description: Read cables, routes or links' counters with the standard tools
version_added: 0.2.0
description:
  - The roles C(discover) and C(run) use this module. It only reads, and never resets a counter.
  - A tool that is missing or that fails is reported in RV(problems), and does not fail the task.
author: The rdmalab.bench contributors
requirements:
  - For InfiniBand, C(infiniband-diags) and access to C(/dev/infiniband/umad*), which usually needs root
  - For Ethernet, a running C(lldpd). C(ethtool) is optional.
  - For bit error rates on NVIDIA cards, root and C(mlxlink) or C(mstlink)
options:
  query:
    description: Whether to read a host, a switch or an InfiniBand subnet, or only the signals of its links.
    type: str
    required: true
    choices:
      host: The LLDP neighbours of the RoCE ports, the subnet of each InfiniBand port, and all of V(host_links).
      host_links: The rate, counters, bit errors and light of each port.
      switch: A Linux switch's addresses and speeds, and all of V(switch_links).
      switch_links: A Linux switch's LLDP neighbours, and the counters and light of their ports.
      subnet: The forwarding tables of the InfiniBand subnet of O(port), and all of V(counters).
      counters: The switches and cables of that subnet, and the switches' counters.
  devices:
    description: On a host, the ports to look at, each as V(mlx5_0) or V(mlx5_0:1). By default, all.
    type: raw
  port:
    description: The InfiniBand port to read a subnet from, such as V(mlx5_0:1).
    type: str
extends_documentation_fragment: rdmalab.bench.options.check_mode
"""

EXAMPLES = r"""
- name: Read the subnet of the first port
  become: true
  rdmalab.bench.fabric_query:
    query: subnet
    port: mlx5_0:1
"""

RETURN = r"""
files:
  description: Each tool's output by its file name, compressed with zlib and written in base64.
  returned: success
  type: dict
subnets:
  description: A port on each InfiniBand subnet, by the GUID of the subnet manager's port.
  returned: success
  type: dict
  sample: {"0x0002c90300000001": "mlx5_0:1"}
problems:
  description: What could not be read, and so is missing from the topology.
  returned: success
  type: list
  elements: str
python:
  description: The interpreter that ran the module.
  returned: success
  type: str
  version_added: 0.3.0
notes:
  description: What could not be read, but is only a detail or may be read from another host.
  returned: success
  type: list
  elements: str
"""

import sys

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._fabric_query import ask

_QUERIES = ["host", "host_links", "switch", "switch_links", "subnet", "counters"]


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "query": {"type": "str", "required": True, "choices": _QUERIES},
            "devices": {"type": "raw"},
            "port": {"type": "str"},
        },
        required_if=[("query", "subnet", ["port"]), ("query", "counters", ["port"])],
        supports_check_mode=True,
    )
    module.exit_json(changed=False, python=sys.executable, **ask(**module.params))


if __name__ == "__main__":
    main()
