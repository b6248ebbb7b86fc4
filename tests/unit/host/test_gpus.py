import dataclasses
import struct
from types import SimpleNamespace

import pytest
from _rdmalab.host import description, gpus
from _rdmalab.model.fleet import PcieSwitch
from _rdmalab.planning.gpus import path_between
from support.fake_host import Card, FakeHost

ROOT_PORT, UPSTREAM = "0000:10:01.0", "0000:11:00.0"
TO_CARD, TO_GPU = "0000:12:00.0", "0000:12:01.0"


@pytest.fixture
def host(tmp_path, monkeypatch):
    library = SimpleNamespace(has=lambda function: True)
    for vendor, driver in gpus.DRIVERS.items():
        monkeypatch.setitem(gpus.DRIVERS, vendor, dataclasses.replace(driver, load=lambda: library))
    monkeypatch.setattr(gpus, "PROC", tmp_path / "proc")
    monkeypatch.setattr(description, "takes_dma_buf", lambda device: True)
    return FakeHost(tmp_path, monkeypatch)


def plug(host, address, vendor="0x10de", pci_class="0x030200", driver="nvidia", above=()):
    slot = "/".join(("devices", *above, address))
    host.link(f"bus/pci/devices/{address}", slot)
    host.write(f"{slot}/vendor", vendor)
    host.write(f"{slot}/class", pci_class)
    if driver:
        host.link(f"{slot}/driver", f"drivers/{driver}")


def test_gpus_are_told_from_their_vendors_other_devices(host):
    plug(host, "0000:01:00.0", "0x1002", "0x030000", "radeon")  # A server's console.
    plug(host, "0000:05:00.0", pci_class="0x068000", driver="nvidia-nvswitch")
    plug(host, "0000:9b:00.0", driver=None)
    plug(host, "0000:18:00.0", pci_class="0x030000")
    plug(host, "0000:18:00.1", pci_class="0x040300", driver="snd_hda_intel")
    plug(host, "0000:c1:00.0", "0x1002", "0x120000", "amdgpu")
    found = gpus.find_gpus()
    assert [(gpu.vendor, gpu.index, gpu.pci_address[5:7], bool(gpu.problem)) for gpu in found] == [
        ("nvidia", 0, "18", False),
        ("nvidia", 1, "9b", True),
        ("amd", 0, "c1", False),
    ]
    assert "nvidia driver does not hold GPU 1" in found[1].problem


def test_the_ways_to_register_are_read_from_the_kernel(host):
    plug(host, "0000:18:00.0")
    host.write(
        "proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.90.07"
    )
    assert [(gpu.dma_buf, gpu.peer_memory) for gpu in gpus.find_gpus()] == [(True, False)]
    host.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05")
    host.write("module/nvidia_peermem/version", "535.104.05")
    assert [(gpu.dma_buf, gpu.peer_memory) for gpu in gpus.find_gpus()] == [(False, True)]


def write_link(host, path, gt_per_s, **files):
    files |= {"current_link_speed": f"{gt_per_s} GT/s PCIe", "max_link_speed": "32.0 GT/s PCIe"}
    for name, text in {**files, "current_link_width": "16", "max_link_width": "16"}.items():
        host.write("/".join(("devices", *path, name)), text)


@pytest.mark.parametrize(("switch_vendor", "upstream_gt_per_s"), [("0x1002", 32), ("0x1000", 2.5)])
def test_an_idle_gpus_own_links_count_at_their_full_speed(host, switch_vendor, upstream_gt_per_s):
    path = (ROOT_PORT, UPSTREAM, TO_GPU, "0000:14:00.0")
    plug(host, path[-1], "0x1002", "0x120000", "amdgpu", above=path[:-1])
    write_link(host, path, 2.5)
    write_link(host, path[:2], 2.5, vendor=switch_vendor)
    [gpu] = gpus.find_gpus()
    assert [link.gt_per_s for link in (gpu.pcie, *gpu.pcie_upstream)] == [32, upstream_gt_per_s]


def test_an_emulated_switch_places_a_gpu_and_limits_nothing(host):
    plug(host, "0000:14:00.0", above=(ROOT_PORT, UPSTREAM, TO_GPU))
    write_link(host, (ROOT_PORT, UPSTREAM), 2.5, vendor="0x104c", device="0x8232")
    [gpu] = gpus.find_gpus()
    assert (gpu.pcie_upstream, [switch.port for switch in gpu.pcie_switches]) == ((), [TO_GPU])


def config_space(acs_control):
    """Error reporting at 0x100, which leads to ACS at 0x148."""
    space = bytearray(4096)
    struct.pack_into("<I", space, 0x100, 0x148 << 20 | 2 << 16 | 0x01)
    struct.pack_into("<IHH", space, 0x148, 1 << 16 | 0x0D, 0x5F, acs_control)
    return bytes(space)


@pytest.mark.parametrize(
    ("config", "redirects"),
    [(config_space(0x1D), True), (config_space(0x01), False), (bytes(4096), False), (bytes(64), None)],
    ids=["on", "off", "absent", "unprivileged"],
)
def test_a_card_and_a_gpu_on_one_switch(host, config, redirects):
    plug(host, "0000:14:00.0", above=(ROOT_PORT, UPSTREAM, TO_GPU))
    (host.root / "devices" / ROOT_PORT / UPSTREAM / TO_GPU / "config").write_bytes(config)
    files = {"device/iommu_group/type": "DMA-FQ"}
    described = host.describe(
        Card("mlx5_0", "0000:13:00.0", above=(ROOT_PORT, UPSTREAM, TO_CARD), files=files)
    )
    [port], [gpu] = described.ports, described.gpus
    assert gpu.pcie_switches == (PcieSwitch("0000:11:00", TO_GPU, redirects),)
    path = path_between(port, gpu)
    assert (path.distance, path.switch_ports) == ("switch", (TO_CARD, TO_GPU))
    assert (port.iommu_translates, port.dma_buf) == (True, True)
