"""Reads Slurm's topology.conf: switches or blocks, and the nodes under them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ._rdmalab.benchmark.host_ranges import expand_ranges, split_outside_brackets
from ._rdmalab.benchmark.problems import suggest
from ._rdmalab.errors import RdmalabError
from ._rdmalab.text_files import read_text

# `scontrol show topology` adds Level, BlockIndex and BlockSize, and its output may be read too.
_KEYS = (
    "SwitchName",
    "BlockName",
    "Nodes",
    "Switches",
    "LinkSpeed",
    "BlockSizes",
    "Level",
    "BlockIndex",
    "BlockSize",
)
_SPELLINGS = {key.lower(): key for key in _KEYS}
_SETTING = re.compile(
    r'(\w+)\s*=\s*(?:"([^"]*)"|(?!\w+\s*=)((?:[^\s=,"]|,(?:\s+(?!\w+\s*=))?)*))(?:\s+|$)|(\w+)\s*=\s+'
)
_MOST_LEVELS = 16


@dataclass(frozen=True)
class Switch:
    """A switch or a block."""

    name: str
    nodes: tuple[str, ...]
    switches: tuple[str, ...]
    place: str


def read_topology(path: Path) -> list[Switch]:
    switches: dict[str, Switch] = {}
    for place, line in _lines(path, depth=0):
        try:
            switch = _read_line(line, place)
        except RdmalabError as error:
            raise RdmalabError(f"{place}: {error}") from None
        if switch and switch.name in switches:
            raise RdmalabError(f"{place}: {switch.name} is already defined at {switches[switch.name].place}")
        if switch:
            switches[switch.name] = switch
    if not any(switch.nodes for switch in switches.values()):
        raise RdmalabError(
            f"{path}: lists no nodes: expected lines such as SwitchName=leaf1 Nodes=gpu[01-08]"
        )
    _check_tree(switches)
    return list(switches.values())


def racks(switches: list[Switch]) -> dict[str, str]:
    """Return each node's rack: the first leaf switch or block that lists it."""
    found: dict[str, str] = {}
    for switch in sorted(switches, key=lambda switch: bool(switch.switches)):
        for node in switch.nodes:
            found.setdefault(node, switch.name)
    return found


def _lines(path: Path, depth: int) -> Iterator[tuple[str, str]]:
    """Yield each line with its place, with comments removed, continuations joined and includes read."""
    pending, first = "", 0
    for number, text in enumerate([*read_text(path).split("\n"), ""], start=1):
        first = first if pending else number
        pending += text.partition("#")[0].rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        line, place, pending = pending.strip(), f"{path}:{first}", ""
        if include := re.fullmatch(r"include\s+(.+)", line, re.IGNORECASE):
            if depth >= _MOST_LEVELS:
                raise RdmalabError(f"{place}: the files include each other")
            yield from _lines(path.parent / include[1].strip('"'), depth + 1)
        elif line:
            yield place, line


def _read_line(line: str, place: str) -> Switch | None:
    settings = _read_settings(line)
    names = [settings[key] for key in ("SwitchName", "BlockName") if key in settings]
    if not names and set(settings) == {"BlockSizes"}:
        return None
    if len(names) != 1 or not names[0]:
        raise RdmalabError("a line needs one SwitchName or BlockName, with a value")
    if "SwitchName" in settings and not (settings.get("Nodes") or settings.get("Switches")):
        raise RdmalabError(f"the switch {names[0]} needs Nodes or Switches")
    return Switch(names[0], _names(settings.get("Nodes", "")), _names(settings.get("Switches", "")), place)


def _read_settings(line: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    position = 0
    while position < len(line):
        match = _SETTING.match(line, position)
        if not match:
            raise RdmalabError(f"{line[position:][:40]!r} is not Key=value: separate names with commas")
        written = match[1] or match[4]
        key = _SPELLINGS.get(written.lower())
        if key is None:
            raise RdmalabError(f"unknown key {written!r}: {suggest(written, _KEYS, 'keys')}")
        if key in settings:
            raise RdmalabError(f"{key} is given twice: list its names once, with commas between them")
        settings[key], position = match[2] or match[3] or "", match.end()
    return settings


def _names(host_list: str) -> tuple[str, ...]:
    parts = [] if host_list == "(null)" else split_outside_brackets(host_list, ", ")
    names = tuple(dict.fromkeys(name for part in parts for name in expand_ranges(part)))
    for name in names:
        if not re.fullmatch(r"[\w.:+-]+", name):
            raise RdmalabError(f"{name!r} is not a node's or a switch's name: separate names with commas")
    return names


def _check_tree(switches: Mapping[str, Switch]) -> None:
    for switch in switches.values():
        for child in switch.switches:
            if child not in switches:
                hint = suggest(child, switches, "switches")
                raise RdmalabError(f"{switch.place}: no line defines the switch {child!r}: {hint}")
    # Each round takes away one level, so what outlasts them all is in a loop or above one.
    left = dict(switches)
    for _ in range(_MOST_LEVELS):
        left = {name: switch for name, switch in left.items() if not left.keys().isdisjoint(switch.switches)}
    for switch in left.values():
        raise RdmalabError(f"{switch.place}: the switches under {switch.name} form a loop")
