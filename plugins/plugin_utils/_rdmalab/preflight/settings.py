"""Settings that cost speed, and hosts that differ from the rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from ..fabric.locator import Locator
from ..model.counter_names import SHOWS_LOSS
from ..model.faults import Fault
from ..model.fleet import Endpoint, Host, Port
from .hops import ProbedPath
from .usage import PortUsage

HostOrPort = TypeVar("HostOrPort", str, Endpoint)
Ports = Mapping[Endpoint, Port]
SkewedSetting = Literal["mtu", "firmware", "driver", "numa", "pfc", "rdma_core", "kernel", "governor"]
CostlySetting = Literal[
    "small_mtu", "bond", "no_loss_counter", "shared_subnet", "stray_subnet", "memlock",
]  # fmt: skip

_AMPLE_MEMLOCK_BYTES = 64 << 20
_LARGEST_MTU = 4096

# Each one's value, and the ports that should agree on it.
_PORT_SKEWS: dict[SkewedSetting, Callable[[Endpoint, Port], tuple[Hashable, Hashable]]] = {
    "firmware": lambda _, port: (port.firmware, port.board),
    "driver": lambda _, port: (port.driver, port.board),
    "numa": lambda end, port: (port.numa_node, (end.rail, port.board)),
}


@dataclass(frozen=True)
class Differs:
    setting: SkewedSetting
    odd: Mapping[
        tuple[Hashable, Hashable], Sequence[object]
    ]  # Hosts or ports, by their value and the usual one.


@dataclass(frozen=True)
class Costly:
    setting: CostlySetting
    value: object = None


def port_settings(ports: Ports, uses: Sequence[PortUsage], locator: Locator) -> Iterator[Fault]:
    yield from _low_mtus(ports, uses, locator)
    hops = [hop for use in uses for hop in use.hops]
    for setting, read in _PORT_SKEWS.items():
        yield from port_skew(setting, {end: read(end, port) for end, port in ports.items()}, locator)
    alike = defaultdict(list)
    for end, evidence in (*_slow_settings(ports), *_subnet_mistakes(ports, hops)):
        alike[evidence].append(end)
    for evidence, ends in alike.items():
        yield Fault(
            locator.among(ends).about((evidence.setting, evidence.value)),
            "misconfigured",
            evidence,
            "warning",
        )


def verbs_host_settings(hosts: Sequence[Host], locator: Locator) -> Iterator[Fault]:
    limits = {host.name: host.memlock_bytes for host in hosts if host.memlock_bytes is not None}
    if tight := [name for name, limit in limits.items() if limit < _AMPLE_MEMLOCK_BYTES]:
        evidence = Costly("memlock", min(limits.values()) >> 10)
        yield Fault(locator.everywhere(hosts=tight).about("memlock"), "misconfigured", evidence, "warning")
    yield from _host_skew("rdma_core", hosts, locator)


def host_skews(hosts: Sequence[Host], locator: Locator) -> Iterator[Fault]:
    yield from _host_skew("kernel", hosts, locator)
    yield from _host_skew("governor", hosts, locator)


def port_skew(
    setting: SkewedSetting, values: Mapping[Endpoint, tuple[Hashable, Hashable]], locator: Locator
) -> Iterator[Fault]:
    """Each port has its value, and the group that it should agree with."""
    if odd := _odd_ones(values):
        place = locator.among(end for ends in odd.values() for end in ends)
        yield Fault(place.about(setting), "misconfigured", Differs(setting, odd), "warning")


def _low_mtus(ports: Ports, uses: Sequence[PortUsage], locator: Locator) -> Iterator[Fault]:
    """A port's expected rate follows its own MTU, so traffic would never show one that is lower than its rail's."""
    best: dict[int, int] = defaultdict(int)
    for end, port in ports.items():
        best[end.rail] = max(best[end.rail], port.mtu)
    asked = max((use.addressing.mtu or _LARGEST_MTU for use in uses), default=0)
    odd: dict[tuple[Hashable, Hashable], list[Endpoint]] = defaultdict(list)
    for end, port in ports.items():
        if port.mtu < best[end.rail]:
            odd[port.mtu, best[end.rail]].append(end)
    if ends := [end for its in odd.values() for end in its]:
        costs = any(ports[end].link_gbps and ports[end].mtu < asked for end in ends)
        yield Fault(
            locator.among(ends).about("mtu"),
            "misconfigured",
            Differs("mtu", odd),
            "error" if costs else "warning",
        )


def _host_skew(setting: SkewedSetting, hosts: Iterable[Host], locator: Locator) -> Iterator[Fault]:
    if odd := _odd_ones({host.name: (getattr(host, setting), None) for host in hosts}):
        place = locator.everywhere(hosts=(name for names in odd.values() for name in names))
        yield Fault(place.about(setting), "misconfigured", Differs(setting, odd), "warning")


def _odd_ones(
    values: Mapping[HostOrPort, tuple[Hashable, Hashable]],
) -> dict[tuple[Hashable, Hashable], list[HostOrPort]]:
    """Those that differ from most of their group. An unknown value differs from nothing."""
    known = {where: (value, group) for where, (value, group) in values.items() if value is not None}
    usual: dict[Hashable, Hashable] = {}
    for (value, group), _ in Counter(known.values()).most_common():
        usual.setdefault(group, value)
    odd = defaultdict(list)
    for where, (value, group) in known.items():
        if value != usual[group]:
            odd[value, usual[group]].append(where)
    return odd


def _slow_settings(ports: Ports) -> Iterator[tuple[Endpoint, Costly]]:
    # Where only some ports of a rail are low, the skew has said so.
    full_rails = {end.rail for end, port in ports.items() if port.mtu >= _LARGEST_MTU}
    for end, port in ports.items():
        if port.link_gbps and end.rail not in full_rails:
            yield end, Costly("small_mtu", _LARGEST_MTU)
        if port.bonded:
            yield end, Costly("bond")
        if port.counters_known and set(SHOWS_LOSS).isdisjoint(port.counters):
            yield end, Costly("no_loss_counter")


def _subnet_mistakes(ports: Ports, hops: Sequence[ProbedPath]) -> Iterator[tuple[Endpoint, Costly]]:
    subnets = {end: port.subnet for end, port in ports.items() if port.subnet}
    on_host = Counter((end.host, subnet) for end, subnet in subnets.items())
    rails: dict[str, Counter[int]] = defaultdict(Counter)
    for end, subnet in subnets.items():
        if on_host[end.host, subnet] == 1:
            rails[subnet][end.rail] += 1
    # Traffic that stays within its subnet is right on any rail, as in a ring with no switch.
    crossing = {end for a, b in hops if subnets.get(a) != subnets.get(b) for end in (a, b)}
    for end, subnet in subnets.items():
        if on_host[end.host, subnet] > 1:
            yield end, Costly("shared_subnet")
        elif end in crossing and end.rail != rails[subnet].most_common(1)[0][0]:
            yield end, Costly("stray_subnet")
