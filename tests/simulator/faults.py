"""Each function breaks a site in one way, and returns the truth about it.

`loss` is the share of its rate that a part loses. For a port, that is of what it carries with its best partner.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.topology import Link

from .noise import COLLAPSE_EVERY_S
from .site import RECEIVE, SEND, Site, raw_gbps
from .switches import NO_LINK

SMALLEST_LOSS = 0.08
_DIRECTIONS = {"send": (SEND,), "receive": (RECEIVE,), "both": (SEND, RECEIVE)}


@dataclass(frozen=True)
class Fault:
    what: str
    kinds: tuple[str, ...]  # The kinds of finding that may name it.
    ports: tuple[Endpoint, ...] = ()
    direction: str | None = None  # None: traffic cannot tell, so any will do.
    links: tuple[Link, ...] = ()
    # Other links that exactly the same pairs of ports cross, so that no traffic can tell them from `links`.
    twins: tuple[Link, ...] = ()
    switch: str | None = None  # For a switch, or for the uplinks of a leaf or of a spine's pod.

    hosts: frozenset[str] = frozenset()  # For a pod, some that lie below it.

    def __str__(self) -> str:
        places = [
            *filter(None, [self.switch]),
            *map(str, self.ports[:2]),
            *(f"{link.from_} to {link.to}" for link in self.links),
        ]
        more = f" and {len(self.ports) - 2} more" if len(self.ports) > 2 else ""
        return f"{self.what}: {', '.join(places)}{more}" + (f" ({self.direction})" if self.direction else "")


def slow_port(site: Site, at: Endpoint, loss: float, direction: str = "both") -> Fault:
    _slow_cards(site, [_number(site, at)], loss, direction)
    return _of_ports(site, f"port {loss:.0%} slow", [_number(site, at)], direction)


def slow_cable(site: Site, at: Endpoint, loss: float, direction: str = "both") -> Fault:
    port = _number(site, at)
    for way in _DIRECTIONS[direction]:
        gbps = (1 - loss) * site.carried_gbps(port, way)
        site.resources.gbps[site.wire[way, port]] = gbps / site.design.bond_members
    return _of_ports(site, f"cable {loss:.0%} slow", _sharers(site.wire[..., 0], port), direction)


def lossy_port(site: Site, at: Endpoint, loss: float, direction: str = "both") -> Fault:
    port = _number(site, at)
    for way in _DIRECTIONS[direction]:
        site.resources.waste[site.wire[way, port]] = loss
    return _of_ports(site, f"lost packets cost {loss:.0%}", _sharers(site.wire[..., 0], port), direction)


def trained_low(site: Site, at: Endpoint) -> Fault:
    """The link comes up at half its rate, or at less if that would cost nothing, and the port says so."""
    port = _number(site, at)
    wires, ports = site.wire[:, port], _sharers(site.wire[..., 0], port)
    divisor = _divisor(site.resources.gbps[wires[SEND]].sum(), site.carried_gbps(port, SEND))
    site.resources.gbps[wires] /= divisor
    for each in ports:
        site.redescribe(each, link_gbps=site.ports[each].link_gbps / divisor)
    return _of_ports(site, f"trained at 1/{divisor} of its rate", ports, "both")


def narrow_pcie(site: Site, at: Endpoint, bridge: bool = False) -> Fault:
    port, part = _number(site, at), site.bridge if bridge else site.pcie
    link = site.ports[port].pcie_upstream[0] if bridge else site.ports[port].pcie
    divisor = _divisor(site.resources.gbps[part[SEND, port]], site.carried_gbps(port, SEND))
    site.resources.gbps[part[:, port]] /= divisor
    narrow = dataclasses.replace(link, width=link.width // divisor)
    for each in _sharers(part, port):
        site.redescribe(each, **({"pcie_upstream": (narrow,)} if bridge else {"pcie": narrow}))
    return _of_ports(
        site, f"{'bridge' if bridge else 'card'} at x{narrow.width}", _sharers(part, port), "both"
    )


def slow_gpu_path(site: Site, at: Endpoint, loss: float, direction: str = "both") -> Fault:
    port = _number(site, at)
    for way in _DIRECTIONS[direction]:
        site.resources.gbps[site.gpu[way, port]] = (1 - loss) * site.carried_gbps(port, way)
    return Fault(f"way to the GPU {loss:.0%} slow", ("gpu_path",), (at,), direction)


def dead_port(site: Site, at: Endpoint) -> Fault:
    """The port says that it is up, but no packet passes."""
    site.dead[_number(site, at)] = True
    return _of_ports(site, "dead", [_number(site, at)], "both")


def collapsing_port(site: Site, at: Endpoint, link_drops: bool = False) -> Fault:
    """For one second in ten it moves almost nothing. If its link drops, then `link_downed` counts that."""
    port = _number(site, at)
    ports = _sharers(site.wire[..., 0], port) if link_drops else [port]
    site.collapses |= dict.fromkeys(ports, (site.random.uniform(0, COLLAPSE_EVERY_S), link_drops))
    return _of_ports(site, "flapping" if link_drops else "collapsing", ports, None)


def late_port(site: Site, at: Endpoint, extra_us: float) -> Fault:
    site.extra_latency_ns[_number(site, at)] = extra_us * 1000
    return _of_ports(site, f"{extra_us:.0f} us late", [_number(site, at)], None)


def cpu_limited_port(site: Site, at: Endpoint, loss: float, op: str = "write") -> Fault:
    """Its thread cannot post fast enough. That slows what it sends by WRITE, or what it receives by READ."""
    port, direction = _number(site, at), "receive" if op == "read" else "send"
    site.resources.gbps[site.poster[port]] = (1 - loss) * site.carried_gbps(port, *_DIRECTIONS[direction])
    return Fault(f"CPU costs {loss:.0%}", ("cpu_limited",), (at,), direction)  # It is no fault of the port.


def slow_host(site: Site, host: str, loss: float, direction: str = "both") -> Fault:
    _slow_cards(site, site.ports_of[host], loss, direction)
    return _of_ports(site, f"host {loss:.0%} slow", site.ports_of[host], direction)


def slow_rail(site: Site, rail: int, loss: float) -> Fault:
    ports = range(rail, len(site.ports), site.design.rails)
    _slow_everywhere(site, ports, loss)
    kind = "rail" if site.design.rails > 1 else "fleet"
    return Fault(f"rail {loss:.0%} slow", (kind,), tuple(site.endpoints[port] for port in ports))


def slow_fleet(site: Site, loss: float) -> Fault:
    _slow_everywhere(site, range(len(site.ports)), loss)
    return Fault(f"fleet {loss:.0%} slow", ("fleet",))


def slow_path(site: Site, from_: Endpoint, to: Endpoint, loss: float, both_ways: bool = False) -> Fault:
    """Payload from one port to the other is slow, by every route."""
    a, b = _number(site, from_), _number(site, to)
    for sender, receiver in [(a, b), (b, a)] if both_ways else [(a, b)]:
        gbps = min(site.alone_gbps(SEND)[sender], site.alone_gbps(RECEIVE)[receiver])
        site.slow_paths[sender, receiver] = int(site.resources.add((1 - loss) * gbps))
    return Fault(f"path {loss:.0%} slow{' both ways' * both_ways}", ("path",), (from_, to))


def bad_link(site: Site, link: int, loss: float, both_ways: bool = False, lossy: bool = False) -> Fault:
    """`link` is a number, as in `site.switches.link`. The switches go on reporting its full rate."""
    numbers = (link, link ^ 1) if both_ways else (link,)
    for number in numbers:
        resource, size = site.links[number], site.bundle_sizes[number]
        if lossy:  # Where packets are spread, only a part of the bundle's take this link.
            site.resources.waste[resource] += loss / size
        elif site.design.routing == "sprayed":
            slowest_gbps = (1 - loss) * size * site.link_gbps * site.spread_share
            site.resources.gbps[resource] = min(site.resources.gbps[resource], slowest_gbps)
        else:
            site.resources.gbps[resource] -= loss * site.link_gbps * site.spread_share
    if site.design.spreads_packets:
        return Fault(f"{'lossy ' * lossy}link {loss:.0%} slow", ("uplink",), **_bundle_of(site, link))
    links = tuple(site.switches.link(number) for number in numbers)
    return Fault(
        f"{'lossy ' * lossy}link {loss:.0%} slow", ("link",), links=links, twins=_twins(site, numbers)
    )


def weak_bundle(site: Site, link: int, loss: float, both_ways: bool = False) -> Fault:
    """So many links of this one's bundle run slow that it loses at least `loss` of what hosts can put through it.

    They run at half speed, or at less where the bundle has room to spare. Nothing reports that.
    """
    bundle = site.switches.bundles[link]
    numbers = [number for number, other in enumerate(site.switches.bundles) if other == bundle]
    loss = 1 - (1 - loss) * min(1, _most_offered(site, bundle) / len(numbers))
    for number in numbers[: 1 if site.design.routing == "sprayed" else math.ceil(2 * loss * len(numbers))]:
        bad_link(site, number, max(0.5, loss), both_ways)
    return Fault(f"uplinks of {bundle} slow", ("uplink",), **_bundle_of(site, link))


def bursts_of_loss(site: Site, where: Endpoint | int, direction: str = "send") -> Fault:
    """A host's cable or a switch link loses 0.5% of its packets for 30% of the time. Each loss costs 64 packets."""
    period_s, waste = site.random.uniform(2, 10), 0.005 * 64 / (1 + 0.005 * 64)
    timing = period_s, site.random.uniform(0, period_s)
    if isinstance(where, Endpoint):
        port = _number(site, where)
        for way in _DIRECTIONS[direction]:
            site.bursts.update(dict.fromkeys(site.wire[way, port].tolist(), (*timing, waste)))
        return _of_ports(site, "bursts of loss", _sharers(site.wire[..., 0], port), None)
    site.bursts[int(site.links[where])] = (*timing, waste / site.bundle_sizes[where])
    if site.design.spreads_packets:
        return Fault("bursts of loss", ("uplink",), **_bundle_of(site, where))
    return Fault(
        "bursts of loss", ("link",), links=(site.switches.link(where),), twins=_twins(site, (where,))
    )


