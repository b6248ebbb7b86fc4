"""The outputs of `lldpctl -f json0`, `ip -json address`, `ethtool` and `ethtool -m`."""

from __future__ import annotations

import ipaddress
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import RdmalabError
from ..model.topology import Transceiver
from .names import printable

_NO_LIGHT_DBM = -40.0  # The least that a module can report, apart from nothing at all.
_RECEIVED_POWER = re.compile(r"(?:rcvr|receiver) signal (?:avg optical power|average optical power|oma)")
_SENT_POWER = re.compile(r"transmit avg optical power *\(channel")
DARK_DBM = -30.0  # A lane that is off may read a little above nothing.
_OTHER_PROTOCOLS = ("CDP", "EDP", "FDP", "SONMP")
_SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError)


@dataclass(frozen=True)
class Neighbour:
    """What is at the far end of one interface's cable."""

    interface: str
    chassis_id: str
    name: str
    port_id: str
    port_id_is_mac: bool
    port_description: str


@dataclass(frozen=True)
class Interface:
    name: str
    mac: str
    addresses: tuple[str, ...]  # Those that a router may answer from. IPv4 comes first.
    master: str
    is_veth: bool  # It claims a speed that means nothing.


def read_neighbours(text: str, file: str) -> list[Neighbour]:
    document = _json(text, file)
    if isinstance(document, dict) and isinstance(document.get("lldp"), dict):
        raise RdmalabError(f"{file}: this is the output of `lldpctl -f json`. Use `lldpctl -f json0`.")
    try:
        seen = [entry for part in document["lldp"] for entry in part.get("interface", ())]
        # A switch that speaks CDP as well would seem to be a second neighbour.
        return [_neighbour(entry) for entry in seen if not entry.get("via", "").startswith(_OTHER_PROTOCOLS)]
    except _SHAPE_ERRORS as error:
        raise _wrong_shape(file, "lldpctl -f json0", error) from None


def peers_of(neighbours: Sequence[Neighbour]) -> dict[str, str]:
    """What each interface is plugged into, as its neighbours announce themselves."""
    heard: dict[str, set[str]] = {}
    for each in neighbours:
        heard.setdefault(each.interface, set()).add(
            f"{each.name or '?'} ({each.chassis_id}) port {each.port_id}"
        )
    return {interface: " and ".join(sorted(peers)) for interface, peers in heard.items()}


def read_interfaces(text: str, file: str) -> dict[str, Interface]:
    document = _json(text, file)
    try:
        return {interface.name: interface for interface in map(_interface, filter(None, document))}
    except _SHAPE_ERRORS as error:
        raise _wrong_shape(file, "ip -json address", error) from None


def read_speed(text: str) -> tuple[float | None, int | None]:
    """Gb/s and lanes, from `ethtool INTERFACE`."""
    said = dict(_settings(text))
    mbps = re.match(r"([0-9]{1,9}) ?mb/s", said.get("speed", "").lower())
    lanes = re.fullmatch(r"[0-9]{1,3}", said.get("lanes", ""))
    return int(mbps[1]) / 1000 if mbps else None, int(lanes[0]) if lanes else None


def read_transceiver(text: str) -> Transceiver | None:
    """From `ethtool -m INTERFACE`."""
    settings = _settings(text)
    said = dict(settings)
    powers = [_dbm(value) for key, value in settings if _RECEIVED_POWER.match(key)]
    sent = [_dbm(value) for key, value in settings if _SENT_POWER.match(key)]
    if len(sent) == len(powers):
        powers = powers[_lanes_in_use(sent, powers)]
    # Passive copper has the fields too, with nothing in them.
    lit = tuple(power for power in powers if power is not None) if set(powers) - {_NO_LIGHT_DBM} else ()
    thresholds = (
        _dbm(said.get(f"laser rx power low {level} threshold", "")) for level in ("warning", "alarm")
    )
    warning, alarm = (None if dbm == _NO_LIGHT_DBM else dbm for dbm in thresholds)
    vendor, part, serial = (said.get(f"vendor {key}") or None for key in ("name", "pn", "sn"))
    module = Transceiver(vendor, part, serial, lit, warning, alarm)
    return module if vendor or part or serial or lit else None


def _lanes_in_use(sent: Sequence[float | None], received: Sequence[float | None]) -> slice:
    """A module uses an aligned block of 1, 2, 4 or 8 lanes. So a lane within it that is dead both ways still counts."""
    alive = [
        lane
        for lane, powers in enumerate(zip(sent, received))
        if any(power is None or power > DARK_DBM for power in powers)
    ]
    if not alive:
        return slice(None)
    width = 1 << (alive[0] ^ alive[-1]).bit_length()
    first = alive[0] // width * width
    return slice(first, first + width)


def _settings(text: str) -> list[tuple[str, str]]:
    halves = (line.partition(":") for line in text.split("\n"))
    return [(printable(key).lower(), printable(value)) for key, _, value in halves]


def _dbm(value: str) -> float | None:
    power = re.search(r"(-inf|-?[0-9]+(?:\.[0-9]+)?) dBm", value)
    return max(float(power[1]), _NO_LIGHT_DBM) if power else None


def _json(text: str, file: str) -> Any:
    try:
        # lldpd passes on whatever characters a neighbour sends. A line with `#` has root's prompt.
        return json.loads(re.sub(r"(?m)^#.*", "", text), strict=False)
    except json.JSONDecodeError as error:
        raise RdmalabError(f"{file}:{error.lineno}: this is not JSON: {error.msg.lower()}") from None
    except (RecursionError, ValueError):
        raise RdmalabError(f"{file}: this is not JSON that any tool prints") from None


def _wrong_shape(file: str, command: str, error: Exception) -> RdmalabError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else "a value is not of the expected kind"
    return RdmalabError(f"{file}: this is not the output of `{command}`: {cause}")


def _neighbour(entry: Any) -> Neighbour:
    def first(parent: Any, key: str, attribute: str = "value") -> str:
        return printable((parent.get(key) or [{}])[0].get(attribute, ""))

    chassis, port = entry["chassis"][0], entry["port"][0]
    return Neighbour(
        printable(entry["name"]),
        first(chassis, "id").lower(),
        first(chassis, "name"),
        first(port, "id"),
        first(port, "id", "type") == "mac",
        first(port, "descr"),
    )


def _interface(entry: Any) -> Interface:
    usable = (each for each in entry.get("addr_info", ()) if each.get("scope") == "global")
    addresses = sorted(
        (ipaddress.ip_address(each["local"]) for each in usable), key=lambda each: each.version
    )
    return Interface(
        printable(entry["ifname"]),
        entry.get("address", "").lower(),
        tuple(map(str, addresses)),
        entry.get("master", ""),
        entry.get("linkinfo", {}).get("info_kind") == "veth",
    )
