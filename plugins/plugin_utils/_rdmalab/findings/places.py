"""The name of a place, to begin a sentence with."""

from __future__ import annotations

from ..model.faults import Place
from ..model.findings import PortRef
from ..model.topology import Link
from ..text import listed

_MOST_NAMED = 8


def place_name(place: Place) -> str:
    if place.kind in ("port", "slot", "gpu_path"):
        return _port_name(place) if len(place.ports) == 1 else _shared_name(place)
    if place.kind == "path":
        return _path_name(place)
    if place.kind == "cable":
        return _cable_name(place)
    on_rail = "" if place.rail is None else f" on rail {place.rail}"
    if place.kind == "uplinks":
        return f"The uplink of {place.name}{on_rail}" if place.name else f"Traffic between racks{on_rail}"
    if place.kind == "switch":
        return f"The switch {place.name or f'of {listed(port.end for port in place.ports)}'}"
    if place.kind == "host":
        return f"Every rail of {place.hosts[0]}" if place.ports else f"The host {place.hosts[0]}"
    return {"rail": f"Rail {place.rail}, on every host,", "fleet": "The whole fleet", "run": "The run"}[
        place.kind
    ]


def port_names(ports: tuple[PortRef, ...], most: int = 4) -> str:
    return listed((f"{port.end} ({port.device})" if port.device else port.end for port in ports), most)


def cables_of(place: Place) -> list[Link]:
    """One direction of each."""
    return [link for index, link in enumerate(place.links) if link.reverse not in place.links[:index]]


def _port_name(place: Place) -> str:
    (port,) = place.ports
    switch_port = next((end for link in place.links for end in (link.from_, link.to) if end.switch), None)
    labels = (
        ("", port.device),
        ("PCI ", port.pci_address),
        ("GUID ", port.guid),
        ("cabled to ", switch_port),
    )
    details = ", ".join(f"{label}{value}" for label, value in labels if value)
    return f"The port at {port.end}{f' ({details})' if details else ''}"


def _shared_name(place: Place) -> str:
    devices = listed(port.device or f"rail {port.rail}" for port in place.ports)
    shared = f"The {place.name} that {devices} share" if place.name else f"The group of ports {devices}"
    return f"{shared} on {place.hosts[0]} (rails {listed((port.rail for port in place.ports), 16)})"


def _path_name(place: Place) -> str:
    senders = dict.fromkeys(port.host for port in place.ports if port.direction != "receive")
    first, last = place.hosts[0], place.hosts[-1]
    way = f"from {first} to {last}" if list(senders) == [first] else f"between {first} and {last}"
    rails = listed((port.rail for port in place.ports), 16)
    return f"The path {way} on rail{'' if rails.isdecimal() else 's'} {rails}" if rails else f"The path {way}"


def _cable_name(place: Place) -> str:
    cables = [f"from {link.from_} to {link.to}" for link in cables_of(place)]
    if len(cables) > 1:
        return f"One of {len(cables)} cables ({listed(cables, _MOST_NAMED)})"
    if cables:
        return f"The cable {cables[0]}"
    return f"The cable at {place.name}" if place.name else f"A cable between {listed(place.switches)}"
