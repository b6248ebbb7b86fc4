"""Which device of the fabric a plan's name means."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Callable

from ...model.topology import Switch
from ..names import guid_text

# Such as `MF0;leaf1:MQM9700/U1`, or `MF0;core1:MCS8500/L20/U2` for a chip of a director.
_MANAGED = re.compile(
    r"(?:MF[0-9]+;([^:]+):[^/]*|([^/;]+))(?:/([LS])0*([0-9]+))?(?:/U([0-9]+))?", re.IGNORECASE
)
_GUID = re.compile(r"(?:0x([0-9a-f]{5,16})|([0-9a-f]{16})|((?:[0-9a-f]{4}:){3}[0-9a-f]{4}))", re.IGNORECASE)
# NDT's name for a port of a director: its blade, the chip on that blade, and the chip's port.
_BLADE_PORT = re.compile(r"blade ?0*([0-9]+)[ _]+port ?([0-9]+)/([0-9]+)", re.IGNORECASE)


def plain_name(name: str) -> str:
    """Without what a managed switch puts around its name. A director's chip keeps its place, as in `core1/L20/U2`."""
    match = _MANAGED.fullmatch(name)
    if match is None:
        return name
    return (match[1] or match[2]) + (f"/{match[3]}{match[4]}/U{match[5] or 1}" if match[3] else "")


@functools.cache
def chassis_of(name: str) -> str | None:
    """The director that a chip is a part of."""
    match = _MANAGED.fullmatch(name)
    return match[1] or match[2] if match and match[3] else None


def on_its_chip(device: str, port: str) -> tuple[str, str]:
    blade = _BLADE_PORT.fullmatch(port)
    return (f"{plain_name(device)}/L{blade[1]}/U{blade[2]}", blade[3]) if blade else (device, port)


def guid_in(name: str) -> str | None:
    match = _GUID.fullmatch(name)
    return guid_text(str(match[match.lastindex or 0]).replace(":", "")) if match else None


def stem(name: str) -> str:
    """What the names of a series have in common: `spine#` of `Spine07`, or `swp#s#` of `swp1s0`."""
    return re.sub(r"[0-9]+", "#", name.lower())


def _without_domain(name: str) -> str:
    return re.sub(r"\.[a-z][^/]*", "", name)


def _loosely(name: str) -> str:
    """`Leaf-01` as `leaf 1`."""
    return " ".join(
        word.lstrip("0") or "0" for word in re.findall(r"[0-9]+|[^\W0-9_]+", _without_domain(name))
    )


# From the strictest way of comparing two names to the loosest.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, _without_domain, _loosely)


class Devices:
    def __init__(self, switches: Iterable[Switch], hosts: Mapping[str, Iterable[str]]) -> None:
        """`hosts` has every name of each host."""
        self._exact: dict[str, str] = {name: name for name in hosts}
        names = [(host, name) for host, its in hosts.items() for name in its]
        for switch in switches:
            self._exact.update(
                dict.fromkeys(filter(None, (switch.name, switch.guid, *switch.plane_guids)), switch.name)
            )
            # Switches that share a name have their identifiers after it.
            names.append((switch.name, re.sub(r" \([0-9a-f:]+\)$", "", switch.name)))
        self._indexes: list[dict[str, list[tuple[str, str]]]] = [defaultdict(list) for _ in _SPELLINGS]
        for device, name in names:
            plain = plain_name(name).lower()
            for index, spell in zip(self._indexes, _SPELLINGS):
                index[spell(plain)].append((device, plain))

    def find(self, name: str) -> list[str]:
        """The devices that fit the name best."""
        if exact := self._exact.get(name) or self._exact.get(guid_in(name) or ""):
            return [exact]
        plain = plain_name(name).lower()
        for index, spell in zip(self._indexes, _SPELLINGS):
            fitting = (
                device for device, its in index.get(spell(plain), ()) if not _domains_differ(plain, its)
            )
            if found := sorted(set(fitting)):
                return found
        return []


def _domains_differ(a: str, b: str) -> bool:
    """`leaf1.east` is `leaf1.east.example.org`, and is not `leaf1.west`."""
    first, second = (f"{name[len(_without_domain(name)) :]}." for name in (a, b))
    return not (first.startswith(second) or second.startswith(first))
