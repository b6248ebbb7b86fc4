"""Naming ports in findings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from .findings import PortRef
from .fleet import Endpoint, Host, Port

Direction = Literal["send", "receive", "both"]


def port_of(fleet: Mapping[str, Host], endpoint: Endpoint) -> Port | None:
    ports = fleet[endpoint.host].ports if endpoint.host in fleet else ()
    return ports[endpoint.rail] if endpoint.rail < len(ports) else None


def port_ref(fleet: Mapping[str, Host], endpoint: Endpoint, direction: Direction | None = None) -> PortRef:
    port = port_of(fleet, endpoint)
    if port is None:
        return PortRef(endpoint.host, endpoint.rail, direction=direction)
    return PortRef(endpoint.host, endpoint.rail, port.device, direction, port.pci_address, port.guid)


def port_name(fleet: Mapping[str, Host], endpoint: Endpoint) -> str:
    port = port_of(fleet, endpoint)
    return f"{endpoint} ({port.device})" if port else str(endpoint)


def hosts_of(endpoints: Iterable[Endpoint]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(endpoint.host for endpoint in endpoints))


def direction_of(sides: Iterable[bool]) -> Direction:
    sends = set(sides)
    return "both" if len(sends) > 1 else "send" if True in sends else "receive"
