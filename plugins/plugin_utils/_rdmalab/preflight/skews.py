"""Preflight's warnings: settings that cost speed, and hosts that differ from the rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from ..model.counter_names import SHOWS_LOSS
from ..model.findings import Finding, FindingKind
from ..model.fleet import Endpoint, Host, Port
from ..model.port_names import hosts_of, port_ref
from ..text import listed
from .hops import ProbedPath

HostOrPort = TypeVar("HostOrPort", str, Endpoint)
Ports = Mapping[Endpoint, Port]
_Warnings = Iterator[tuple[FindingKind, str, list[Endpoint]]]

_AMPLE_MEMLOCK_BYTES = 64 << 20
_LARGEST_MTU = 4096

# Kind, name, the value, the ports that should agree on it, and the fix.
_Skew = tuple[FindingKind, str, Callable[[Port], object], Callable[[Endpoint, Port], Hashable], str]
_PORT_SKEWS: tuple[_Skew, ...] = (
    ("mtu", "The active MTU", lambda port: port.mtu, lambda end, _: end.rail,
     "Each pair uses the lower of its two. Set the same MTU on every port."),
    ("link_rate", "The link rate of one board", lambda port: port.link_gbps and f"{port.link_gbps:g} Gb/s",
     lambda _, port: (port.board, port.link_layer, port.bond_members),
     "Check the slower ports' cables, and the speed set on their switch ports."),
    ("firmware", "Firmware for the same board", lambda port: port.firmware, lambda _, port: port.board,
     "Install one version on all of them."),
    ("driver", "The driver", lambda port: port.driver, lambda _, port: port.board,
     "Install one version on all hosts."),
    ("numa", "The NUMA node of one rail", lambda port: port.numa_node, lambda end, port: (end.rail, port.board),
     "Check the cards' slots, the BIOS's NUMA settings and the order of rdmalab_devices."),
)  # fmt: skip


def port_warnings(ports: Ports, hops: Sequence[ProbedPath], fleet: Mapping[str, Host]) -> Iterator[Finding]:
    for kind, message, ends in (
        *_port_skews(ports),
        *_slow_settings(ports),
        *_subnet_mistakes(ports, hops),
        *_unseen_loss(ports),
    ):
        if ends:
            refs = tuple(port_ref(fleet, end) for end in ends)
            yield Finding(kind, "warning", message, hosts_of(ends), refs)


def verbs_host_warnings(hosts: Sequence[Host]) -> Iterator[Finding]:
    tight = {
        h.name: h.memlock_bytes
        for h in hosts
        if h.memlock_bytes is not None and h.memlock_bytes < _AMPLE_MEMLOCK_BYTES
    }
    if tight:
        message = (
            f"The memlock limit is as low as {min(tight.values()) >> 10:,} KiB on {listed(tight)}, so larger "
            "benchmarks cannot register their buffers. Set `memlock unlimited` in /etc/security/limits.conf, "
            "LimitMEMLOCK=infinity for a service, or --ulimit memlock=-1 for a container."
        )
        yield Finding("memlock", "warning", message, tuple(tight))
    yield from _host_skew("rdma_core", "rdma-core", {host.name: host.rdma_core for host in hosts})


def host_skews(hosts: Sequence[Host]) -> Iterator[Finding]:
    yield from _host_skew("kernel", "The kernel", {host.name: host.kernel for host in hosts})
    yield from _host_skew("governor", "The CPU governor", {host.name: host.governor for host in hosts})


def _host_skew(kind: FindingKind, name: str, values: Mapping[str, object]) -> Iterator[Finding]:
    odd, how = odd_ones([values])
    if odd:
        yield Finding(kind, "warning", f"{name} differs: {how}. Use the same on every host.", tuple(odd))


def odd_ones(groups: Iterable[Mapping[HostOrPort, object]]) -> tuple[list[HostOrPort], str]:
    """Those that differ from most of their group, and how. An unknown value differs from nothing."""
    odd: dict[tuple[object, object], list[HostOrPort]] = defaultdict(list)
    for values in groups:
        known = {place: value for place, value in values.items() if value is not None}
        for usual, _ in Counter(known.values()).most_common(1):
            for place, value in known.items():
                if value != usual:
                    odd[value, usual].append(place)
    parts = [
        f"{value} on {listed(places)}, against {usual} elsewhere" for (value, usual), places in odd.items()
    ]
    return [place for places in odd.values() for place in places], "; ".join(parts[:4])


def _port_skews(ports: Ports) -> _Warnings:
    for kind, name, value_of, group_of, fix in _PORT_SKEWS:
        groups: dict[Hashable, dict[Endpoint, object]] = defaultdict(dict)
        for end, port in ports.items():
            groups[group_of(end, port)][end] = value_of(port)
        odd, how = odd_ones(groups.values())
        yield kind, f"{name} differs: {how}. {fix}", odd


def _slow_settings(ports: Ports) -> _Warnings:
    narrow = defaultdict(list)
    for end, port in ports.items():
        if port.pcie and port.pcie.is_narrow:
            narrow[str(port.pcie)].append(end)
    for link, ends in narrow.items():
        yield (
            "pcie",
            f"PCIe runs at {link} on {listed(ends)}, which may not fill the port. Reseat the card, or move "
            "it to a faster slot.",
            ends,
        )
    bridges = defaultdict(list)
    for end, port in ports.items():
        for above in port.pcie_upstream:
            best = (
                min(above.max_gt_per_s, above.slot_gt_per_s or 0),
                min(above.max_width, above.slot_width or 0),
            )
            if above.gt_per_s < best[0] or above.width < best[1]:
                bridges[above.device, above.gt_per_s, above.width, best].append(end)
    for (device, gt_per_s, width, best), ends in bridges.items():
        yield (
            "pcie",
            f"The PCIe switch {device}, above {listed(ends)}, reaches the CPU at {gt_per_s:g} GT/s x{width}, "
            f"although both ends can do {best[0]:g} GT/s x{best[1]}. Reseat its board or cable.",
            ends,
        )
    # Where only some ports of a rail are low, the skew has said so.
    full_rails = {end.rail for end, port in ports.items() if port.mtu >= _LARGEST_MTU}
    small = [end for end, port in ports.items() if port.link_gbps and end.rail not in full_rails]
    yield (
        "mtu",
        f"The active MTU is under {_LARGEST_MTU} on {listed(small)}, which costs bandwidth: 6% at 1024. "
        "On Ethernet, set an MTU of 4200 or more on the interfaces and the switches.",
        small,
    )
    bonds = [end for end, port in ports.items() if port.bonded]
    yield (
        "bond",
        f"A bond is in use on {listed(bonds)}. One queue pair uses one member, so give the benchmark "
        "several queue_pairs to test them all.",
        bonds,
    )


def _unseen_loss(ports: Ports) -> _Warnings:
    blind = [
        end for end, port in ports.items() if port.counters_known and not set(SHOWS_LOSS) & set(port.counters)
    ]
    yield (
        "no_loss_counter",
        f"The driver offers no counter of lost packets on {listed(blind)}, so loss there shows only if it costs "
        "bandwidth. Read the drop counters of the switches too.",
        blind,
    )


def _subnet_mistakes(ports: Ports, hops: Sequence[ProbedPath]) -> _Warnings:
    subnets = {end: port.subnet for end, port in ports.items() if port.subnet}
    on_host = Counter((end.host, subnet) for end, subnet in subnets.items())
    sharing = [end for end, subnet in subnets.items() if on_host[end.host, subnet] > 1]
    yield (
        "subnet",
        f"Ports of one host share a subnet on {listed(hosts_of(sharing))}, so they may answer each other's "
        "ARP. Give each rail its own subnet, or set arp_ignore=1, arp_announce=2 and a routing rule "
        "for each port.",
        sharing,
    )
    rails: dict[str, Counter[int]] = defaultdict(Counter)
    alone = {end: subnet for end, subnet in subnets.items() if on_host[end.host, subnet] == 1}
    for end, subnet in alone.items():
        rails[subnet][end.rail] += 1
    # Traffic that stays within its subnet is right on any rail, as in a ring with no switch.
    crossing = {end for a, b in hops if subnets.get(a) != subnets.get(b) for end in (a, b)}
    strays = [
        end
        for end, subnet in alone.items()
        if end in crossing and end.rail != rails[subnet].most_common(1)[0][0]
    ]
    yield (
        "subnet",
        f"Other hosts have the subnet of {listed(strays)} on another rail. Check the addresses and cables, "
        "or list the ports in rail order in rdmalab_devices.",
        strays,
    )
