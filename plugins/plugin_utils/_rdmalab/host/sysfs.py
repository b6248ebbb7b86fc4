"""Reading the kernel's files. Any of them may be missing."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from ..model.fleet import Port

SYS = Path("/sys")


def read(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip() or None
    except OSError:
        return None


def read_number(path: Path) -> float | None:
    """The number that a file starts with, as in `16.0 GT/s PCIe`."""
    match = re.match(r"-?\d+(\.\d+)?", read(path) or "")
    return float(match.group()) if match else None


def children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def link_target(path: Path) -> Path | None:
    """The folder that a link leads to."""
    try:
        return path.resolve() if path.is_dir() else None
    except OSError:
        return None


def netdev_dir(name: str) -> Path:
    return SYS / "class/net" / name


def port_dir(port: Port) -> Path:
    return device_dir(port) / "ports" / str(port.number)


def device_dir(port: Port) -> Path:
    return SYS / "class/infiniband" / port.device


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
