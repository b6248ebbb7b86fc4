"""What sysfs adds to a port: its board, its PCIe links, its interface, and what it shares with others."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..model.fleet import FoundPort, Port
from ..transport.devices import SOFT_ROCE_DRIVER
from . import pcie, sysfs
from .sysfs import children, cpu_list, device_dir, link_target, netdev_dir, port_dir, read, read_number

_REPRESENTOR_NAME = re.compile(r"(c\d+)?pf\d+((vf|sf)\d+|hpf)?")
_LEAST_EXACT_GBPS = 200  # sysfs names slower links by their rate before the line coding, as with FDR's 56.


def unlisted_ports(listed: Sequence[FoundPort]) -> list[FoundPort]:
    """Those that sysfs shows and libibverbs does not, as in a container that was given only some devices."""
    known = {each.port.device for each in listed}
    found = []
    for device in children(sysfs.SYS / "class/infiniband"):
        problem = (
            f"{device.name} is on this host, but libibverbs does not list it. In a container, pass in its file from "
            "/dev/infiniband. Otherwise install its provider (ibverbs-providers), and check `ibv_devices`."
        )
        for folder in children(device / "ports") if device.name not in known else ():
            infiniband = read(folder / "link_layer") == "InfiniBand"
            port = Port(device.name, int(folder.name), problem, "infiniband" if infiniband else "ethernet")
            found.append(FoundPort(port, opens=False, role="unlisted"))
    return found


def with_hardware(found: Sequence[FoundPort]) -> list[FoundPort]:
    devices = {each.port.device: each.port for each in found}
    netdevs = {name: _netdevs_by_port(device_dir(port) / "device") for name, port in devices.items()}
    described = [_describe(each, netdevs[each.port.device].get(each.port.number)) for each in found]
    cables = [_cable(each.port) for each in described]
    viewers = defaultdict(set)
    for cable, each in zip(cables, described):
        viewers[cable].add(each.port.device)
    return [
        replace(each, port=replace(each.port, cable=cable)) if len(viewers[cable]) > 1 else each
        for cable, each in zip(cables, described)
    ]


def with_gpu_access(port: Port) -> Port:
    """Adds what lies on the way from the port to a GPU."""
    if not port.pci_address:
        return port
    slot = (device_dir(port) / "device").resolve()
    switches = pcie.switches(link_target(slot / "physfn") or slot)
    return replace(port, pcie_switches=switches, iommu_translates=pcie.iommu_translates(slot))


def physical_netdevs(port: Port) -> list[str]:
    """The interfaces whose drivers count this port's packets."""
    if not (port.netdev and port.pci_address):
        return []
    bond = _bond_of(port) if port.bonded else None
    return (_merged_members(bond, port) if bond else []) or [port.netdev]


def _describe(found: FoundPort, netdev: str | None) -> FoundPort:
    port, folder = found.port, device_dir(found.port)
    gid_netdev = next((gid.netdev for gid in port.gids if gid.netdev), None)
    parent = read(folder / "parent")
    if parent or port.driver == SOFT_ROCE_DRIVER:
        # Soft-RoCE reports a speed, and on old kernels a PCI device, but neither is its own.
        port = replace(port, driver=SOFT_ROCE_DRIVER, link_gbps=None, netdev=parent or gid_netdev)
        return replace(found, port=port)

    slot = (folder / "device").resolve()
    physical_function = link_target(slot / "physfn")
    card_link, *upstream = pcie.links(physical_function or slot)
    netdev = netdev or gid_netdev
    # Verbs can only express InfiniBand's speeds, so some drivers round Ethernet's.
    ethernet_gbps = _speed_gbps(netdev) if netdev and port.link_layer == "ethernet" else None
    port = replace(
        port,
        board=read(folder / "board_id"),
        driver=_driver(slot),
        netdev=netdev,
        link_gbps=ethernet_gbps or _infiniband_gbps(port),
        virtual=port.virtual or physical_function is not None,
        pci_address=slot.name if pcie.PCI_ADDRESS.fullmatch(slot.name) else None,
        pcie=card_link,
        pcie_upstream=tuple(filter(None, upstream)),
        numa_node=pcie.numa_node(slot),
        local_cpus=cpu_list(read(slot / "local_cpulist")),
    )
    if not (found.usable and found.opens):
        found = replace(found, cabled="LinkUp" in (read(port_dir(port) / "phys_state") or ""))
        port = replace(port, link_gbps=read_number(port_dir(port) / "rate") if found.cabled else None)
    found = replace(found, port=_with_bond(port))
    if netdev and _is_representor(netdev_dir(netdev)):
        return replace(found, role="representor")
    if physical_function and found.role == "physical":
        return replace(found, role="virtual_function")
    if port.link_layer == "infiniband" and "SW_MNG" in (read(slot / "vpd") or ""):  # Only root may read it.
        return replace(found, role="nvswitch_bridge")
    return found


