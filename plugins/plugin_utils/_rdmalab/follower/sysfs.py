"""What the kernel's files add to a port and a host. Any of them may be missing."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..model.fleet import PcieLink, Port
from ..transport.devices import SOFT_ROCE_DRIVER

SYS = Path("/sys")
_PCI_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


def read(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip() or None
    except OSError:
        return None


def read_number(path: Path) -> float | None:
    """The number that a file starts with, as in `16.0 GT/s PCIe`."""
    match = re.match(r"-?\d+(\.\d+)?", read(path) or "")
    return float(match.group()) if match else None


def device_dir(port: Port) -> Path:
    return SYS / "class/infiniband" / port.device


def with_hardware(port: Port) -> Port:
    """`port`, with its board, slot and network interface."""
    folder = device_dir(port)
    gid_netdevs = [gid.netdev for gid in port.gids if gid.netdev]
    parent = read(folder / "parent")
    if parent or port.driver == SOFT_ROCE_DRIVER:
        # Soft-RoCE reports a speed, and on old kernels a PCI device, but neither is its own.
        netdev = parent or next(iter(gid_netdevs), None)
        return dataclasses.replace(port, driver=SOFT_ROCE_DRIVER, link_gbps=None, netdev=netdev)

    slot = (folder / "device").resolve()
    netdev = _netdev(slot, port.number) or next(iter(gid_netdevs), None)
    bonded = "_bond" in port.device or any(
        (SYS / "class/net" / name / "bonding").is_dir() for name in gid_netdevs
    )
    numa_node = read_number(slot / "numa_node")
    return dataclasses.replace(
        port,
        board=read(folder / "board_id"),
        driver=_driver(slot),
        netdev=netdev,
        bonded=bonded,
        link_gbps=port.link_gbps if bonded else _ethernet_gbps(port, netdev) or port.link_gbps,
        pci_address=slot.name if _PCI_ADDRESS.fullmatch(slot.name) else None,
        pcie=_pcie_link(slot),
        numa_node=int(numa_node) if numa_node is not None and numa_node >= 0 else None,
        local_cpus=cpu_list(read(slot / "local_cpulist")),
    )


def cpus_by_core(allowed: Iterable[int]) -> tuple[int, ...]:
    """One thread of every core, then the second threads."""
    usable = set(allowed)

    def place_in_core(cpu: int) -> int:
        siblings = cpu_list(read(_cpu_dir(cpu) / "topology/thread_siblings_list"))
        return sum(1 for sibling in siblings if sibling < cpu and sibling in usable)

    return tuple(sorted(usable, key=lambda cpu: (place_in_core(cpu), cpu)))


def governor(cpu: int) -> str | None:
    return read(_cpu_dir(cpu) / "cpufreq/scaling_governor")


def cpu_list(text: str | None) -> tuple[int, ...]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", text or "")
    return tuple(cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1))


def _cpu_dir(cpu: int) -> Path:
    return SYS / f"devices/system/cpu/cpu{cpu}"


def _netdev(slot: Path, port_number: int) -> str | None:
    """The physical interface: a GID's may be a VLAN or a bond, and a port that is down has no GID."""
    try:
        interfaces = sorted((slot / "net").iterdir(), key=lambda path: (len(path.name), path.name))
    except OSError:
        return None
    return next(
        (path.name for path in interfaces if (read_number(path / "dev_port") or 0) == port_number - 1), None
    )


def _ethernet_gbps(port: Port, netdev: str | None) -> float | None:
    """Verbs can only express InfiniBand's speeds, so some drivers round Ethernet's."""
    if port.link_layer != "ethernet" or netdev is None:
        return None
    mbps = read_number(SYS / "class/net" / netdev / "speed") or 0
    return mbps / 1000 if mbps > 0 else None


def _driver(slot: Path) -> str | None:
    if not os.path.isdir(slot / "driver"):  # noqa: PTH112 - Path.is_dir raises where it may not look.
        return None
    name, version = (slot / "driver").resolve().name, read(slot / "driver/module/version")
    return f"{name} {version}" if version else name


def _pcie_link(slot: Path) -> PcieLink | None:
    names = ("current_link_speed", "current_link_width", "max_link_speed", "max_link_width")
    speed, width, max_speed, max_width = (read_number(slot / name) for name in names)
    if not (speed and width and max_speed and max_width) or width > 32:  # A virtual function says 0 or 255.
        return None
    return PcieLink(speed, int(width), max_speed, int(max_width))
