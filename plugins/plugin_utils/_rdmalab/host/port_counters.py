"""Reading a port's counters, from sysfs and from its network driver. They are never reset."""

from __future__ import annotations

import array
import fcntl
import functools
import os
import socket
import struct
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..model.counter_names import counter_kind
from ..model.fleet import Port
from ..model.measurement import PortCounters
from . import sysfs
from .cards import physical_netdevs

_INTERFACE_FILES = ("carrier_down_count", "statistics/rx_crc_errors")
_SIOCETHTOOL = 0x8946
_GET_STRINGS, _GET_STATS, _GET_SET_SIZE = 0x1B, 0x1D, 0x37
_STATS_SET = 1
_NAME_BYTES = 32
# The kernel writes as many statistics as the driver has by then, whatever room we say there is.
_SPARE_STATS = 16384


def read_counters(port: Port) -> dict[str, int]:
    """The counters that we can explain. One that is missing or unreadable is left out."""
    folder = sysfs.port_dir(port)
    totals: Counter[str] = Counter()
    for netdev in physical_netdevs(port):
        # IPoIB loses its carrier whenever the subnet manager changes, which says nothing of the cable.
        files = _INTERFACE_FILES if port.link_layer == "ethernet" else ()
        totals.update(
            {**_numbers(sysfs.netdev_dir(netdev) / name for name in files), **_driver_statistics(netdev)}
        )
    return {**totals, **_numbers((*_known_files(folder / "counters"), *_known_files(folder / "hw_counters")))}


def changes(rail: int, before: Mapping[str, int], after: Mapping[str, int]) -> PortCounters:
    """Keep the counters that moved, and those that cannot because they are at their maximum."""
    names = [
        name
        for name in after
        if name in before and (before[name] != after[name] or _is_stuck(name, after[name]))
    ]
    return PortCounters(rail, {name: before[name] for name in names}, {name: after[name] for name in names})


def _is_stuck(name: str, value: int) -> bool:
    kind = counter_kind(name)
    return kind is not None and kind.is_stuck(value)


def _numbers(files: Iterable[Path]) -> dict[str, int]:
    return {path.name: int(text) for path in files if (text := sysfs.read(path) or "").isdecimal()}


def _known_files(folder: Path) -> list[Path]:
    """Reading a counter may cost a firmware command, so the others are not opened."""
    return [path for path in sysfs.children(folder) if counter_kind(path.name)]


def _driver_statistics(netdev: str) -> dict[str, int]:
    """What `ethtool -S` shows."""
    try:
        sets, count = struct.unpack_from(
            "QI", _ethtool(netdev, struct.pack("IIQ", _GET_SET_SIZE, 0, 1 << _STATS_SET), 4), 8
        )
        if not sets or not count:
            return {}
        places = _known_places(netdev, count)
        if not places:
            return {}
        values = _ethtool(netdev, struct.pack("II", _GET_STATS, count), 8 * (count + _SPARE_STATS))
    except OSError:
        return {}
    if struct.unpack_from("I", values, 4)[0] != count:
        return {}  # The driver was reconfigured meanwhile, so the names no longer fit.
    return {name: struct.unpack_from("Q", values, 8 + 8 * place)[0] for name, place in places}


@functools.lru_cache(maxsize=64)
def _known_places(netdev: str, count: int) -> tuple[tuple[str, int], ...]:
    request = struct.pack("III", _GET_STRINGS, _STATS_SET, count)
    table = _ethtool(netdev, request, _NAME_BYTES * (count + _SPARE_STATS))[len(request) :]
    slots = (table[place * _NAME_BYTES : (place + 1) * _NAME_BYTES] for place in range(count))
    names = (slot.partition(b"\0")[0].decode(errors="replace") for slot in slots)
    return tuple((name, place) for place, name in enumerate(names) if counter_kind(name))


def _ethtool(netdev: str, request: bytes, answer_bytes: int) -> bytes:
    buffer = array.array("B", request + bytes(answer_bytes))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        ifreq = struct.pack("16sP16x", os.fsencode(netdev), buffer.buffer_info()[0])
        fcntl.ioctl(handle, _SIOCETHTOOL, ifreq)
    return buffer.tobytes()
