"""A topology joined to a fleet: where each rail is plugged in, and which cables join two rails.

Whatever is not known for certain is None. A wrong cable's name does more harm than no name.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

from ..model.fleet import Endpoint, Host, ip_address
from ..model.port_names import port_name
from ..model.topology import HostCable, Link, LinkEnd, SwitchCable, Topology, Transceiver
from ..text import counted, listed
from .attachment import attach, is_stand_in
from .plan.comparison import Cabling
from .traces import TraceReader

_MOST_HOPS = 64  # InfiniBand's own limit. A longer walk is a loop.


class _Router:
    """A switch, in the form that is quickest to walk."""

    __slots__ = ("endpoints", "exits", "letter", "table")

    def __init__(self, number: int, forwarding: str) -> None:
        self.letter = chr(number + 1)  # Stands for it in a string. A NUL stands for no switch.
        self.table = bytes.fromhex(forwarding)  # From LID to port number.
        self.exits: dict[int, tuple[Link, _Router]] = {}  # By port number.
        self.endpoints: list[Endpoint] = []

    def next_letter(self, lid: int) -> str:
        way_out = self.exits.get(self.table[lid]) if lid < len(self.table) else None
        return way_out[1].letter if way_out else "\0"


class Fabric:
    def __init__(self, topology: Topology, fleet: Mapping[str, Host]) -> None:
        self.topology = topology
        self.fleet = fleet
        self.host_cables: Mapping[Endpoint, HostCable] = attach(topology.host_cables, fleet)
        # Every link between two switches, in both directions.
        self.links: Sequence[Link] = tuple(
            link
            for cable in topology.switch_cables
            for link in (Link(cable.a, cable.b), Link(cable.b, cable.a))
        )
        self._cables: dict[LinkEnd, HostCable | SwitchCable] = {
            **{cable.switch_end: cable for cable in topology.host_cables},
            **{end: cable for cable in topology.switch_cables for end in (cable.a, cable.b)},
        }
        self._traces = TraceReader(topology)
        self._routers = {
            switch.name: _Router(number, switch.forwarding) for number, switch in enumerate(topology.switches)
        }
        for link in self.links:
            near, far, port = self._router(link.from_), self._router(link.to), _number(link.from_)
            near.exits[port] = link, far
        self._places: dict[Endpoint, tuple[_Router, int, int]] = {}  # Its leaf, its port there, and its LID.
        self._by_lid: dict[int, list[Endpoint]] = {}
        for endpoint, cable in self.host_cables.items():
            self._by_lid.setdefault(cable.lid, []).append(endpoint)
            leaf = self._router(cable.switch_end)
            leaf.endpoints.append(endpoint)
            self._places[endpoint] = leaf, _number(cable.switch_end), cable.lid
        self._numbered = list(self._routers.values())
        self._next_letters: dict[int, str] = {}

        self._renumbered = [
            endpoint
            for endpoint, cable in self.host_cables.items()
            if cable.lid and fleet[endpoint.host].ports[endpoint.rail].lid not in (0, cable.lid)
            and not is_stand_in(fleet[endpoint.host])
        ]  # fmt: skip
        self.is_stale: bool = bool(self._renumbered)
        # Whether `route` can follow the switches' forwarding tables.
        self.has_tables: bool = (
            any(switch.forwarding for switch in topology.switches)
            and not topology.adaptive_routing
            and not self.is_stale
        )
        # Whether `traced_route` can tell cables from the addresses in a trace.
        self.is_routed: bool = self._traces.knows_addresses and not topology.adaptive_routing

    def gbps(self, link: Link) -> float | None:
        """The rate that a switch link, or a host's link, trained at."""
        cable = self._cable(link)
        return cable.gbps if cable else None

    def expected_gbps(self, link: Link) -> float | None:
        """Where no switch gives a switch link's rate, the plan may."""
        return self.gbps(link) or (self.cabling.planned_gbps(link.from_) if self.cabling else None)

    @cached_property
    def expected_links(self) -> Sequence[Link]:
        """`links`, and those that the plan has where discovery could not look."""
        return (*self.links, *(self.cabling.unseen_links() if self.cabling else ()))

    def switch_port(self, endpoint: Endpoint) -> LinkEnd | None:
        cable = self.host_cables.get(endpoint)
        return cable.switch_end if cable else None

    def host_link(self, endpoint: Endpoint) -> Link | None:
        """From the host's port to its switch."""
        switch_end = self.switch_port(endpoint)
        if switch_end is None:
            return None
        port = self.fleet[endpoint.host].ports[endpoint.rail]
        return Link(LinkEnd(f"{port.device}:{port.number}", host=endpoint.host), switch_end)

    def route(self, a: Endpoint, b: Endpoint) -> tuple[Link, ...] | None:
        """The switch links that packets from `a` to `b` cross, in order. There are none within a leaf."""
        try:
            start = self._places[a][0]
            leaf, port, lid = self._places[b]
        except KeyError:
            return None
        if start is leaf:
            return ()
        return self._walk(start, leaf, port, lid) if self.has_tables else None

    def pairs_over(self, link: Link) -> Iterator[tuple[tuple[Endpoint, ...], Endpoint]]:
        """Groups of (sources, destination): the static route from each source to the destination crosses `link`.

        Each destination comes once, in the order of LIDs, and only if it has sources. Those may be on any rail,
        and may include the destination's own host. Nothing comes unless `has_tables`.
        """
        if not self.has_tables:
            return
        start, exit_port = self._router(link.from_), _number(link.from_)
        for destination in self._destinations(start, exit_port):
            leaf, port, lid = self._places[destination]
            # Subnets reuse each other's LIDs, so the walk must really end at this port.
            if start is leaf or self._walk(start, leaf, port, lid) is None:
                continue
            sources = tuple(chain.from_iterable(router.endpoints for router in self._feeders(start, lid)))
            if sources:
                yield sources, destination

    def traced_route(self, a: Endpoint, b: Endpoint, hops: Sequence[str | None]) -> tuple[Link, ...] | None:
        """The switch links of a trace from `a` to `b`, if only one chain of known cables fits its hops."""
        first, last = self.switch_port(a), self.switch_port(b)
        if first is None or last is None or (self.topology.adaptive_routing and first.switch != last.switch):
            return None
        beyond = {None, *(str(ip_address(gid)) for gid in self.fleet[b.host].ports[b.rail].gids)}
        routers = list(hops)
        while routers and routers[-1] in beyond:
            routers.pop()
        return self._traces.route(str(first.switch), str(last.switch), routers)

    def describe_cable(self, link: Link) -> str | None:
        """Such as `Acme QSFP-SR4, serial A123, receives -2.1 dBm on its weakest lane at n1 port mlx5_0:1`."""
        cable = self._cable(link)
        ends: list[tuple[LinkEnd, Transceiver | None]] = []
        if isinstance(cable, SwitchCable):
            ends = [(cable.a, cable.a_transceiver), (cable.b, cable.b_transceiver)]
        elif cable is not None:
            ends = [(link.from_ if link.from_.host else link.to, cable.transceiver)]
        return "; ".join(f"{_describe(module)} at {end}" for end, module in ends if module) or None

    @cached_property
    def cabling(self) -> Cabling | None:
        """How the fabric differs from its plan, if it has one."""
        plan = self.topology.plan
        return Cabling(plan, self.topology, self.fleet) if plan else None

    @cached_property
    def planned_gbps(self) -> Mapping[Endpoint, float]:
        """The rate of each rail for which the plan gives one."""
        cabling = self.cabling
        rails = cabling.built.rails.values() if cabling else ()
        return {rail: gbps for rail in rails if cabling and (gbps := cabling.planned_gbps(rail))}

    @cached_property
    def caveats(self) -> Sequence[str]:
        """Whole sentences on what this topology cannot tell, and what that costs."""
        return (*self.topology.caveats, *self._port_caveats(), *self._route_caveats())

    def _port_caveats(self) -> Iterator[str]:
        missing = [
            endpoint
            for name, host in self.fleet.items()
            for rail, port in enumerate(host.ports)
            if port.problem is None and (endpoint := Endpoint(name, rail)) not in self.host_cables
        ]
        if missing:
            yield (
                f"The topology does not say where {counted(len(missing), 'port')} "
                f"{'are' if missing[1:] else 'is'} plugged in: {self._names(missing)}. Findings cannot name "
                "their switch ports or their routes. If they are not bonds, run the discover playbook again."
            )
        if self._renumbered:
            yield (
                f"The topology is out of date: it has another LID for {self._names(self._renumbered)}. Its "
                "routes are not used, and its switch ports may be wrong. Run the discover playbook again."
            )

    def _route_caveats(self) -> Iterator[str]:
        topology, cost = self.topology, "so a slow path is reported by its hosts, and not by its cable"
        if len({cable.switch_end.switch for cable in self.host_cables.values()}) < 2:
            return
        if topology.adaptive_routing:
            yield (
                "The switches use adaptive routing. Packets follow no fixed route, so only the switches' own "
                "counters can name a slow cable between them."
            )
        elif not any(cable.port_guid for cable in topology.host_cables):
            if not self.links:
                yield (
                    f"Only the leaf switches are known, {cost}. The discover playbook reads the cables between "
                    "switches from the inventory group 'switches'."
                )
            elif not self.is_routed:
                yield f"The switches have no known IP addresses. Routes cannot be traced, {cost}."
        elif self.links and (bare := [switch.name for switch in topology.switches if not switch.forwarding]):
            which = "" if len(bare) == len(topology.switches) else f" for {listed(bare)}"
            yield f"The topology has no forwarding tables{which}. Routes are not known without them, {cost}."

    def _names(self, endpoints: Sequence[Endpoint]) -> str:
        return listed(port_name(self.fleet, endpoint) for endpoint in endpoints)

    def _cable(self, link: Link) -> HostCable | SwitchCable | None:
        return self._cables.get(link.to if link.from_.host else link.from_)

    def _router(self, end: LinkEnd) -> _Router:
        name = str(end.switch)
        if name not in self._routers:
            self._routers[name] = _Router(len(self._routers), "")
        return self._routers[name]

    def _destinations(self, router: _Router, port: int) -> Iterator[Endpoint]:
        """The endpoints whose LIDs a switch sends out of a port."""
        lid = 0
        while 0 <= port < 0xFF and (lid := router.table.find(port, lid + 1)) > 0:
            yield from self._by_lid.get(lid, ())

    def _feeders(self, router: _Router, lid: int) -> list[_Router]:
        """A switch, and every other whose packets for a LID pass through it."""
        # Each switch's next switch, as one string: that is small, and is searched many times faster than a list.
        if lid not in self._next_letters:
            self._next_letters[lid] = "".join(each.next_letter(lid) for each in self._numbered)
        letters, feeders = self._next_letters[lid], [router]
        for feeder in feeders:  # The list grows.
            number = -1
            while (number := letters.find(feeder.letter, number + 1)) >= 0:
                feeders.append(self._numbered[number])
        return feeders

    @staticmethod
    def _walk(router: _Router, leaf: _Router, port: int, lid: int) -> tuple[Link, ...] | None:
        links: list[Link] = []
        try:
            for _ in range(_MOST_HOPS):
                if router is leaf:
                    return tuple(links) if leaf.table[lid] == port else None
                link, router = router.exits[router.table[lid]]
                links.append(link)
        except LookupError:  # No table, no entry in it, or a port that leads to no known switch.
            pass
        return None


def _number(end: LinkEnd) -> int:
    """An InfiniBand port's number. Ethernet's ports have names, and no tables that would use them."""
    return int(end.port) if end.port.isdecimal() else -1


def _describe(module: Transceiver) -> str:
    parts = [
        " ".join(filter(None, (module.vendor, module.part))),
        module.serial and f"serial {module.serial}",
    ]
    if module.receive_dbm:
        weakest, least = min(module.receive_dbm), module.least_receive_dbm
        low = f" (below its limit of {least:g} dBm)" if least is not None and weakest < least else ""
        parts.append(f"receives {weakest:g} dBm{low} on its weakest lane")
    return ", ".join(filter(None, parts))
