"""Runs the standard tools that describe a fabric, and returns what they print. It changes nothing."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fabric_query
short_description: Read cables, routes or switch counters with the standard tools
version_added: 0.2.0
description:
  - The roles C(discover) and C(run) use this module. It only reads, and never resets a counter.
  - A tool that is missing or that fails is reported in RV(problems), and does not fail the task.
author: The rdmalab.bench contributors
requirements:
  - For InfiniBand, C(infiniband-diags) and access to C(/dev/infiniband/umad*), which usually needs root
  - For Ethernet, a running C(lldpd). C(ethtool) is optional.
options:
  query:
    description: Whether to read a host, a switch, an InfiniBand subnet or its counters.
    type: str
    required: true
    choices:
      host: The LLDP neighbours and transceivers of the RoCE ports, and the subnet of each InfiniBand port.
      switch: A Linux switch's LLDP neighbours, addresses, speeds and transceivers.
      subnet: The switches, cables and forwarding tables of the InfiniBand subnet of O(port).
      counters: The error counters of the switches in that subnet.
  devices:
    description: With O(query=host), the ports to look at, each as V(mlx5_0) or V(mlx5_0:1). By default, all.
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
notes:
  description: What could not be read, but is only a detail or may be read from another host.
  returned: success
  type: list
  elements: str
"""

import base64
import contextlib
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from ansible.module_utils.basic import AnsibleModule

DEVICES = Path("/sys/class/infiniband")
_ANSWERS_FROM_ENTRY_PORT = Path("/proc/sys/net/ipv4/icmp_errors_use_inbound_ifaddr")
_AS_ROOT = "It usually needs root: add -e rdmalab_become=true."
_NO_SUBNET = "InfiniBand subnets cannot be read from there."
_PACKAGES = {"lldpctl": "lldpd", "ethtool": "ethtool", "ip": "iproute2"}


class ToolError(Exception):
    """Reads as the rest of a sentence that begins with the host."""


