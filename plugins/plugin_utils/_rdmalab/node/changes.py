"""What is worse on a host than when it was accepted. What has become better is no fault."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..fabric.signals.margins import describe_margin
from ..model.findings import Symptom
from ..model.fleet import Gpu, Host, HostDescription, PcieLink, Port, ip_address
from ..model.link_limits import Margin
from ..text import listed


@dataclass(frozen=True)
class NodeFault:
    device: str  # A port as rdmalab_devices names it, or a GPU's PCI address. Empty: the whole host.
    symptom: Symptom
    message: str


def present_ports(accepted: Sequence[Port], now: HostDescription) -> dict[str, Port]:
    """What now stands in each accepted port's place, by its accepted name. Names shift when a card is missing."""
    by_slot = {(each.port.pci_address or each.port.device, each.port.number): each.port for each in now.found}
    by_name = {each.port.name: each.port for each in now.found}
    present = {port.name: by_slot.get((port.pci_address or port.device, port.number)) for port in accepted}
    for port in accepted:
        # A virtual machine may get other PCI addresses when it starts again.
        if present[port.name] is None and port.virtual and by_name.get(port.name) not in present.values():
            present[port.name] = by_name.get(port.name)
    return {name: port for name, port in present.items() if port}


def port_faults(accepted: Sequence[Port], now: HostDescription) -> Iterator[NodeFault]:
    if now.no_verbs:
        yield NodeFault("", "missing", f"no RDMA port can be used: {now.no_verbs}")
        return
    present = present_ports(accepted, now)
    for was in accepted:
        port = present.get(was.name)
        if port is None:
            slot = f" from PCI {was.pci_address}" if was.pci_address else ""
            yield NodeFault(was.name, "missing", f"{was.name} is missing{slot}")
        elif port.problem:
            yield NodeFault(was.name, "down", port.problem)
        else:
            yield from (
                NodeFault(was.name, symptom, f"{port.name} {how}") for symptom, how in _worse(was, port)
            )


def gpu_faults(accepted: Host, now: Host) -> Iterator[NodeFault]:
    present = {gpu.pci_address: gpu for gpu in now.gpus}
    for was in accepted.gpus:
        gpu, name = present.get(was.pci_address), f"GPU {was.index} ({was.pci_address})"
        if gpu is None and len(now.gpus) < len(accepted.gpus):
            yield NodeFault(was.pci_address, "missing", f"{name} is missing")
        elif gpu and (narrow := _narrower(was, gpu)):
            yield NodeFault(was.pci_address, "trained_low", f"{name} {narrow}")
    if (
        now.gpus
        and any(gpu.peer_memory for gpu in accepted.gpus)
        and not any(gpu.peer_memory for gpu in now.gpus)
    ):
        yield NodeFault("", "misconfigured", "the GPUs' peer-memory module is not loaded, and it was")


def counter_faults(margins: Mapping[str, Sequence[Margin]]) -> Iterator[NodeFault]:
    for name, its in margins.items():
        for margin in (each for each in its if each.state == "past"):
            symptom: Symptom = "flapping" if margin.measure in ("flaps", "retrains") else "damaged"
            yield NodeFault(name, symptom, f"{name} {describe_margin(margin, during='since the last check')}")


def _worse(was: Port, port: Port) -> Iterator[tuple[Symptom, str]]:
    if port.bond_members_down:
        yield "down", f"has lost {listed(port.bond_members_down)} from its bond"
    elif was.link_gbps and port.link_gbps and port.link_gbps < was.link_gbps:
        yield "trained_low", f"runs at {port.link_gbps:g} Gb/s, and was accepted at {was.link_gbps:g}"
    if narrow := _narrower(was, port):
        yield "trained_low", narrow
    if lost := [each for each in _addresses(was) if each not in _addresses(port)]:
        yield "misconfigured", f"has lost {listed(lost)}"
    if port.mtu < was.mtu:
        yield "misconfigured", f"has an MTU of {port.mtu}, and was accepted with {was.mtu}"


def _narrower(was: Port | Gpu, now: Port | Gpu) -> str | None:
    """Each link is compared with the one at the same height above the device."""
    pairs: Iterator[tuple[PcieLink | None, PcieLink | None]] = zip(
        (was.pcie, *was.pcie_upstream), (now.pcie, *now.pcie_upstream)
    )
    for before, link in pairs:
        if before and link and link.gt_per_s * link.width < before.gt_per_s * before.width:
            return (
                f"has PCIe at {link.gt_per_s:g} GT/s x{link.width} on {link.device}, and was accepted at "
                f"{before.gt_per_s:g} GT/s x{before.width}"
            )
    return None


def _addresses(port: Port) -> list[str]:
    """Those that somebody gave it. GUIDs and link-local addresses change with a repaired card."""
    if port.link_layer == "infiniband":
        partitions = [f"the P_Key {key:#06x}" for key in port.pkeys if key & 0x7FFF]
        return [*partitions, *([f"the address {port.ipoib_address}"] if port.ipoib_address else [])]
    return [f"the address {address}" for address in map(ip_address, port.gids) if not address.is_link_local]