def _netdevs_by_port(slot: Path) -> dict[int, str]:
    """The physical interfaces: a GID's may be a VLAN or a bond, and a port that is down has no GID."""
    best_first = sorted(children(slot / "net"), key=lambda path: (_is_representor(path), len(path.name)))
    return {int(read_number(path / "dev_port") or 0) + 1: path.name for path in reversed(best_first)}


def _is_representor(netdev: Path) -> bool:
    return _REPRESENTOR_NAME.fullmatch(read(netdev / "phys_port_name") or "") is not None


def _speed_gbps(netdev: str) -> float | None:
    mbps = read_number(netdev_dir(netdev) / "speed") or 0
    return mbps / 1000 if mbps > 0 else None


def _infiniband_gbps(port: Port) -> float | None:
    """pyverbs 48 and older give XDR as NDR, and none knows the speeds that come after it. sysfs is right."""
    gbps = read_number(port_dir(port) / "rate") or 0
    return gbps if gbps >= _LEAST_EXACT_GBPS and port.problem is None else port.link_gbps


def _cable(port: Port) -> str | None:
    card = read(device_dir(port) / "sys_image_guid")
    cage = read(netdev_dir(port.netdev) / "phys_port_name") if port.netdev else None
    return f"{card}/{cage}" if card and card.strip("0:") and cage else None


def _driver(slot: Path) -> str | None:
    driver, version = link_target(slot / "driver"), read(slot / "driver/module/version")
    if driver is None:
        return None
    return f"{driver.name} {version}" if version else driver.name


def _with_bond(port: Port) -> Port:
    bond = _bond_of(port)
    members = _merged_members(bond, port) if bond else []
    if not bond or not members:
        return replace(port, bonded=bool(bond) or "_bond" in port.device)
    down = tuple(name for name in members if read(netdev_dir(name) / "bonding_slave/mii_status") == "down")
    # A standby member carries nothing, and the bond's own speed leaves it out too.
    standby = [name for name in members if read(netdev_dir(name) / "bonding_slave/state") == "backup"]
    carrying = max(1, len({*members} - {*down, *standby}))
    link_gbps = _speed_gbps(bond) or (port.link_gbps and port.link_gbps * carrying)
    return replace(port, bonded=True, link_gbps=link_gbps, bond_members=carrying, bond_members_down=down)


def _bond_of(port: Port) -> str | None:
    master = link_target(netdev_dir(port.netdev) / "master") if port.netdev else None
    names = (master.name if master else None, *(gid.netdev for gid in port.gids))
    return next((name for name in names if name and link_target(netdev_dir(name) / "bonding")), None)


def _merged_members(bond: str, port: Port) -> list[str]:
    """The bond's members, if this one port drives them all. In a bond across cards, each keeps its own."""
    members = (read(netdev_dir(bond) / "bonding/slaves") or "").split()
    devices = {path.name for name in members for path in children(netdev_dir(name) / "device/infiniband")}
    return members if devices <= {port.device} else []
