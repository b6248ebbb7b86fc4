"""Runs the standard tools that describe a fabric, and keeps what they print. It changes nothing."""

from __future__ import annotations

import base64
import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ._link_files import NETDEVS, link_files, read_value

DEVICES = Path("/sys/class/infiniband")
DEVICE_FILES = Path("/dev/infiniband")
_ANSWERS_FROM_ENTRY_PORT = Path("/proc/sys/net/ipv4/icmp_errors_use_inbound_ifaddr")
_AS_ROOT = "It usually needs root: add -e rdmalab_become=true."
_NO_SUBNET = "InfiniBand subnets cannot be read from there."
_PACKAGES = {
    "lldpctl": "lldpd",
    "ethtool": "ethtool",
    "ip": "iproute2",
    "tc": "iproute2",
    "mstlink": "mstflint",
}
_SYSTEM_FOLDERS = ("/sbin", "/usr/sbin", "/usr/local/sbin")  # A user's PATH often lacks them.
_OF_ONE_QUEUE = re.compile(r"^\s*(?:rx|tx|ch)[0-9]+_.*\n", re.MULTILINE)  # There are thousands.


@functools.cache
def _withheld_devices() -> set[str]:
    """A container sees all of its machine's cards in sysfs, but has device files only for its own."""
    files = {
        read_value(one / "ibdev"): DEVICE_FILES / one.name
        for one in DEVICES.parent.glob("infiniband_verbs/uverbs*")
    }
    withheld = {device for device, file in files.items() if not file.exists()}
    return withheld if withheld != files.keys() else set()


def _find_tool(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_SYSTEM_FOLDERS]))


class ToolError(Exception):
    """Reads as the rest of a sentence that begins with the host."""


