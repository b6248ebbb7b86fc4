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
from ..model.fleet import FoundPort, Gid, HostDescription, has_roce_v2_ipv4, ip_address
from ..model.link_signals import HEALTH_SIGNALS, signal_of
from ..transport.devices import find_ports
from ..transport.regions import takes_dma_buf
from . import interfaces, port_counters, sysfs
from .cards import unlisted_ports, with_gpu_access, with_hardware
from .data_direct import data_direct_functions, data_direct_of
from .flow_control import read_flow_control
from .gpus import find_gpus

PROC = Path("/proc")
_CAP_IPC_LOCK = 1 << 14
_Addresses = Mapping[str, Sequence[interfaces.Address]]


def describe_host(
    name: str,
    rack: str | None,
    devices: Sequence[str] | None,
    addresses: Sequence[str],
    built_gbps: float | None = None,
    for_traffic: bool = True,
) -> HostDescription:
    """Never fails for what the host lacks: `no_verbs`, or a port's `problem`, says what and how to fix it."""
    memlock_bytes = _raise_memlock()  # First, since even probing a device locks memory.
    own_addresses, default_interface = interfaces.interface_addresses(), interfaces.default_interface()
    found: tuple[FoundPort, ...] = ()
    no_verbs = None
    try:
        found = _found_ports(own_addresses, default_interface, for_traffic)
    except RdmalabError as error:
        no_verbs = str(error)
    gpus = find_gpus() if found else ()
    if gpus and for_traffic:
        functions = data_direct_functions()
        found = tuple(_with_gpu_access(each, functions) for each in found)
    cpus = sysfs.cpus_by_core(os.sched_getaffinity(0))
    machine = sysfs.read(PROC / "sys/kernel/random/boot_id") or os.uname().nodename
    return HostDescription(
        name=name,
        rack=rack,
        machine=machine,
        network=f"{machine}/{_network_namespace()}",
        cpus=cpus,
        no_verbs=no_verbs,
        addresses=tuple(addresses),
        default_address=interfaces.default_address(own_addresses, default_interface),
        memlock_bytes=memlock_bytes,
        kernel=os.uname().release,
        rdma_core=_rdma_core(),
        governor=sysfs.governor(cpus[0]),
        gpus=gpus,
        built_gbps=built_gbps,
        uptime_s=sysfs.read_number(PROC / "uptime"),
        found=found,
        devices=tuple(devices or ()),
    )


def _found_ports(
    addresses: _Addresses, default_interface: str | None, for_traffic: bool
) -> tuple[FoundPort, ...]:
    listed = [_with_own_gids(each, addresses) for each in find_ports(for_traffic)]
    found = with_hardware([*listed, *unlisted_ports(listed)])
    if for_traffic and not binding.has_verbs():
        raise RdmalabError(
            "the engine was built without verbs, since infiniband/verbs.h was not found. Install "
            "libibverbs-dev (Debian) or rdma-core-devel (Red Hat) on the control node or on this host."
        )
    return tuple(_with_settings(_with_subnet(each, addresses, default_interface)) for each in found)


def _with_own_gids(found: FoundPort, addresses: _Addresses) -> FoundPort:
    """Verbs also lists the GIDs of other network namespaces, such as a pod's host's, which we cannot use."""
    port = found.port
    if port.link_layer != "ethernet" or not port.gids:
        return found

    def is_held(gid: Gid) -> bool:
        held = (address.ip for address in addresses.get(gid.netdev or "", ()))
        return ip_address(gid).is_link_local or ip_address(gid) in held

    # Another namespace's interface has no name here, or shares its number with an unrelated one of ours.
    own = tuple(gid for gid in port.gids if gid.netdev and is_held(gid))
    problem = (
        f"{port.device}:{port.number} has no interface here: all its GIDs belong to another network namespace. "
        "Attach its interface to this container or pod, or use the host's network."
    )
    multicast = port.capabilities.multicast and has_roce_v2_ipv4(own)
    port = dataclasses.replace(
        port,
        gids=own,
        problem=port.problem or (None if own else problem),
        capabilities=dataclasses.replace(port.capabilities, multicast=multicast),
    )
    return dataclasses.replace(found, port=port)


def _with_subnet(found: FoundPort, addresses: _Addresses, default_interface: str | None) -> FoundPort:
    port = found.port
    if port.link_layer != "ethernet":
        held = addresses.get(port.netdev or "", ())
        port = dataclasses.replace(port, ipoib_address=str(held[0].ip) if held else None)
        return dataclasses.replace(found, port=port)
    netdevs = [netdev for netdev in (port.netdev, *(gid.netdev for gid in port.gids)) if netdev]
    own = [address for netdev in netdevs for address in addresses.get(netdev, ())]
    best = min(own, key=lambda address: address.version, default=None)
    port = dataclasses.replace(port, subnet=str(best.network) if best else None)
    return dataclasses.replace(found, port=port, has_default_route=default_interface in netdevs)


def _with_settings(found: FoundPort) -> FoundPort:
    """These may each cost a firmware command, so a port that carries no traffic is not asked."""
    port = found.port
    if port.problem:
        return found
    counters = sorted(port_counters.read_counters(port).items())
    port = dataclasses.replace(
        port,
        counters=tuple(name for name, _ in counters),
        counted=tuple(
            (name, value) for name, value in counters if value and signal_of(name) in HEALTH_SIGNALS
        ),
        counters_known=sysfs.link_target(sysfs.port_dir(port)) is not None,
        flow_control=read_flow_control(port),
    )
    return dataclasses.replace(found, port=port)


def _with_gpu_access(found: FoundPort, functions: Sequence[Path]) -> FoundPort:
    port = found.port
    if port.problem:
        return found
    port = dataclasses.replace(
        with_gpu_access(port), dma_buf=takes_dma_buf(port.device), data_direct=data_direct_of(port, functions)
    )
    return dataclasses.replace(found, port=port)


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