def slow_both_ways(site: Site, at: Endpoint, loss: float) -> Fault:
    """Only while the port sends and receives at once."""
    port = _number(site, at)
    site.resources.gbps[site.duplex[:, port]] = (1 - loss) * site.carried_gbps(port, SEND)
    return _of_ports(site, f"{loss:.0%} slow both ways at once", [port], "both")


def flapping_leaf(site: Site, leaf: int) -> Fault:
    ports = np.flatnonzero(site.switches.leaf == leaf).tolist()
    site.collapses |= dict.fromkeys(ports, (site.random.uniform(0, COLLAPSE_EVERY_S), True))
    return Fault("flapping leaf", ("switch",), switch=site.switches.names[leaf])


def long_fibre(site: Site, switches: str, metres: float) -> None:
    """No fault: the links above the switches whose names begin so are this long."""
    for number in range(len(site.switches.ends)):
        if _lower_switch(site, number).startswith(switches):
            site.fibre_m[number] = metres


def _most_offered(site: Site, bundle: tuple) -> float:
    """In links: the most that the hosts on one side of a bundle can exchange with those on the other."""
    switches, (tier, first, _) = site.switches, bundle
    uplinks = switches.bundles.count(("leaf", 0, "up"))
    offers = np.minimum(np.bincount(switches.leaf) / site.design.uplink_factor, uplinks)
    later_pods = [start for kind, start, _ in switches.bundles if kind == "pod" and start > first]
    below = offers[first : first + 1 if tier == "leaf" else min(later_pods, default=None)].sum()
    return min(below, offers.sum() - below)


