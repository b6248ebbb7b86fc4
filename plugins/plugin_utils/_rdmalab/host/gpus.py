"""This host's GPUs, from sysfs. Their driver is not started, so a run in host memory never waits for one."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ..memory.driver import DriverError
from ..memory.gpu import DRIVERS
from ..model.fleet import Gpu, PcieLink
from ..model.gpu_vendors import VENDORS, Vendor
from . import pcie, sysfs

PROC = Path("/proc")
_PCI_VENDORS: dict[str | None, Vendor] = {"0x10de": "nvidia", "0x1002": "amd"}
_VGA, _COMPUTING = "0x0300", ("0x0302", "0x0380", "0x1200")  # PCI classes.
# Grace's root port for its GPU. A virtual machine hides that, so the GPUs of Linux's nvgrace-gpu driver follow.
_C2C_IDS = {("0x10de", part) for part in ("0x22b1", "0x2342", "0x2345", "0x2348", "0x2941", "0x31c2")}
# Under /sys, where NCCL and RCCL look.
_PEER_MEMORY_CLIENTS = {
    "nvidia": ("module/nvidia_peermem", "kernel/mm/memory_peers/nv_mem", "kernel/mm/memory_peers/nv_mem_nc"),
    "amd": ("kernel/mm/memory_peers/amdkfd", "kernel/memory_peers/amdkfd", "memory_peers/amdkfd"),
}


def find_gpus() -> tuple[Gpu, ...]:
    slots: dict[Vendor, list[Path]] = {}
    for entry in sysfs.children(sysfs.SYS / "bus/pci/devices"):
        slot = entry.resolve()
        vendor = _PCI_VENDORS.get(sysfs.read(slot / "vendor"))
        if vendor and _is_gpu(vendor, slot):
            slots.setdefault(vendor, []).append(slot)
    return tuple(gpu for vendor, its_slots in slots.items() for gpu in _describe(vendor, its_slots))


def _is_gpu(vendor: Vendor, slot: Path) -> bool:
    """A workstation's GPU is a VGA device. So is many a server's console, but the vendor's driver leaves that alone."""
    pci_class = (sysfs.read(slot / "class") or "")[:6]
    is_gpu = pci_class in _COMPUTING or (
        pci_class == _VGA and (vendor == "nvidia" or _is_driven(vendor, slot))
    )
    return is_gpu and not sysfs.link_target(slot / "physfn")


def _is_driven(vendor: Vendor, slot: Path) -> bool:
    driver = sysfs.link_target(slot / "driver")
    return driver is not None and driver.name == VENDORS[vendor].kernel_driver


def _describe(vendor: Vendor, slots: list[Path]) -> list[Gpu]:
    driver, no_library, exports = DRIVERS[vendor], None, False
    try:
        exports = driver.load().has(driver.export_function) and not _is_closed_source(vendor)
    except DriverError as error:
        no_library = str(error)
    peer_memory = _has_peer_memory(vendor)
    gpus = []
    for index, slot in enumerate(slots):
        undriven = (
            f"the kernel's {VENDORS[vendor].kernel_driver} driver does not hold GPU {index} ({slot.name}). "
            "Load that driver, and look for its errors in `dmesg`."
        )
        own_link, *upstream = (link and _when_busy(link, slot) for link in pcie.links(slot))
        gpus.append(
            Gpu(
                vendor,
                index,
                slot.name,
                pcie=own_link,
                pcie_upstream=tuple(filter(None, upstream)),
                pcie_switches=pcie.switches(slot),
                numa_node=pcie.numa_node(slot),
                problem=no_library or (None if _is_driven(vendor, slot) else undriven),
                dma_buf=exports,
                peer_memory=peer_memory,
                c2c=any(pcie.pci_id(path) in _C2C_IDS for path in (slot, *slot.parents)),
            )
        )
    return gpus


def _when_busy(link: PcieLink, slot: Path) -> PcieLink:
    """An idle GPU may slow its link down to save power, and a scan would then expect too little of it.

    AMD's GPUs have a switch on the chip, so the link to the board is the one above that.
    """
    lower = next(path for path in (slot, *slot.parents) if path.name.startswith(f"{link.device}."))
    if sysfs.read(lower / "vendor") != sysfs.read(slot / "vendor"):
        return link
    return replace(link, gt_per_s=link.best[0])


def _is_closed_source(vendor: Vendor) -> bool:
    """Only NVIDIA's open kernel modules export a dma-buf."""
    version = sysfs.read(PROC / "driver/nvidia/version") if vendor == "nvidia" else None
    return version is not None and "Open Kernel Module" not in version


def _has_peer_memory(vendor: Vendor) -> bool:
    if any(sysfs.link_target(sysfs.SYS / path) for path in _PEER_MEMORY_CLIENTS[vendor]):
        return True
    # AMD's client is part of amdgpu, and some kernels list no clients. It works wherever the interface is.
    return vendor == "amd" and "ib_register_peer_memory_client" in (sysfs.read(PROC / "kallsyms") or "")
