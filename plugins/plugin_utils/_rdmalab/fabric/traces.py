"""From the addresses that answered a trace, to the cables that its packets crossed.

An address always tells which switch answered. It tells the port only if that switch answers from the port
that the packet came in by. Linux does so for IPv4 when it is told to, and never for IPv6. So the cable is
taken from the two switches where they have only one between them, and from the address only where they have
several.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..model.topology import Link, Topology


class TraceReader:
    def __init__(self, topology: Topology) -> None:
        self._owners: dict[str, set[str]] = defaultdict(set)  # A gateway's address may be on every leaf.
        self._entries: dict[str, list[Link]] = defaultdict(list)
        self._between: dict[str, dict[str, list[Link]]] = defaultdict(lambda: defaultdict(list))
        for switch in topology.switches:
            for address in switch.addresses:
                self._owners[address].add(switch.name)
        vague = {switch.name for switch in topology.switches if not switch.answers_from_entry_port}
        for cable in topology.switch_cables:
            for link, entry in (
                (Link(cable.a, cable.b), cable.b_address),
                (Link(cable.b, cable.a), cable.a_address),
            ):
                near, far = str(link.from_.switch), str(link.to.switch)
                self._between[near][far].append(link)
                if entry:
                    self._owners[entry].add(far)
                if entry and far not in vague and ":" not in entry:
                    self._entries[entry].append(link)

    @property
    def knows_addresses(self) -> bool:
        return bool(self._owners and self._between)

    def route(self, first: str, last: str, hops: Sequence[str | None]) -> tuple[Link, ...] | None:
        """The only chain of cables from the switch `first` to the switch `last` that fits the hops."""
        if not hops:
            return () if first == last else None
        if first not in self._owners.get(hops[0] or "", {first}):
            return None
        # Two ways to a switch are enough to show that the route is in doubt.
        ways: dict[str, list[tuple[Link, ...]]] = {first: [()]}
        for hop in hops[1:]:
            onward: dict[str, list[tuple[Link, ...]]] = defaultdict(list)
            for switch, so_far in ways.items():
                for link in self._steps(switch, hop):
                    longer = onward[str(link.to.switch)]
                    longer.extend((*way, link) for way in so_far[: 2 - len(longer)])
            ways = onward
        found = ways.get(last, [])
        return found[0] if len(found) == 1 and _is_loop_free(found[0]) else None

    def _steps(self, switch: str, hop: str | None) -> list[Link]:
        neighbours = self._between.get(switch, {})
        if hop is None:
            return [link for links in neighbours.values() for link in links]
        entries = self._entries.get(hop, [])
        if len(entries) == 1:
            return entries if entries[0].from_.switch == switch else []
        return [link for owner in self._owners.get(hop, ()) for link in neighbours.get(owner, ())]


def _is_loop_free(route: Sequence[Link]) -> bool:
    switches = [link.from_.switch for link in route] + [link.to.switch for link in route[-1:]]
    return len(set(switches)) == len(switches)
