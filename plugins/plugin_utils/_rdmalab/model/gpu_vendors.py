"""The makers of GPUs, and what to tell a user about each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .benchmark import Memory

Vendor = Literal["nvidia", "amd"]
Registration = Literal["data_direct", "dma_buf", "peer_memory"]  # Ways to give an RDMA card a GPU's memory.


@dataclass(frozen=True)
class VendorTraits:
    name: str
    kernel_driver: str
    registration_fix: str


DATA_DIRECT_NEEDS = "Data Direct needs Linux 6.12 and rdma-core 54, or DOCA-OFED, and a driver for CUDA 12.8."
VENDOR_OF: dict[Memory, Vendor] = {"cuda": "nvidia", "rocm": "amd"}
VENDORS: dict[Vendor, VendorTraits] = {
    "nvidia": VendorTraits(
        "NVIDIA",
        "nvidia",
        "For dma-buf, use NVIDIA's open kernel modules on Linux 5.12 or later. "
        "For peer memory, install DOCA-OFED and run `modprobe nvidia_peermem`.",
    ),
    "amd": VendorTraits(
        "AMD",
        "amdgpu",
        "For dma-buf, use a current ROCm on a kernel with CONFIG_PCI_P2PDMA and CONFIG_DMABUF_MOVE_NOTIFY. "
        "For peer memory, install AMD's amdgpu-dkms and the RDMA card's vendor driver.",
    ),
}
