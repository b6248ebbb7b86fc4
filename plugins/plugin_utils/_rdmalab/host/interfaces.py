"""This host's IP addresses and default route, read without sending a packet."""

from __future__ import annotations

import ctypes
import ipaddress
import os
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Union

from .sysfs import read

Address = Union[ipaddress.IPv4Interface, ipaddress.IPv6Interface]

PROC_NET = Path("/proc/net")
_ROUTE_UP, _ROUTE_REJECT = 0x1, 0x200
# Where the address lies in a sockaddr, and its length.
_SOCKADDR_LAYOUTS = {int(socket.AF_INET): (4, 4), int(socket.AF_INET6): (8, 16)}


class _IfAddrs(ctypes.Structure):
    _fields_ = (
        ("next", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("flags", ctypes.c_uint),
        ("address", ctypes.c_void_p),
        ("netmask", ctypes.c_void_p),
    )


def interface_addresses() -> dict[str, list[Address]]:
    """Each interface's addresses, IPv4 first. Link-local ones are left out."""
    libc, head = ctypes.CDLL(None), ctypes.c_void_p()
    if libc.getifaddrs(ctypes.byref(head)) != 0:
        return {}
    found: dict[str, list[Address]] = {}
    try:
        pointer = head.value
        while pointer:
            item = _IfAddrs.from_address(pointer)
            address = _address(item)
            if address is not None and not address.is_link_local:
                found.setdefault(os.fsdecode(item.name).partition(":")[0], []).append(address)
            pointer = item.next
    finally:
        libc.freeifaddrs(head)
    return {name: sorted(addresses, key=lambda address: address.version) for name, addresses in found.items()}


def default_interface() -> str | None:
    """The interface of the best default route, IPv4 before IPv6."""
    ipv4 = [(int(row[6]), int(row[3], 16), row[0]) for row in _rows("route") if row[1] == row[7] == "0" * 8]
    ipv6 = [(int(row[5], 16), int(row[8], 16), row[9]) for row in _rows("ipv6_route") if row[1] == "00"]
    routes = sorted(ipv4) + sorted(ipv6)
    return next((name for _, flags, name in routes if flags & _ROUTE_UP and not flags & _ROUTE_REJECT), None)


def default_address(addresses: Mapping[str, Sequence[Address]], default: str | None) -> str | None:
    """An address that other hosts can likely reach: the one Ansible came in by, else the default route's."""
    ours = [address.ip for name in (default, *addresses) for address in addresses.get(name or "", ())]
    reachable = [address for address in ours if not address.is_loopback]
    ssh = _ssh_server_address()
    # A variable inherited from outside a container or a namespace names an address that is not here.
    return str(ssh) if ssh in reachable else next(map(str, reachable), None)


def _ssh_server_address() -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(os.environ.get("SSH_CONNECTION", "").split()[2])
    except (IndexError, ValueError):
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _address(item: _IfAddrs) -> Address | None:
    if not item.address or not item.netmask:
        return None
    layout = _SOCKADDR_LAYOUTS.get(ctypes.c_ushort.from_address(item.address).value)
    if layout is None:
        return None
    address, netmask = (
        ctypes.string_at(start + layout[0], layout[1]) for start in (item.address, item.netmask)
    )
    prefix_bits = bin(int.from_bytes(netmask, "big")).count("1")
    return ipaddress.ip_interface(f"{ipaddress.ip_address(address)}/{prefix_bits}")


def _rows(name: str) -> list[list[str]]:
    rows = (line.split() for line in (read(PROC_NET / name) or "").splitlines())
    return [row for row in rows if len(row) >= 10]
