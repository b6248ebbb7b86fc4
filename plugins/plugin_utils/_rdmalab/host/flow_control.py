"""An Ethernet port's PFC and DSCP settings, as `dcb pfc show` and `dcb app show` give them. It needs no root."""

from __future__ import annotations

import os
import re
import socket
import struct
from collections.abc import Iterator

from ..model.fleet import FlowControl, Port
from . import sysfs

# From linux/netlink.h, linux/rtnetlink.h and linux/dcbnl.h.
_MESSAGE = struct.Struct("IHHIIBBxx")  # struct nlmsghdr, then struct dcbmsg.
_ATTRIBUTE = struct.Struct("HH")
_APP = struct.Struct("BBH")
_TYPE_BITS = 0x3FFF
_REQUEST, _RTM_GETDCB, _IEEE_GET = 1, 78, 21
_INTERFACE_NAME, _IEEE = 1, 13
_IEEE_PFC, _IEEE_APP_TABLE = 2, 3
_SELECTS_DSCP = 5
_TIMEOUT_S = 5


def read_flow_control(port: Port) -> FlowControl | None:
    if port.link_layer != "ethernet" or not (port.netdev and port.pci_address):
        return None
    try:
        answer = ask_kernel(port.netdev)
    except OSError:
        return None
    if len(answer) < _MESSAGE.size or _MESSAGE.unpack_from(answer)[1] != _RTM_GETDCB:
        return None  # An error, as from a driver without DCB.
    settings = dict(_attributes(dict(_attributes(answer[_MESSAGE.size :])).get(_IEEE, b"")))
    if len(settings.get(_IEEE_PFC, b"")) < 2:
        return None
    lossless = tuple(priority for priority in range(8) if settings[_IEEE_PFC][1] >> priority & 1)
    table = _attributes(settings.get(_IEEE_APP_TABLE, b""))
    apps = [_APP.unpack(value) for _, value in table if len(value) == _APP.size]
    mapped = {dscp: priority for selector, priority, dscp in apps if selector == _SELECTS_DSCP}
    # A DSCP that the table leaves out goes by its top three bits on mlx5, and to priority 0 elsewhere.
    mlx5 = (port.driver or port.device).startswith("mlx5")
    priorities = [mapped.get(dscp, dscp >> 3 if mlx5 else 0) for dscp in range(64)] if mapped else []
    lossless_dscps = tuple(dscp for dscp, priority in enumerate(priorities) if priority in lossless)
    return FlowControl(lossless, bool(mapped), lossless_dscps, _forced_traffic_class(port))


def ask_kernel(netdev: str) -> bytes:
    name = os.fsencode(netdev) + b"\0"
    attribute = _ATTRIBUTE.pack(_ATTRIBUTE.size + len(name), _INTERFACE_NAME) + name + bytes(-len(name) % 4)
    header = _MESSAGE.pack(_MESSAGE.size + len(attribute), _RTM_GETDCB, _REQUEST, 1, 0, 0, _IEEE_GET)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.settimeout(_TIMEOUT_S)
        kernel.sendto(header + attribute, (0, 0))
        return kernel.recv(1 << 16)


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + _ATTRIBUTE.size <= len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, at)
        if length < _ATTRIBUTE.size:
            return
        yield kind & _TYPE_BITS, data[at + _ATTRIBUTE.size : at + length]
        at += length + -length % 4


def _forced_traffic_class(port: Port) -> int | None:
    """NVIDIA's own driver can override what an application asks for."""
    text = sysfs.read(sysfs.device_dir(port) / f"tc/{port.number}/traffic_class") or ""
    match = re.search(r"Global tclass=(\d+)", text)
    return int(match[1]) if match else None
