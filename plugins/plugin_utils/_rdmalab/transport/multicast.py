"""Joining an IPv4 multicast group on RoCE v2."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import ipaddress
import os
import socket
from collections.abc import Iterator

from ..errors import RdmalabError
from ..model.assignment import Route
from . import pyverbs_versions

QP_NUMBER = 0xFFFFFF


def qkey(group: str) -> int:
    """All members must agree on it. Keys with the top bit set are privileged."""
    return int(ipaddress.IPv4Address(group)) & 0x7FFFFFFF


def route_to(group: str, unicast: Route) -> Route:
    _own_address(unicast)
    return dataclasses.replace(unicast, peer_gid=f"::ffff:{group}")


@contextlib.contextmanager
def membership(qp_pointer: int, group: str, unicast: Route) -> Iterator[None]:
    """The socket tells the switches, by IGMP, and attaching tells the device. pyverbs has no call for that."""
    library = pyverbs_versions.library()
    arguments = (
        ctypes.c_void_p(qp_pointer),
        ipaddress.IPv6Address(f"::ffff:{group}").packed,
        ctypes.c_uint16(0),
    )
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as member:
        request = socket.inet_aton(group) + _own_address(unicast).packed
        member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
        if code := library.ibv_attach_mcast(*arguments):
            raise OSError(code, os.strerror(code))
        try:
            yield
        finally:
            # A queue pair cannot be destroyed while it is attached.
            library.ibv_detach_mcast(*arguments)


def _own_address(route: Route) -> ipaddress.IPv4Address:
    address = (
        route.gid and route.gid.type == "roce_v2" and ipaddress.IPv6Address(route.gid.address).ipv4_mapped
    )
    if not address:
        raise RdmalabError("the GID in use is not RoCE v2 with IPv4")
    return address
