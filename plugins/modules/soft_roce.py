"""Soft-RoCE devices, through iproute2's rdma command."""

from __future__ import annotations

DOCUMENTATION = r"""
module: soft_roce
short_description: Add or remove a Soft-RoCE device
version_added: 0.1.0
description:
  - Puts a software RDMA device (C(rxe)) on an Ethernet interface, so that verbs work with no RDMA hardware.
  - The device lasts until the host reboots.
author: The rdmalab.bench contributors
requirements:
  - root, C(rdma) from iproute2, and the kernel module C(rdma_rxe)
options:
  name:
    description: The device's name.
    type: str
    default: rxe0
  netdev:
    description: The interface that carries the device's packets. Needed when O(state=present).
    type: str
  state:
    description: Whether the device should exist. One that is on another interface is moved.
    type: str
    choices: [present, absent]
    default: present
extends_documentation_fragment: rdmalab.bench.options.check_mode
"""

EXAMPLES = r"""
- name: Put Soft-RoCE on eth0
  become: true
  rdmalab.bench.soft_roce:
    netdev: eth0
"""

RETURN = r"""
commands:
  description: The commands that were run, or in check mode would have been.
  returned: success
  type: list
  elements: str
  sample: [rdma link add rxe0 type rxe netdev eth0]
"""

import json

from ansible.module_utils.basic import AnsibleModule


def changes(links: dict[str, str | None], name: str, netdev: str | None) -> list[list[str]]:
    """The `rdma link` arguments that leave `name` on `netdev`, or with None nowhere."""
    if netdev is not None and links.get(name) == netdev:
        return []
    delete = [["delete", name]] if name in links else []
    return delete + ([["add", name, "type", "rxe", "netdev", netdev]] if netdev else [])


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "default": "rxe0"},
            "netdev": {"type": "str"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        },
        required_if=[("state", "present", ["netdev"])],
        supports_check_mode=True,
    )
    name = module.params["name"]
    netdev = module.params["netdev"] if module.params["state"] == "present" else None
    rdma = module.get_bin_path("rdma")
    if rdma is None:
        module.fail_json(msg="The rdma command is missing. Install iproute2, or run prepare_hosts.")

    # Until an RDMA driver is loaded, listing fails, and there are no devices.
    status, listing, _ = module.run_command([rdma, "-j", "link", "show"])
    links = {link["ifname"]: link.get("netdev") for link in json.loads((status == 0 and listing) or "[]")}
    rivals = [other for other, carrier in links.items() if netdev and carrier == netdev and other != name]
    if rivals:
        module.fail_json(msg=f"{netdev} already carries the RDMA device {rivals[0]}. Use that one.")

    steps = changes(links, name, netdev)
    commands = [" ".join(["rdma", "link", *step]) for step in steps]
    if steps and not module.check_mode:
        modprobe = module.get_bin_path("modprobe")
        if netdev and modprobe:
            module.run_command([modprobe, "rdma_rxe"])
        for step, command in zip(steps, commands):
            status, _, error = module.run_command([rdma, "link", *step])
            if status != 0:
                module.fail_json(
                    msg=f"`{command}` failed: {error.strip()}. It needs root, an existing interface, "
                    "and the kernel module rdma_rxe (on Ubuntu, in linux-modules-extra)."
                )
    module.exit_json(changed=bool(steps), commands=commands)


if __name__ == "__main__":
    main()
