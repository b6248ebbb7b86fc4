"""Stand-in GPUs for a follower: see tests/native/gpu_driver.c and gpu_kernel.c."""

import shutil
from collections import Counter

from support.engine import NATIVE_DIR, build
from support.records import read_record

# By PCI bus. Each vendor has two, so that `gpus` has a choice to make.
BUSES = {"cuda": ("1a", "1b"), "rocm": ("2a", "2b")}
_FILES = {"cuda": ("0x10de", "0x030200", "nvidia"), "rocm": ("0x1002", "0x120000", "amdgpu")}


def _library(name):
    source = NATIVE_DIR / f"{name}.c"
    command = ["gcc", "-O2", "-Wall", "-shared", "-fPIC", source, "-o"]
    return build(f"{name}.so", lambda out: [*command, out], [source, NATIVE_DIR / "gpu_stand_in.h"])


def write_stand_in(folder, gpus=True, seen_as=None):
    """Without `gpus`, it is only what `stand_in_environment` needs in order to load. `seen_as` is where it will be."""
    (folder / "pci").mkdir(parents=True)
    shutil.copy(_library("gpu_kernel"), folder)
    for memory, (vendor, pci_class, driver) in _FILES.items() if gpus else ():
        (folder / "drivers" / driver).mkdir(parents=True)
        for bus in BUSES[memory]:
            slot = folder / "devices" / f"0000:{bus}:00.0"
            slot.mkdir(parents=True)
            (slot / "vendor").write_text(vendor)
            (slot / "class").write_text(pci_class)
            (slot / "driver").symlink_to(f"../../drivers/{driver}")
            (folder / "pci" / slot.name).symlink_to((seen_as or folder) / "devices" / slot.name)
    if gpus:
        # One library under both names, so that a process which uses both vendors has one table of allocations.
        shutil.copy(_library("gpu_driver"), folder / "libcuda.so.1")
        (folder / "libhsa-runtime64.so.1").symlink_to("libcuda.so.1")
    return folder


def add_data_direct(folder, seen_as=None):
    """Move NVIDIA's second GPU under a switch, beside the Data Direct function that gpu_kernel.c gives every card."""
    switch, gpu, function = "devices/0000:18:00.0/0000:19:00.0", "0000:1b:00.0", "0000:1c:00.0"
    slots = {gpu: f"{switch}/0000:19:01.0/{gpu}", function: f"{switch}/0000:19:02.0/{function}"}
    (folder / slots[function]).mkdir(parents=True)
    (folder / slots[function] / "vendor").write_text("0x15b3")
    (folder / slots[function] / "device").write_text("0x2100")
    (folder / slots[gpu]).parent.mkdir()
    (folder / "devices" / gpu).rename(folder / slots[gpu])
    for link in (folder / slots[gpu] / "driver", folder / "pci" / gpu):
        link.unlink()
    (folder / slots[gpu] / "driver").symlink_to((seen_as or folder) / "drivers/nvidia")
    for address, slot in slots.items():
        (folder / "pci" / address).symlink_to((seen_as or folder) / slot)


def stand_in_environment(folder, *later_preloads):
    preloads = " ".join(map(str, (f"{folder}/gpu_kernel.so", *later_preloads)))
    return {"GPU_STAND_IN": str(folder), "LD_LIBRARY_PATH": str(folder), "LD_PRELOAD": preloads}


def driver_calls(log):
    """How often the driver's log has each of `open`, `close`, `allocate` and `free`."""
    return Counter(line.split()[0] for line in log.splitlines())


def last_trial(cluster):
    """The outcome of the last run's last trial, from its journal."""
    return read_record(cluster.results_dir / "latest").experiments[-1].outcomes[-1]


def registrations(cluster):
    """By host: the bus of each GPU that it used in the last trial, and how that memory was registered."""
    return {
        host: {(each.gpu.split(":")[1], each.method) for each in measured.registrations}
        for host, measured in last_trial(cluster).measurements.items()
        if measured.registrations
    }
