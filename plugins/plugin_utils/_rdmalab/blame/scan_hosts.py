"""The hosts of a scan, and which of them may be paired."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Optional


@dataclass(frozen=True)
class ScanHosts:
    racks: Mapping[str, Optional[str]]  # Every host's, in inventory order.
    scope: Literal["all", "within_rack", "across_racks"] = "all"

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