def _bundle_of(site: Site, link: int) -> dict:
    tier, first_leaf, _ = site.switches.bundles[link]
    below = np.flatnonzero(site.switches.leaf == first_leaf)
    hosts = frozenset(site.endpoints[port].host for port in below if tier == "pod")
    return {"switch": _lower_switch(site, link), "hosts": hosts}


def _lower_switch(site: Site, link: int) -> str:
    return site.switches.link(link & ~1).from_.switch


def _twins(site: Site, numbers: tuple[int, ...]) -> tuple[Link, ...]:
    """Only static routes have any. Above 256 hosts there are too many pairs to try, and none is allowed."""
    if site.design.routing != "static" or site.design.hosts > 256:
        return ()
    count, rails = len(site.ports), site.design.rails
    from_, to = np.divmod(np.arange(count * count), count)
    apart = from_ // rails != to // rails
    routes = site.switches.routes(from_[apart], to[apart], np.zeros(apart.sum(), dtype=np.uint64))
    twins = []
    for number in numbers:
        crossing = routes[:, (routes == number).any(axis=0)]
        for other in set(crossing[:, :1].ravel().tolist()) - {number, NO_LINK}:
            if (crossing == other).sum() == crossing.shape[1] == (routes == other).sum():
                twins.append(site.switches.link(other))
    return tuple(twins)


def slow_uplinks(site: Site, leaf: int, loss: float) -> None:
    """Every link between one leaf and the spines, in both directions."""
    name = site.switches.names[leaf]
    for number in range(len(site.switches.ends)):
        link = site.switches.link(number)
        if name in (link.from_.switch, link.to.switch):
            bad_link(site, number, loss)


def _number(site: Site, at: Endpoint) -> int:
    return site.ports_of[at.host][at.rail]


def _sharers(part: np.ndarray, port: int) -> list[int]:
    return np.flatnonzero(part[SEND] == part[SEND, port]).tolist()


def _divisor(capacity_gbps: float, carried_gbps: float) -> int:
    return next(n for n in (2, 4, 8) if capacity_gbps / n <= (1 - SMALLEST_LOSS) * carried_gbps)


def _slow_cards(site: Site, ports, loss: float, direction: str) -> None:
    for way in _DIRECTIONS[direction]:
        for port in ports:
            site.resources.gbps[site.card[way, port]] = (1 - loss) * site.carried_gbps(port, way)


def _slow_everywhere(site: Site, ports, loss: float) -> None:
    """With no healthy port to compare, a loss shows only below the least that a healthy PCIe link carries."""
    pcie = [site.ports[port].pcie for port in ports]
    least_gbps = [0.8 * raw_gbps(link) if link else np.inf for link in pcie]
    for way in (SEND, RECEIVE):
        healthy_gbps = np.minimum(site.alone_gbps(way)[ports], least_gbps)
        site.resources.gbps[site.card[way, ports]] = (1 - loss) * healthy_gbps


def _of_ports(site: Site, what: str, ports, direction: str | None) -> Fault:
    # A card or a cable that every rail of a host shares may be named as that part, or as the host.
    kinds = ("port", "host") if len(ports) == site.design.rails else ("port",)
    return Fault(what, kinds, tuple(site.endpoints[port] for port in ports), direction)
