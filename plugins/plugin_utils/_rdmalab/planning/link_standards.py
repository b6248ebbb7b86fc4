"""What each port is held to. A port is never its own standard.

The standard is what was bought, if rdmalab_link_rate or the cabling plan says so.
Otherwise it is the best that the port's like reach
anywhere in the fleet. A port's like are the cards with its board, and the cards with its chip on its rail. So a
spare card with another board id is held to the card that it replaced, while a storage card that has the same chip
as the compute cards is not held to those.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Literal, NamedTuple

from ..model.fleet import Endpoint, Host, Port

# PCIe carries 80 to 90% of its raw rate as payload. Expecting the low end accuses no healthy host.
_PCIE_PAYLOAD_SHARE = 0.8
# InfiniBand's older speeds are sold by their rate before the line coding, and Port.link_gbps is after it.
_INFINIBAND_GBPS = {40.0: 32.0, 56.0: 54.56}
# The fastest port of NVIDIA's chips: ConnectX-4, -5, -5 Ex, -6, -6 Dx, -7 and -8, and BlueField-2 and -3.
_CHIP_GBPS = {
    4115: 100,
    4119: 100,
    4121: 100,
    4123: 200,
    4125: 200,
    4129: 400,
    4131: 800,
    41686: 200,
    41692: 400,
}


class LinkStandard(NamedTuple):
    gbps: float
    source: Literal["variable", "plan", "like"]


def link_standards(
    fleet: Mapping[str, Host], planned_gbps: Mapping[Endpoint, float] | None = None
) -> dict[Endpoint, LinkStandard]:
    """The rate that each working port with a real link should have trained at."""
    ports = {end: port for end, port in working_ports(fleet).items() if port.link_gbps}
    rates = {end: port.link_gbps or 0 for end, port in ports.items()}
    like, lone = best_of_like(rates, fleet), _lone_cards(ports, fleet)
    standards = {}
    for end, port in ports.items():
        given_gbps = fleet[end.host].built_gbps
        if gbps := given_gbps or (planned_gbps or {}).get(end):
            renamed = _INFINIBAND_GBPS if port.link_layer == "infiniband" else {}
            standards[end] = LinkStandard(renamed.get(gbps, gbps), "variable" if given_gbps else "plan")
        else:
            standards[end] = LinkStandard(max(like[end], lone.get(end, 0)), "like")
    return standards


def working_ports(fleet: Mapping[str, Host]) -> dict[Endpoint, Port]:
    return {
        Endpoint(name, rail): port
        for name, host in fleet.items()
        for rail, port in enumerate(host.ports)
        if not port.problem
    }


def best_of_like(values: Mapping[Endpoint, float], fleet: Mapping[str, Host]) -> dict[Endpoint, float]:
    """For each of these ports, the highest value among it and its like."""
    groups = {end: _like_groups(end, fleet[end.host]) for end in values}
    best: dict[Hashable, float] = defaultdict(float)
    for end, value in values.items():
        for group in groups[end]:
            best[group] = max(best[group], value)
    return {end: max(best[group] for group in its) for end, its in groups.items()}


def _like_groups(end: Endpoint, host: Host) -> list[Hashable]:
    """Hosts that were built for different rates are not alike."""
    port = host.ports[end.rail]
    build = port.link_layer, port.bonded, host.built_gbps
    groups: list[Hashable] = [("chip", build, _chip(port), end.rail)]
    return [*groups, ("board", build, port.board)] if port.board else groups


def _chip(port: Port) -> Hashable:
    """Virtual functions of several generations share one number."""
    return port.board if port.virtual or port.chip is None else port.chip


def _lone_cards(ports: Mapping[Endpoint, Port], fleet: Mapping[str, Host]) -> dict[Endpoint, float]:
    """A chip that no other host has on its rail is held to the best rate that two other hosts reach there.

    But a host that has only that chip may be an older server, and is held to no more than the chip can do.
    """
    rails: dict[Hashable, dict[Hashable, list[Endpoint]]] = defaultdict(lambda: defaultdict(list))
    for end, port in ports.items():
        rails[end.rail, port.link_layer, port.bonded, fleet[end.host].built_gbps][_chip(port)].append(end)
    standards = {}
    for chips in rails.values():
        rates = sorted(ports[end].link_gbps or 0 for ends in chips.values() for end in ends)
        for chip, (end, *others) in chips.items():
            if not others and len(rates) > 2:
                older = all(_chip(port) == chip for port in fleet[end.host].ports if not port.problem)
                most_gbps = _CHIP_GBPS.get(ports[end].chip or 0, math.inf) if older else math.inf
                standards[end] = min(rates[-2], most_gbps * ports[end].bond_members)
    return standards


def pcie_payload_gbps(gt_per_s: float, lanes: int) -> float:
    line_coding = 8 / 10 if gt_per_s < 8 else 128 / 130
    return gt_per_s * lanes * line_coding * _PCIE_PAYLOAD_SHARE