class Query:
    def __init__(self, devices: object, port: str | None) -> None:
        self._wanted = re.findall(r"[\w.:-]+", str(devices or ""))
        device, _, number = (port or "").partition(":")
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
        self.host_links()

    def host_links(self) -> None:
        ports = sorted(
            port for port in DEVICES.glob("*/ports/*") if self._is_wanted(port.parents[1].name, port.name)
        )
        self._links(ports, sorted(set(self._roce_netdevs())))
        # A virtual function has no link of its own.
        cards = {
            port.parents[1]
            for port in ports
            if read_value(port.parents[1] / "device/vendor") == "0x15b3"
            and not (port.parents[1] / "device/physfn").exists()
        }
        if cards and os.geteuid():
            self.notes.append(
                "mlxlink was not run, so bit error rates may not be known. Add -e rdmalab_become=true."
            )
        elif cards:
            with ThreadPoolExecutor(len(cards)) as pool:
                list(pool.map(self._mlxlink, cards))

    def switch(self) -> None:
        try:
            self._keep("ip-address.json", self._run("ip", "-details", "-json", "address"))
        except ToolError as error:
            self.problems.append(f"{error} Routes through it cannot be traced.")
        self._keep(
            "sysctl.txt",
            f"net.ipv4.{_ANSWERS_FROM_ENTRY_PORT.name} = {read_value(_ANSWERS_FROM_ENTRY_PORT)}\n",
        )
        self._ethtool("ethtool", self.switch_links(), "Its links' rates")

    def switch_links(self) -> list[str]:
        """Returns the ports that have a neighbour. Those that are down are read too, in case they once had one."""
        neighbours = self._neighbours()
        names = [path.name for path in sorted(NETDEVS.glob("*/"))]
        cabled = [name for name in names if f'"{name}"' in neighbours]
        self._links([], cabled, names)
        with self._optional("What its queues drop is not known."):
            self._keep("tc-qdisc.json", self._run("tc", "-s", "-json", "qdisc", "show"))
        return cabled

    def subnet(self) -> None:
        self._ask_subnet(
            "ibnetdiscover", "ibnetdiscover", self.problems, "The switches of its subnet are not known."
        )
        self._ask_subnet("dump_fts", "dump_fts -n", self.problems, "The routes of its subnet are not known.")
        self._switch_counters(self.notes)

    def counters(self) -> None:
        self._switch_counters(self.problems)
        if not self.problems:
            self._ask_subnet("ibnetdiscover", "ibnetdiscover", self.problems, "A moved cable would not show.")

    def _switch_counters(self, complaints: list[str]) -> None:
        # With no thresholds it lists every error counter that is not zero, and then exits with status 1.
        command = f"ibqueryerrors --switch --skip-sl --threshold-file {os.devnull}"
        self._keep("clock.txt", f"{time.time()}\n")
        if self._ask_subnet("ibqueryerrors", command, complaints, "Its switches' counters are not known."):
            lost = "Its switches' bytes are not known."
            self._ask_subnet("ibqueryerrors-counters", f"{command} --counters", complaints, lost)

    def _ask_subnet(self, name: str, command: str, complaints: list[str], cost: str) -> bool:
        try:
            output = self._run(*command.split(), *self._from_port, complaints=True, success="## Summary")
        except ToolError as error:
            complaints.append(f"{error} {cost}")
            return False
        self._keep(f"{name}.txt", output)
        return True

    def _links(self, ports: list[Path], netdevs: list[str], all_netdevs: list[str] | None = None) -> None:
        if ports or netdevs or all_netdevs:
            self._keep("clock.txt", f"{time.time()}\n")
            self._keep("sysfs.txt", link_files(ports, all_netdevs or netdevs))
        self._ethtool("ethtool-s", netdevs, "Its driver's counters", "-S")
        self._ethtool("ethtool-fec", netdevs, "Its FEC counters", "-I", "--show-fec")
        self._ethtool("ethtool-m", netdevs, "Cables' vendors, serial numbers and optical power", "-m")

    def _mlxlink(self, card: Path) -> None:
        tool = "mlxlink" if _find_tool("mlxlink") else "mstlink"
        options = ("-d", (card / "device").resolve().name, "-m", "-c", "--json")
        with self._optional("Its bit error rates may not be known."):
            try:
                output = self._run(tool, *options, "--rx_fec_histogram", "--show_histogram")
            except ToolError:  # Older tools and cards have no histogram.
                output = self._run(tool, *options, success='"status"')
            self._keep(f"mlxlink/{quote(card.name, safe='')}.json", output)

    def _find_subnets(self) -> None:
        has_infiniband = any(layer == "InfiniBand" for _, layer in self._ports())
        if not has_infiniband and _find_tool("ibstat") is None:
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
                parent = read_value(device / "parent")  # Soft-RoCE's interface.
                yield from [parent] if parent else (path.name for path in device.glob("device/net/*"))

    def _ports(self) -> Iterator[tuple[Path, str]]:
        """The device and the link layer of each port that is wanted."""
        for port in DEVICES.glob("*/ports/*"):
            if self._is_wanted(port.parents[1].name, port.name):
                yield port.parents[1], read_value(port / "link_layer")

    def _is_wanted(self, device: str, number: str) -> bool:
        if self._wanted:
            return device in self._wanted or f"{device}:{number}" in self._wanted
        return device not in _withheld_devices()

    def _neighbours(self, *netdevs: str) -> str:
        try:
            output = self._run("lldpctl", "-f", "json0", *netdevs)
        except ToolError as error:
            self.problems.append(f"{error} Its Ethernet cables are not known.")
            return ""
        self._keep("lldpctl.json", output)
        return output

    def _ethtool(self, folder: str, netdevs: list[str], lost: str, *options: str) -> None:
        for netdev in netdevs:
            with self._optional(f"{lost} are not known."):
                output = _OF_ONE_QUEUE.sub("", self._run("ethtool", *options, netdev))
                self._keep(f"{folder}/{quote(netdev, safe='')}.txt", output)

    @contextlib.contextmanager
    def _optional(self, cost: str) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            self.notes.append(f"{error} {cost}")

    def _run(self, tool: str, *arguments: str, complaints: bool = False, success: str | None = None) -> str:
        """The tool's output, after its `complaints` if those are wanted. `success` in it overrules the status."""
        path = _find_tool(tool)
        if path is None:
            raise ToolError(f"{tool} is missing: install {_PACKAGES.get(tool, 'infiniband-diags')}.")
        done = subprocess.run(
            [path, *arguments],
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        status, output, errors = done.returncode, done.stdout, done.stderr
        if status == 0 or (success is not None and success in output):
            return errors + output if complaints else output
        last_line = (errors.strip() or output.strip() or f"status {status}").splitlines()[-1]
        # Without its process id and its time, the same complaint from many hosts is said once.
        said = re.sub(r"^ibwarn: \[\d+\] |^\d{4}-\d\d-\d\dT\S+ ", "", last_line).rstrip(".")[:200]
        raise ToolError(f"{tool} failed: {said}." + (f" {_AS_ROOT}" if os.geteuid() else ""))

    def _keep(self, name: str, output: str) -> None:
        self.files[name] = base64.b64encode(zlib.compress(output.encode(errors="replace"))).decode()


def ask(query: str, devices: object = None, port: str | None = None) -> dict[str, Any]:
    """The arguments and the result are those of the module fabric_query."""
    asked = Query(devices, port)
    getattr(asked, query)()
    notes = list(dict.fromkeys(asked.notes))
    return {"files": asked.files, "subnets": asked.subnets, "problems": asked.problems, "notes": notes}


def main(query: str, port: str | None) -> None:
    """The program of a parcel. It prints the answer as its last line."""
    print(json.dumps(ask(query, port=port)))
