"""Which columns of a sheet hold the two ends of a cable.

A title is taken apart into words. One says what the column holds, and another may say for which end, as in `A-Port`,
`StartPort`, `Termination B` or `Switch port`. Columns whose titles do not say are matched by their order.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable

from ...errors import RdmalabError
from ...text import listed


def _meanings(**words: str) -> dict[str, str]:
    return {word: meaning for meaning, spellings in words.items() for word in spellings.split()}


# Where a title has several of these, the first meaning here counts: `Switch port speed` is a rate.
_FIELDS = _meanings(
    kind="type protocol purpose network fabric status role function usage",
    rate="speed rate bandwidth gbps mbps",
    unit="u ru unit height elevation position",
    rack="rack cabinet",
    location="location",
    label="label",
    port="port interface intf iface termination hca nic adapter",
    device="device node host hostname switch server system equipment leaf spine core",
    name="name",
)
_PRECEDENCE = list(dict.fromkeys(_FIELDS.values()))
_SIDES = _meanings(
    a="a 1 start source src from local near left",
    b="b z 2 end destination dest dst to remote far peer neighbor neighbour target right",
    host="host hostname server hca nic adapter",
    switch="switch",
    leaf="leaf",
    spine="spine",
)
_FILLERS = frozenset(_meanings(_="fields side number no nr num id cable link gb mb s g of the ib"))
_LABELS = (["cable"], ["cable", "id"], ["cable", "name"], ["cable", "no"], ["cable", "number"])


@dataclass(frozen=True)
class EndColumns:
    device: int
    port: int
    rack: int | None = None
    unit: int | None = None


@dataclass(frozen=True)
class Columns:
    a: EndColumns
    b: EndColumns
    titles: Sequence[str] = ()
    rate: int | None = None
    label: int | None = None
    kinds: Sequence[int] = ()  # These may say that a link is for management.

    def describe(self) -> str:
        def name(column: int) -> str:
            letter = (chr(64 + column // 26) if column >= 26 else "") + chr(65 + column % 26)
            return f"{letter} ({' '.join(self.titles[column].split())})" if self.titles else letter

        others = {
            "racks": (self.a.rack, self.b.rack),
            "units": (self.a.unit, self.b.unit),
            "rates": (self.rate,),
            "labels": (self.label,),
        }
        parts = [
            f"one end from columns {name(self.a.device)} and {name(self.a.port)}",
            f"the other from {name(self.b.device)} and {name(self.b.port)}",
        ]
        for what, columns in others.items():
            if used := [name(column) for column in columns if column is not None]:
                parts.append(f"{what} from {listed(used)}")
        return "; ".join(parts)


@dataclass(frozen=True)
class _Title:
    column: int
    field: str
    side: str


def columns_by_titles(cells: Sequence[str]) -> Columns | None:
    """None if the row is not a header with two devices and two ports."""
    titles = [title for column, cell in enumerate(cells) if (title := _read_title(column, cell))]

    def having(*fields: str) -> list[_Title]:
        return [title for title in titles if title.field in fields]

    ports, devices = having("port"), having("device", "name")
    if not ports and len(having("device")) == 2:  # NetBox's import has side_a_device and side_a_name.
        ports, devices = [title for title in having("name") if title.side], having("device")
    if len(ports) < 2 or len(devices) < 2:
        return None
    if len(ports) > 2:
        ports = [title for title in ports if title.side in ("a", "b")] or ports
    chosen = _devices_of(ports, devices) if len(ports) == 2 else None
    if chosen is None:
        names = listed((repr(cells[title.column]) for title in (*devices, *having("port"))), most=12)
        raise RdmalabError(
            f"it is not clear which of the columns {names} are the two ends of a cable. Give those four the titles "
            "a_device, a_port, b_device and b_port, and the others different ones"
        )
    ends = list(zip(chosen, ports))
    racks, locations, units = (
        _one_for_each_end(having(field), ends) for field in ("rack", "location", "unit")
    )
    a, b = (
        EndColumns(
            device.column, port.column, locations[end] if racks[end] is None else racks[end], units[end]
        )
        for end, (device, port) in enumerate(ends)
    )
    rate, label = (next((title.column for title in having(field)), None) for field in ("rate", "label"))
    return Columns(a, b, cells, rate, label, [title.column for title in having("kind")])


def columns_by_content(rows: Sequence[Sequence[str]], is_device: Callable[[str], bool]) -> Columns | None:
    """Where the titles are missing or foreign: two columns of the fabric's devices, each followed by its ports."""
    width = max(map(len, rows), default=0)
    named = [
        column
        for column in range(width - 1)
        if 2 * sum(is_device(row[column]) for row in rows if column + 1 < len(row)) > sum(map(any, rows))
    ]
    if len(named) != 2 or named[0] + 1 == named[1]:
        return None
    a, b = named
    return Columns(EndColumns(a, a + 1), EndColumns(b, b + 1))


