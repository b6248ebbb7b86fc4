"""A follower's description of its host."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import resource
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..engine import binding
from ..errors import RdmalabError
from ..model.fleet import Host, Port
from ..transport.devices import find_ports
from . import interfaces, sysfs
from .rails import found_rails, named_rails

PROC = Path("/proc")
_CAP_IPC_LOCK = 1 << 14


def describe_host(
    name: str, rack: str | None, devices: Sequence[str] | None, addresses: Sequence[str]
) -> Host:
    """Never fails for what the host lacks: `no_verbs`, or a port's `problem`, says what and how to fix it."""
    memlock_bytes = _raise_memlock()  # First, since even probing a device locks memory.
    own_addresses, default_interface = interfaces.interface_addresses(), interfaces.default_interface()
    ports: tuple[Port, ...] = ()
    no_verbs = None
    try:
        ports = _rails(devices, own_addresses, default_interface)
    except RdmalabError as error:
        no_verbs = str(error)
    cpus = sysfs.cpus_by_core(os.sched_getaffinity(0))
    machine = sysfs.read(PROC / "sys/kernel/random/boot_id") or os.uname().nodename
    return Host(
        name=name,
        rack=rack,
        machine=machine,
        network=f"{machine}/{_network_namespace()}",
        cpus=cpus,
        ports=ports,
        no_verbs=no_verbs,
        addresses=tuple(addresses),
        default_address=interfaces.default_address(own_addresses, default_interface),
        memlock_bytes=memlock_bytes,
        kernel=os.uname().release,
        rdma_core=_rdma_core(),
        governor=sysfs.governor(cpus[0]),
    )


def _rails(
    devices: Sequence[str] | None,
    addresses: Mapping[str, Sequence[interfaces.Address]],
    default_interface: str | None,
) -> tuple[Port, ...]:
    found = [
        dataclasses.replace(each, port=_with_subnet(sysfs.with_hardware(each.port), addresses))
        for each in find_ports()
    ]
    if not binding.has_verbs():
        raise RdmalabError(
            "the engine was built without verbs, since infiniband/verbs.h was not found. Install "
            "libibverbs-dev (Debian) or rdma-core-devel (Red Hat) on the control node or on this host."
        )
    return named_rails(found, devices) if devices else found_rails(found, default_interface)


def _with_subnet(port: Port, addresses: Mapping[str, Sequence[interfaces.Address]]) -> Port:
    if port.link_layer != "ethernet":
        return port
    netdevs = [port.netdev, *(gid.netdev for gid in port.gids)]
    own = [address for netdev in netdevs for address in addresses.get(netdev or "", ())]
    best = min(own, key=lambda address: address.version, default=None)
    return dataclasses.replace(port, subnet=str(best.network) if best else None)


def _raise_memlock() -> int | None:
    """Raise the limit as far as we may, since services do not read limits.conf. None: unlimited."""
    hard = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (hard, hard))
    soft = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    return None if soft == resource.RLIM_INFINITY or _may_lock_any_amount() else soft


def _may_lock_any_amount() -> bool:
    """CAP_IPC_LOCK lifts the limit, but not from inside a user namespace."""
    effective = re.search(r"CapEff:\s*([0-9a-f]+)", sysfs.read(PROC / "self/status") or "")
    outermost = (sysfs.read(PROC / "self/uid_map") or "").split() == ["0", "0", "4294967295"]
    return outermost and effective is not None and bool(int(effective[1], 16) & _CAP_IPC_LOCK)


def _network_namespace() -> str:
    try:
        return str((PROC / "self/ns/net").readlink())
    except OSError:
        return ""


def _rdma_core() -> str | None:
    """The library's file name ends in the release, as in libibverbs.so.1.14.44.0."""
    match = re.search(r"/libibverbs\.so\.1\.\d+\.(\d+(\.\d+)*)", sysfs.read(PROC / "self/maps") or "")
    return match[1] if match else None
