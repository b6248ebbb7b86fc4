"""Where a card or a GPU sits in the PCIe tree. A slot is its folder under /sys/devices."""

from __future__ import annotations

import re
import struct
from pathlib import Path

from ..model.fleet import PcieLink, PcieSwitch
from .sysfs import read, read_number

PCI_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_QEMU_SWITCH = ("0x104c", "0x8232")  # It always says 2.5 GT/s x1, and limits nothing.
_FIRST_EXTENDED_CAPABILITY, _ACS_CAPABILITY = 0x100, 0x0D
_MOST_CAPABILITIES = 480  # As many as fit. A faulty device's list may loop.
_ACS_REDIRECTS = 0x04 | 0x08  # ReqRedir and CmpltRedir, as lspci names them.


def links(slot: Path) -> list[PcieLink | None]:
    """The link of a card or a GPU, and then each one above it.

    A path reads root port, switch upstream port, switch downstream port, card. Each pair of those is a link.
    Between the pairs lies a switch's internal bus, which has no speed of its own.
    """
    real = [up for _, up in _switch_ports(slot) if pci_id(up) != _QEMU_SWITCH]
    return [_link(lower, lower.parent) for lower in (slot, *real)]


def switches(slot: Path) -> tuple[PcieSwitch, ...]:
    """Those above a card or a GPU, from the nearest. Emulated ones count: they tell a guest what is near what."""
    return tuple(
        PcieSwitch(_link_name(up), down.name, _acs_redirects(down)) for down, up in _switch_ports(slot)
    )


def pci_id(slot: Path) -> tuple[str | None, str | None]:
    return read(slot / "vendor"), read(slot / "device")


def numa_node(slot: Path) -> int | None:
    node = read_number(slot / "numa_node")
    return int(node) if node is not None and node >= 0 else None


def iommu_translates(slot: Path) -> bool:
    """The type is `identity` with iommu=pt. Without an IOMMU, or before Linux 5.11, there is no such file."""
    return (read(slot / "iommu_group/type") or "").startswith("DMA")


def _switch_ports(slot: Path) -> list[tuple[Path, Path]]:
    """The downstream and the upstream port of each switch above."""
    chain = [path for path in (slot, *slot.parents) if PCI_ADDRESS.fullmatch(path.name)]
    return [(down, up) for down, up, _ in zip(chain[1::2], chain[2::2], chain[3::2])]


def _acs_redirects(port: Path) -> bool | None:
    """None if the extended configuration space cannot be read. The kernel shows it only to root."""
    try:
        with (port / "config").open("rb", buffering=0) as config:
            place = _FIRST_EXTENDED_CAPABILITY
            for _ in range(_MOST_CAPABILITIES):
                config.seek(place)
                header, _, control = struct.unpack("<IHH", config.read(8))
                if header & 0xFFFF == _ACS_CAPABILITY:
                    return bool(control & _ACS_REDIRECTS)
                if (place := header >> 20) < _FIRST_EXTENDED_CAPABILITY:
                    return False
    except (OSError, struct.error):
        pass
    return None


def _link_name(lower: Path) -> str:
    return lower.name.rpartition(".")[0]


def _link(lower: Path, upper: Path) -> PcieLink | None:
    names = ("current_link_speed", "current_link_width", "max_link_speed", "max_link_width")
    speed, width, max_speed, max_width = (read_number(lower / name) for name in names)
    if not (speed and width and max_speed and max_width) or width > 32:  # A virtual function says 0 or 255.
        return None
    slot_speed, slot_width = (read_number(upper / name) or 0 for name in names[2:])
    known = (
        slot_speed >= speed and width <= slot_width <= 32
    )  # An emulated port may claim less than the link.
    return PcieLink(
        speed,
        int(width),
        max_speed,
        int(max_width),
        _link_name(lower),
        slot_speed if known else None,
        int(slot_width) if known else None,
    )