class Query:
    def __init__(self, module: AnsibleModule) -> None:
        self._module = module
        self._wanted = re.findall(r"[\w.:-]+", str(module.params["devices"] or ""))
        device, _, number = (module.params["port"] or "").partition(":")
        self._from_port = ("-C", device, "-P", number or "1")
        self.files: dict[str, str] = {}
        self.subnets: dict[str, str] = {}
        self.problems: list[str] = []
        self.notes: list[str] = []

    def host(self) -> None:
        with self._optional(_NO_SUBNET):
            self._find_subnets()
        if netdevs := sorted(set(self._roce_netdevs())):
            self._neighbours(*netdevs)
            self._ethtool("ethtool-m", netdevs, "-m")

    def switch(self) -> None:
        neighbours = self._neighbours()
        try:
            self._keep("ip-address.json", self._run("ip", "-details", "-json", "address"))
        except ToolError as error:
            self.problems.append(f"{error} Routes through it cannot be traced.")
        self._keep(
            "sysctl.txt", f"net.ipv4.{_ANSWERS_FROM_ENTRY_PORT.name} = {_read(_ANSWERS_FROM_ENTRY_PORT)}\n"
        )
        cabled = [
            path.name for path in sorted(Path("/sys/class/net").glob("*")) if f'"{path.name}"' in neighbours
        ]
        self._ethtool("ethtool", cabled)
        self._ethtool("ethtool-m", cabled, "-m")

    def subnet(self) -> None:
        for tool, options, cost in (("ibnetdiscover", (), "switches"), ("dump_fts", ("-n",), "routes")):
            try:
                self._keep(f"{tool}.txt", self._run(tool, *options, *self._from_port, complaints=True))
            except ToolError as error:
                self.problems.append(f"{error} The {cost} of its subnet are not known.")

    def counters(self) -> None:
        # With no thresholds it lists every counter that is not zero, and then exits with status 1.
        options = ("--switch", "--skip-sl", "--threshold-file", os.devnull, *self._from_port)
        try:
            self._keep(
                "counters", self._run("ibqueryerrors", *options, complaints=True, success="## Summary")
            )
        except ToolError as error:
            self.problems.append(str(error))

    def _find_subnets(self) -> None:
        has_infiniband = any(layer == "InfiniBand" for _, layer in self._ports())
        if not has_infiniband and self._module.get_bin_path("ibstat") is None:
            return
        for device, number, manager_lid in self._active_ports(strict=has_infiniband):
            # Separate subnets may well have the same prefix and the same LIDs, but not the same manager.
            with self._optional(_NO_SUBNET):
                about = self._run("smpquery", "-C", device, "-P", number, "nodeinfo", manager_lid)
                if manager := re.search(r"^PortGuid:\.*(0x[0-9a-f]+)", about, re.MULTILINE):
                    self.subnets.setdefault(manager[1], f"{device}:{number}")

    def _active_ports(self, strict: bool) -> Iterator[tuple[str, str, str]]:
        listing = self._run("ibstat", success=None if strict else "")
        for device, ports in re.findall(r"^CA '(.*)'\n((?:\s.*\n?)*)", listing, re.MULTILINE):
            for number, about in re.findall(r"^\tPort (\d+):\n((?:\t\t.*\n?)*)", ports, re.MULTILINE):
                manager = re.search(r"SM lid: ([1-9]\d*)", about)
                if manager and "State: Active" in about and self._is_wanted(device, number):
                    yield device, number, manager[1]

    def _roce_netdevs(self) -> Iterator[str]:
        for device, layer in self._ports():
            if layer == "Ethernet":
                parent = _read(device / "parent")  # Soft-RoCE's interface.
                yield from [parent] if parent else (path.name for path in device.glob("device/net/*"))

    def _ports(self) -> Iterator[tuple[Path, str]]:
        """The device and the link layer of each port that is wanted."""
        for port in DEVICES.glob("*/ports/*"):
            if self._is_wanted(port.parents[1].name, port.name):
                yield port.parents[1], _read(port / "link_layer")

    def _is_wanted(self, device: str, number: str) -> bool:
        return not self._wanted or device in self._wanted or f"{device}:{number}" in self._wanted

    def _neighbours(self, *netdevs: str) -> str:
        try:
            output = self._run("lldpctl", "-f", "json0", *netdevs)
        except ToolError as error:
            self.problems.append(f"{error} Its Ethernet cables are not known.")
            return ""
        self._keep("lldpctl.json", output)
        return output

    def _ethtool(self, folder: str, netdevs: list[str], *options: str) -> None:
        lost = "Cables' vendors, serial numbers and optical power" if options else "Its links' rates"
        for netdev in netdevs:
            with self._optional(f"{lost} are not known."):
                self._keep(f"{folder}/{quote(netdev, safe='')}.txt", self._run("ethtool", *options, netdev))

    @contextlib.contextmanager
    def _optional(self, cost: str) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            self.notes.append(f"{error} {cost}")

    def _run(self, tool: str, *arguments: str, complaints: bool = False, success: str | None = None) -> str:
        """The tool's output, after its `complaints` if those are wanted. `success` in it overrules the status."""
        path = self._module.get_bin_path(tool)
        if path is None:
            raise ToolError(f"{tool} is missing: install {_PACKAGES.get(tool, 'infiniband-diags')}.")
        status, output, errors = self._module.run_command(
            [path, *arguments], environ_update={"LC_ALL": "C"}, expand_user_and_vars=False, errors="replace"
        )
        if status == 0 or (success is not None and success in output):
            return str(errors + output if complaints else output)
        last_line = (errors.strip() or output.strip() or f"status {status}").splitlines()[-1]
        # Without its process id and its time, the same complaint from many hosts is said once.
        said = re.sub(r"^ibwarn: \[\d+\] |^\d{4}-\d\d-\d\dT\S+ ", "", last_line).rstrip(".")[:200]
        raise ToolError(f"{tool} failed: {said}." + (f" {_AS_ROOT}" if os.geteuid() else ""))

    def _keep(self, name: str, output: str) -> None:
        self.files[name] = base64.b64encode(zlib.compress(output.encode(errors="replace"))).decode()


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "query": {"type": "str", "required": True, "choices": ["host", "switch", "subnet", "counters"]},
            "devices": {"type": "raw"},
            "port": {"type": "str"},
        },
        required_if=[("query", "subnet", ["port"]), ("query", "counters", ["port"])],
        supports_check_mode=True,
    )
    query = Query(module)
    getattr(query, module.params["query"])()
    module.exit_json(
        changed=False,
        files=query.files,
        subnets=query.subnets,
        problems=query.problems,
        notes=list(dict.fromkeys(query.notes)),
    )


if __name__ == "__main__":
    main()
