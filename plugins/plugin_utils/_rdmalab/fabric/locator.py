"""Finds the physical place of a rail, a path or a cable, and gives it an id that is the same in every run.

Rail numbers and device names change when a card drops out, and a GUID changes when a card is replaced. So a port is
known by its PCI address, and a rail by the PCI address that it has on most hosts.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ..model.faults import Place
from ..model.findings import PlaceKind
from ..model.fleet import Endpoint, Host, device_port_name
from ..model.port_names import Direction, hosts_of, port_of, port_ref
from ..model.topology import Link, LinkEnd
from .bundles import Bundle
from .routes import Fabric

# Ports, each with the direction in which it is bad where that is known.
Ends = Mapping[Endpoint, "Direction | None"]


class Locator:
    def __init__(self, fleet: Mapping[str, Host], fabric: Fabric | None = None, verbs: bool = True) -> None:
        self.fleet = fleet
        self.fabric = fabric if verbs else None
        self._cards = fleet if verbs else {}  # tcp has rails of its own.

    def port(self, end: Endpoint, direction: Direction | None = None) -> Place:
        return self.part("port", {end: direction})

    def cable_of(self, end: Endpoint, direction: Direction | None = None) -> Place:
        """A port's cable, with every port of its host that is a view of that cable."""
        port = port_of(self._cards, end)
        if port is None or port.cable is None:
            return self.port(end, direction)
        rails = (rail for rail, one in enumerate(self.fleet[end.host].ports) if one.cable == port.cable)
        return self.part("port", {Endpoint(end.host, rail): direction for rail in rails})

    def part(self, kind: PlaceKind, ends: Ends, name: str = "") -> Place:
        """Something on one host that these ports use. Only a port's place includes its cable."""
        key = f"{next(iter(ends)).host}/{'+'.join(sorted(map(self._key, ends)))}"
        return self._place(kind, key, ends, self._host_links(ends) if kind == "port" else (), name=name)

    def host(self, name: str, ends: Ends | None = None) -> Place:
        return self._place("host", name, ends or {}, hosts=(name,))

    def path(self, ends: Ends) -> Place:
        return self._place("path", "|".join(sorted(hosts_of(ends))), ends)

    def cable(self, links: Sequence[Link]) -> Place:
        cables = {
            "|".join(sorted(f"{end.switch or end.host}/{end.port}" for end in _ends(one))) for one in links
        }
        switches = dict.fromkeys(end.switch for one in links for end in _ends(one) if end.switch)
        return Place(
            "cable", f"cable:{','.join(sorted(cables))}", links=tuple(links), switches=tuple(switches)
        )

    def absent_cable(self, switch: str, neighbour: str) -> Place:
        return Place("cable", f"cable:{'|'.join(sorted((switch, neighbour)))}", switches=(switch, neighbour))

    def uplinks(
        self, name: str, hosts: Iterable[str] = (), rail: int | None = None, switches: Sequence[str] = ()
    ) -> Place:
        """Those of a leaf, a rack or a pod. `switches` are at their lower ends."""
        key = name if rail is None else f"{name}/{self._rail_key(rail)}"
        return Place(
            "uplinks", f"uplinks:{key}", tuple(hosts), switches=tuple(switches), name=name, rail=rail
        )

    def bundles(self, bundles: Sequence[Bundle], hosts: Iterable[str]) -> Place:
        """They are rivals. But more than two of one tier stand for that whole tier."""
        [(tier, count)] = Counter(one.tier for one in set(bundles)).most_common(1)
        names = " or ".join(sorted({one.name for one in bundles}))
        name = names if count < 3 else "every pod" if tier else "every leaf"
        return self.uplinks(name, hosts, switches=[switch for one in bundles for switch in one.switches])

    def leaf_of(self, end: Endpoint) -> str | None:
        """Where no topology places a port, its host's rack is the best guess."""
        if switch_port := self.fabric and self.fabric.switch_port(end):
            return switch_port.switch
        rack = self.fleet[end.host].rack if end.host in self.fleet else None
        return rack and f"rack {rack}"

    def switch(self, name: str, ends: Ends | None = None) -> Place:
        return self._place("switch", name, ends or {}, name=name, switches=(name,))

    def unnamed_switch(self, ends: Ends) -> Place:
        """The switch of these ports, where no topology names it. It is known by the first of them."""
        first = min(ends)
        return self._place("switch", f"of {first.host}/{self._key(first)}", ends)

    def rail(self, rail: int, ends: Ends) -> Place:
        return self._place("rail", self._rail_key(rail), ends, rail=rail)

    def everywhere(self, ends: Ends | None = None, hosts: Iterable[str] = ()) -> Place:
        return self._place("fleet", "all", ends or {}, hosts=tuple(hosts))

    def around(self, ends: Iterable[Endpoint], direction: Direction | None = None) -> Place:
        """The narrowest place that holds all these ports."""
        ways = dict.fromkeys(ends, direction)
        hosts, rails = hosts_of(ways), {end.rail for end in ways}
        if len(hosts) == 1:
            return self.part("port", ways) if len(ways) == 1 else self.host(hosts[0], ways)
        if len(hosts) == 2:
            return self.path(ways)
        return self.rail(rails.pop(), ways) if len(rails) == 1 else self.everywhere(ways)

    def among(self, ends: Iterable[Endpoint]) -> Place:
        """Ports that each have the same fault of their own. Two of them are not the ends of a path."""
        ways = dict.fromkeys(ends)
        return self.around(ways) if len(hosts_of(ways)) == 1 else self.everywhere(ways)

    def _place(
        self,
        kind: PlaceKind,
        key: str,
        ends: Ends,
        links: Iterable[Link] = (),
        *,
        hosts: tuple[str, ...] = (),
        switches: tuple[str, ...] = (),
        name: str = "",
        rail: int | None = None,
    ) -> Place:
        ports = tuple(port_ref(self._cards, end, way) for end, way in ends.items())
        return Place(
            kind, f"{kind}:{key}", hosts or hosts_of(ends), ports, tuple(links), switches, name, rail
        )

    def _host_links(self, ends: Ends) -> Iterable[Link]:
        for end, direction in ends.items():
            if link := self.fabric and self.fabric.host_link(end):
                if direction != "receive":
                    yield link
                if direction != "send":
                    yield link.reverse

    def _key(self, end: Endpoint) -> str:
        keys = self._keys.get(end.host, ())
        return keys[end.rail] if end.rail < len(keys) else f"rail{end.rail}"

    def _rail_key(self, rail: int) -> str:
        layouts = Counter(keys for keys in self._keys.values() if rail < len(keys))
        if not (layouts and self._cards):
            return f"rail{rail}"
        return max(layouts, key=lambda keys: (layouts[keys], keys))[rail]

    @functools.cached_property
    def _keys(self) -> dict[str, tuple[str, ...]]:
        return {
            name: _port_keys(host) if self._cards else host.addresses for name, host in self.fleet.items()
        }


def _port_keys(host: Host) -> tuple[str, ...]:
    keys = tuple(device_port_name(port.pci_address or port.device, port.number) for port in host.ports)
    # Sub-functions share their card's PCI address.
    return tuple(key if keys.count(key) == 1 else port.name for key, port in zip(keys, host.ports))


def _ends(link: Link) -> tuple[LinkEnd, LinkEnd]:
    return link.from_, link.to
