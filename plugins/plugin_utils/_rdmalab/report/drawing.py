"""What the page needs to draw the fabric. It is in rows and numbers, since there may be 25,000 cables.

A node is a host or a switch. `page/fabric_model.js` reads these rows:

    nodes    [name, tier], where hosts are tier 0
    cables   [node, its port, other node, its port, the result towards the other node, the result back]
    missing  [node, other node]
    marks    [the finding's number from 1, whether it blames its cables, those cables]

A switch link's result is its percentage. A host's cable has none, so its result is `true` if its port moved
traffic, and so is that of a switch link whose load only the switches' counters showed. Either is null
where nothing was tested.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..model.findings import Finding
from ..model.fleet import Endpoint
from ..model.results import Results
from ..model.topology import LinkEnd
from .cables import blames_cables


def fabric_drawing(results: Results) -> dict[str, Any] | None:
    if not results.switches:
        return None
    plugged = {host for switch in results.switches for _, host, _ in switch.host_cables}
    hosts = [host for host in dict.fromkeys((*results.followers, *sorted(plugged))) if host in plugged]
    host_nodes = {host: node for node, host in enumerate(hosts)}
    switch_nodes = {switch.name: node for node, switch in enumerate(results.switches, len(hosts))}
    percents, used = lowest_percents(results), _used_ports(results)
    loaded = {LinkEnd(end.port, end.switch): True for one in results.cables if one.loaded for end in one.ends}
    devices = {
        Endpoint(host.name, rail): f"{port.device}:{port.number}, "
        for host in results.fleet
        for rail, port in enumerate(host.ports)
    }
    cables: list[tuple[object, ...]] = []
    cable_at: dict[LinkEnd | Endpoint, int] = {}
    for switch in results.switches:
        node = switch_nodes[switch.name]
        for port, host, rail in switch.host_cables:
            end = Endpoint(host, rail)
            cable_at[end] = cable_at[LinkEnd(port, switch.name)] = len(cables)
            moved = end in used or None
            cables.append((host_nodes[host], f"{devices.get(end, '')}rail {rail}", node, port, moved, moved))
        for port, other, other_port in switch.switch_cables:
            near, far = LinkEnd(port, switch.name), LinkEnd(other_port, other)
            cable_at[near] = cable_at[far] = len(cables)
            cables.append(
                (
                    node,
                    port,
                    switch_nodes[other],
                    other_port,
                    *(percents.get(end, loaded.get(end)) for end in (near, far)),
                )
            )
    return {
        "nodes": [*((host, 0) for host in hosts), *((one.name, one.tier) for one in results.switches)],
        "cables": cables,
        "missing": [
            (switch_nodes[one.name], switch_nodes[other])
            for one in results.switches
            for other in one.missing_cables
        ],
        "marks": [
            (number, blames_cables(finding), named)
            for number, finding in enumerate(results.findings, 1)
            if (named := list(dict.fromkeys(_cables_of(finding, cable_at))))
        ],
    }


def lowest_percents(results: Results) -> dict[LinkEnd, float]:
    """Each tested link's result in the scan where it did worst, by the port that the link leaves from."""
    lowest: dict[LinkEnd, float] = {}
    for one in (
        one for experiment in results.experiments if experiment.scan for one in experiment.scan.links
    ):
        if one.percent is not None:
            lowest[one.link.from_] = min(one.percent, lowest.get(one.link.from_, one.percent))
    return lowest


def _used_ports(results: Results) -> set[Endpoint]:
    """Sockets may take any interface, so only verbs traffic says anything of a cable."""
    pairs = (
        ((flow.from_, flow.rail), (flow.to, flow.to_rail))
        for experiment in results.experiments
        if experiment.transport == "verbs"
        for entry in experiment.traffic
        for flow in entry.flows
        if flow.ops and flow.from_ != flow.to
    )
    return {Endpoint(*end) for end in {end for pair in pairs for end in pair}}


def _cables_of(finding: Finding, cable_at: Mapping[LinkEnd | Endpoint, int]) -> Iterator[int]:
    places: list[LinkEnd | Endpoint] = [link.to if link.from_.host else link.from_ for link in finding.links]
    if blames_cables(finding):  # Preflight names a bad port without its cable.
        places += (port.end for port in finding.ports)
    return (cable_at[place] for place in places if place in cable_at)
