"""The files in sysfs that describe a link, as `grep -H .` would print them. Reading them needs no root."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

NETDEVS = Path("/sys/class/net")
_OF_A_NETDEV = (
    "operstate", "speed", "carrier_down_count", "statistics/rx_bytes", "statistics/tx_bytes",
    "statistics/rx_crc_errors", "statistics/rx_dropped", "statistics/tx_dropped",
)  # fmt: skip


def read_value(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def link_files(ports: Iterable[Path], netdevs: Iterable[str]) -> str:
    """`ports` are the folders of RDMA ports."""
    paths = [
        Path("/proc/uptime"),
        *(path for port in ports for path in _of_port(port)),
        *(NETDEVS / netdev / name for netdev in netdevs for name in _OF_A_NETDEV),
    ]
    lines = ((path, line) for path in paths for line in read_value(path).splitlines())
    return "".join(f"{path}:{line}\n" for path, line in lines if path.name != "uevent" or "SLOT_NAME" in line)


def _of_port(port: Path) -> Iterator[Path]:
    yield from (port / "phys_state", port / "rate", port.parents[1] / "device/uevent")
    if read_value(port / "link_layer") == "InfiniBand":
        yield port / "gids/0"
        yield from sorted(port.glob("counters/*"))
    else:
        # These say which interfaces are the device's. Soft-RoCE has only a parent.
        yield port.parents[1] / "parent"
        yield from sorted(port.parents[1].glob("device/net/*/dev_port"))