def _read_title(column: int, cell: str) -> _Title | None:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", cell[:80])]
    words = [part for word in words for part in _split(word)]
    if words in _LABELS:
        return _Title(column, "label", "")
    if not words or not all(word in _FIELDS or word in _SIDES or word in _FILLERS for word in words):
        return None
    if "end" in words and len({"a", "b", "z", "1", "2", "near", "far"}.intersection(words)) == 1:
        words.remove("end")  # As in `A end port`.
    sides = sorted(_SIDES[word] for word in words if word in _SIDES)
    fields = sorted((_FIELDS[word] for word in words if word in _FIELDS), key=_PRECEDENCE.index)
    if not fields and (len(words) > 1 or not sides or words[0].isdecimal()):
        return None
    return _Title(column, fields[0] if fields else "name", sides[0] if sides else "")


def _split(word: str) -> tuple[str, ...]:
    """Takes `startport` apart, for titles that are all in one case."""
    if word not in _FIELDS and word not in _SIDES:
        for at in range(1, len(word)):
            first, rest = word[:at], word[at:]
            if (first in _SIDES or first in _FIELDS or first == "link") and all(
                part in _FIELDS for part in _split(rest)
            ):
                return first, *_split(rest)
    return (word,)


def _devices_of(ports: Sequence[_Title], devices: Sequence[_Title]) -> list[_Title] | None:
    if len(devices) == 2:
        first, second = devices
        crossed = (first.side == ports[1].side) + (second.side == ports[0].side)
        straight = (first.side == ports[0].side) + (second.side == ports[1].side)
        return [second, first] if crossed > straight else [first, second]
    chosen = []
    for port in ports:
        alike = [title for title in devices if title.side == port.side]
        alike = [title for title in alike if title.field == "device"] or alike
        before = [title for title in devices if title.column == port.column - 1]
        if len(found := alike if len(alike) == 1 and ports[0].side != ports[1].side else before) != 1:
            return None
        chosen += found
    return chosen if chosen[0] != chosen[1] else None


def _one_for_each_end(titles: Sequence[_Title], ends: Sequence[tuple[_Title, _Title]]) -> list[int | None]:
    sides = [{device.side, port.side} - {""} for device, port in ends]
    found = [
        next((title for title in titles if title.side in own - other), None)
        for own, other in (sides, sides[::-1])
    ]
    rest = [
        title
        for title in titles
        if title not in found and (not title.side or title.side in sides[0] & sides[1])
    ]
    starts = [min(device.column, port.column) for device, port in ends]
    left, right = sorted((0, 1), key=starts.__getitem__)
    if len(rest) >= 2:
        found[left], found[right] = found[left] or rest[0], found[right] or rest[1]
    elif rest:
        end = left if found[right] or (rest[0].column < starts[right] and not found[left]) else right
        found[end] = found[end] or rest[0]
    return [title.column if title else None for title in found]
