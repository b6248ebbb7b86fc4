"""Finding a card's Data Direct function.

On GB200 and GB300, a ConnectX-8 has a second PCI function in the PCI domain of one GPU. Through that function it
reaches this GPU at its full rate, and any other way gives about half.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from pathlib import Path

from ..model.fleet import DataDirect, Port
from ..transport import mlx5dv
from . import pcie, sysfs

_PCI_ID = ("0x15b3", "0x2100")
_VPD_TAG = struct.Struct("<BH")
_VPD_NAME, _VPD_READ_ONLY = 0x82, 0x90


def data_direct_functions() -> list[Path]:
    slots = (entry.resolve() for entry in sysfs.children(sysfs.SYS / "bus/pci/devices"))
    return [slot for slot in slots if pcie.pci_id(slot) == _PCI_ID]


def data_direct_of(port: Port, functions: Sequence[Path]) -> DataDirect | None:
    """libmlx5 tells any user. Where it is too old, root can still match the two functions by their VPD."""
    if not functions:
        return None
    address = mlx5dv.data_direct_address(port.device)
    if address:
        slot = next((slot for slot in functions if slot.name == address), None)
    else:
        card = _card_id(sysfs.device_dir(port) / "device")
        slot = next((slot for slot in functions if card and _card_id(slot) == card), None)
    if slot is None:
        return None
    own_link, *upstream = pcie.links(slot)
    return DataDirect(
        slot.name,
        bool(address),
        own_link,
        tuple(filter(None, upstream)),
        pcie.switches(slot),
        pcie.numa_node(slot),
    )


def _card_id(slot: Path) -> bytes | None:
    """The keyword V3 of the Vital Product Data, which is the same for all functions of a card."""
    try:
        vpd, at = (slot / "vpd").read_bytes(), 0
        tag, length = _VPD_TAG.unpack_from(vpd)
        if tag == _VPD_NAME:
            at = _VPD_TAG.size + length
            tag, length = _VPD_TAG.unpack_from(vpd, at)
    except (OSError, struct.error):
        return None
    # Each field is a keyword of two letters, one byte of length, and the value.
    fields = vpd[at + _VPD_TAG.size :][:length] if tag == _VPD_READ_ONLY else b""
    while len(fields) > 3:
        keyword, end = fields[:2], 3 + fields[2]
        if keyword == b"V3":
            return fields[3:end]
        fields = fields[end:]
    return None
