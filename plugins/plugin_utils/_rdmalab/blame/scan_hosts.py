"""The hosts of a scan, and which of them may be paired."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Optional

_NEIGHBOURS = 2  # On each side.


@dataclass(frozen=True)
class ScanHosts:
    racks: Mapping[str, Optional[str]]  # Every host's, in inventory order.
    scope: Literal["all", "within_rack", "across_racks"] = "all"
    leaves: Mapping[str, str | None] = field(
        default_factory=dict
    )  # Of each host's first rail, by the topology.

    def group(self, host: str) -> str | None:
        """Its leaf, or failing that its rack. Flows within a group most likely cross no uplink."""
        return self.leaves.get(host) or self.racks[host]

    def around(self, host: str) -> list[str]:
        """The hosts of its rack. With no racks, those beside it in the inventory are the best guess."""
        if self.racks[host] is not None:
            return [other for other, rack in self.racks.items() if rack == self.racks[host]]
        place = self.order[host]
        return self._names[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS + 1]

    @functools.cached_property
    def _names(self) -> list[str]:
        return list(self.racks)

    def allows(self, a: str, b: str) -> bool:
        same = self.racks[a] == self.racks[b]
        return a != b and {"all": True, "within_rack": same, "across_racks": not same}[self.scope]

    def has_partner(self, host: str) -> bool:
        mates, everyone = self.rack_sizes[self.racks[host]], len(self.racks)
        return {"all": everyone - 1, "within_rack": mates - 1, "across_racks": everyone - mates}[
            self.scope
        ] > 0

    @functools.cached_property
    def rack_sizes(self) -> Counter[str | None]:
        return Counter(self.racks.values())

    @functools.cached_property
    def order(self) -> dict[str, int]:
        return {host: place for place, host in enumerate(self.racks)}

    def by_rack(self) -> list[list[str]]:
        members: dict[str | None, list[str]] = {}
        for host, rack in self.racks.items():
            members.setdefault(rack, []).append(host)
        return list(members.values())

    def in_rack_order(self) -> list[str]:
        return [host for members in self.by_rack() for host in members]
