"""Gives a case's hosts their GPUs, and their cards' Data Direct functions."""

from __future__ import annotations

import struct
from types import SimpleNamespace

from _rdmalab.host import description, gpus
from _rdmalab.memory.driver import Driver
from support.case_hosts import CaseError, instances, link_files

GPU_KEYS = {"each", "only", "pci", "part", "pcie", "numa", "grace", "gbps"}
_DRIVER = Driver(lambda: SimpleNamespace(has=lambda function: True), None, "export")


def add_gpus(host, number, templates, monkeypatch):
    """Call it once the host has its cards. Returns each GPU's keys, by its PCI address."""
    monkeypatch.setitem(gpus.DRIVERS, "nvidia", _DRIVER)
    monkeypatch.setattr(gpus, "PROC", host.root / "proc")
    monkeypatch.setattr(description, "takes_dma_buf", lambda device: True)
    found = {}
    for place, keys in instances("GPU", templates, GPU_KEYS, number):
        if keys.get("pci") in (None, *found) or "pcie" not in keys:
            raise CaseError(f"GPU {place} needs pcie, and a pci that no other GPU of {host.name} has")
        found[keys["pci"]] = keys
    return found


def plug_in(host, its_gpus, ports):
    """Each GPU gets a root port, and a switch beneath that if it shares one with Data Direct functions."""
    users = {}
    for port in ports.values():
        if gpu := port.keys.get("data_direct"):
            if gpu not in its_gpus:
                raise CaseError(f"the data_direct of {port.card.name} is not a GPU of {host.name}")
            users.setdefault(gpu, {})[port.card.name] = port
    for address, keys in its_gpus.items():
        above = f"devices/a{address}"
        _write(host, above, keys, vendor="0x10de", device="0x22b1" if keys.get("grace") else "0x22b2")
        if address in users:
            above += f"/b{address}"
            _write(host, above, keys)
            for place, port in enumerate(users[address].values(), 1):
                _add_function(host, above, f"{address.partition(':')[0]}:f{place:x}:00.0", port, keys)
            above += f"/c{address}"
            _write(host, above, keys)
        slot, part = f"{above}/{address}", keys.get("part", 0x2330)
        part = int(part, 0) if isinstance(part, str) else part
        _write(host, slot, keys, vendor="0x10de", device=f"{part:#06x}", **{"class": "0x030200"})
        host.link(f"{slot}/driver", "bus/pci/drivers/nvidia")
        host.link(f"bus/pci/devices/{address}", slot)


def _add_function(host, switch, address, port, gpu):
    slot, gpu = f"{switch}/c{address}/{address}", {**gpu, "pcie": [64, 16, 64, 16]}
    _write(host, f"{switch}/c{address}", gpu)
    _write(host, slot, gpu, vendor="0x15b3", device="0x2100")
    host.link(f"bus/pci/devices/{address}", slot)
    host.cards[port.card.name].data_direct = address
    for folder in (slot, f"class/infiniband/{port.card.name}/device"):
        (host.root / folder / "vpd").write_bytes(vpd(PN="900-9X86E", V3=f"{port.card.guid:032x}"))


def vpd(**keywords):
    """Vital Product Data as PCI lays it out: a name, the read-only keywords, and an end tag."""
    name = b"ConnectX-8 SuperNIC"
    fields = b"".join(key.encode() + bytes([len(text)]) + text.encode() for key, text in keywords.items())
    return (
        struct.pack("<BH", 0x82, len(name)) + name + struct.pack("<BH", 0x90, len(fields)) + fields + b"\x78"
    )


def _write(host, folder, gpu, **files):
    for name, text in {**link_files(*gpu["pcie"]), "numa_node": gpu.get("numa", -1), **files}.items():
        host.write(f"{folder}/{name}", text)
