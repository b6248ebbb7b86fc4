"""Links that set a port a lower ceiling than it should have: its cable's, and the PCIe links behind it.

These need no traffic. That matters where a tighter limit would hide them, as PCIe hides a cable at half its rate.
planning/link_standards.py says what a port is compared with.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..fabric.locator import Locator
from ..model.faults import Fault, Place
from ..model.fleet import Endpoint, PcieLink
from ..planning.link_standards import LinkStandard, best_of_like, pcie_payload_gbps, working_ports
from .settings import Ports

# When more ports than this, and most of all ports, are low alike, it is one fault of how the fleet was built.
_MOST_REPAIRS = 16
_LowerEnd = Literal["card", "bridge", "GPU"]
_DEVICES: Mapping[str, _LowerEnd] = {"slot": "card", "gpu_path": "GPU"}


@dataclass(frozen=True)
class TrainedLow:
    gbps: float
    standard: LinkStandard


@dataclass(frozen=True)
class SlowPcie:
    link: PcieLink
    lower_end: _LowerEnd
    # `degraded`: both of its ends support more. `built`: one of them does not. `unknown`: the upper one does not say.
    cause: Literal["degraded", "built", "unknown"]
    link_gbps: float | None  # The port's rate, if this link keeps the port from reaching it.
    like_gbps: float | None  # What the same way carries on like cards, if that is more.

    @property
    def gbps(self) -> float:
        return _carries_gbps(self.link)


def ceiling_faults(
    ports: Ports, standards: Mapping[Endpoint, LinkStandard], locator: Locator
) -> Iterator[Fault]:
    low = defaultdict(list)
    for end, port in ports.items():
        if port.link_gbps and not port.bond_members_down and port.link_gbps < standards[end].gbps:
            low[TrainedLow(port.link_gbps, standards[end])].append(end)
    for evidence, ends in low.items():
        places = _together(ends, len(ports), locator) or [locator.cable_of(end, "both") for end in ends]
        yield from (Fault(place, "trained_low", evidence) for place in places)
    ways = {
        end: [link for link in (port.pcie, *port.pcie_upstream) if link]
        for end, port in working_ports(locator.fleet).items()
    }
    yield from pcie_faults("slot", ways, ports, locator)


def pcie_faults(
    kind: Literal["slot", "gpu_path"],
    ways: Mapping[Endpoint, Sequence[PcieLink]],
    ports: Ports,
    locator: Locator,
) -> Iterator[Fault]:
    """`ways` has the links above each card, or above its GPU. Only those of `ports` are judged."""
    carried = {end: min(map(_carries_gbps, links)) for end, links in ways.items() if links}
    like = best_of_like(carried, locator.fleet)
    alike: dict[SlowPcie, dict[Endpoint, SlowPcie]] = defaultdict(dict)
    for end in (end for end in ports if end in carried):
        link = min(ways[end], key=_carries_gbps)
        link_gbps = ports[end].link_gbps or 0
        limits = carried[end] < link_gbps
        if not limits:
            link = next(filter(_is_degraded, ways[end]), link)
        own = link is ways[end][0]
        cause = _cause(link)
        below = like[end] > carried[end] and (limits or cause == "degraded")
        # A card that is slower than its own port was bought so.
        if below or cause == "degraded" or (limits and (link.is_narrow or not own)):
            lower_end = _DEVICES[kind] if own else "bridge"
            found = SlowPcie(
                link, lower_end, cause, link_gbps if limits else None, like[end] if below else None
            )
            alike[replace(found, link=replace(link, device=None))][end] = found
    for shape, found_at in alike.items():
        first = next(iter(found_at.values()))
        if shape.like_gbps is None:
            place = locator.among(found_at).about((kind, shape.link))
            yield Fault(place, "trained_low", first, "warning", in_doubt=shape.link_gbps is not None)
        elif places := _together(list(found_at), len(ports), locator):
            yield Fault(places[0].about(kind), "trained_low", first)
        else:
            behind = defaultdict(list)
            for end, found in found_at.items():
                behind[end.host, found].append(end)
            for (_, found), ends in behind.items():
                yield Fault(locator.part(kind, dict.fromkeys(ends, "both")), "trained_low", found)


def _together(ends: Sequence[Endpoint], port_count: int, locator: Locator) -> list[Place]:
    whole_rail = len({end.rail for end in ends}) == 1 and len(ends) == len(locator.fleet)
    is_most = whole_rail or 2 * len(ends) > port_count
    return [locator.around(ends, "both")] if is_most and len(ends) > _MOST_REPAIRS else []


def _carries_gbps(link: PcieLink) -> float:
    return pcie_payload_gbps(link.gt_per_s, link.width)


def _is_degraded(link: PcieLink) -> bool:
    return _cause(link) == "degraded"


def _cause(link: PcieLink) -> Literal["degraded", "built", "unknown"]:
    if (link.gt_per_s, link.width) == link.best:
        return "built"
    return "degraded" if link.slot_width else "unknown"
