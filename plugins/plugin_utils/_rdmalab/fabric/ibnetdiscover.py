"""The output of `ibnetdiscover`, plain or with -f, -g, -p or -s: the switches and cables of InfiniBand subnets."""

from __future__ import annotations

import contextlib
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..errors import RdmalabError
from ..model.topology import HostCable, LinkEnd, Switch, SwitchCable, Topology
from ..text import natural_order
from .names import guid_text, printable, unique_names
from .planes import box_name, first_planes

# What a lane carries after its line coding, as in Port.link_gbps.
LANE_GBPS = {
    "SDR": 2,
    "DDR": 4,
    "QDR": 8,
    "FDR10": 10,
    "FDR": 13.64,
    "EDR": 25,
    "HDR": 50,
    "NDR": 100,
    "XDR": 200,
}
# NVIDIA's Switch-IB, Switch-IB 2, Quantum, Quantum-2 and Quantum-3.
_ADAPTIVE_DEVICES = {"cb20", "cf08", "d2f0", "d2f2", "d2f4"}

_GUID = r"(?:0x)?([0-9a-f]{1,16})"
_NUMBER = r"([0-9]{1,5})"
_NAME = rf'"([SHR?])-{_GUID}"'
_SOCKET = rf"\[{_NUMBER}\](?:\[ext [0-9]+\])? ?(?:\({_GUID}\))?"
_RATE = r"(?:([0-9]{1,2})x|\?\?) ?(\w+|\?\?\?)"
_NODE = re.compile(rf'(?:Switch|Ca|Rt|\?\?\?) ?[0-9]+ ?{_NAME} ?# ?"(.*)".*', re.IGNORECASE)
_PORT = re.compile(
    rf'{_SOCKET} ?{_NAME}{_SOCKET} ?# ?(?:lid {_NUMBER} lmc [0-9]+ )?"(.*)" lid {_NUMBER}(?: {_RATE}.*)?',
    re.IGNORECASE,
)
_LISTED_END = rf"(SW|CA|RT|\?\?) {_NUMBER} {_NUMBER} {_GUID}"
_LISTED_PORT = re.compile(
    rf"{_LISTED_END} {_RATE} (?:- {_LISTED_END} \( '(.*)' - '(.*)' \)|'.*')", re.IGNORECASE
)
_DATE = re.compile(r"# Topology file: generated on (.*)")
_DEVICE = re.compile(r"devid=0x([0-9a-f]+)", re.IGNORECASE)
# The tool's complaints, in a file that was saved with 2>&1.
_NO_ANSWER = re.compile(r"\S*\.c:[0-9]+; .*|ibwarn: .*(?:failed|timed out|timeout).*", re.IGNORECASE)
_UNUSED = re.compile(
    r"|#.*|\w+=0x.*|ibwarn: .*|(?:Non-)?Chassis .*|Hostname: .*|(?:sudo )?\S*ibnetdiscover\b.*"
    r"|(?:DR path|Lid) .* -> (?:new|known) .*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _End:
    kind: str  # S for a switch, H for an adapter, and others for what carries no benchmark traffic.
    guid: str  # The switch's, or the adapter port's.
    port: int
    lid: int = field(compare=False)
    description: str = field(compare=False)
    node_guid: str | None = field(compare=False, default=None)


@dataclass(frozen=True)
class _Sighting:
    far: _End
    lanes: int | None
    gbps: float | None
    place: str


class Subnets:
    """Collects any number of outputs. A subnet may come more than once."""

    def __init__(self) -> None:
        self.may_route_adaptively = False
        self.shows_one_plane = False  # Of a fabric that has several. `topology` finds that out.
        self.unanswered: list[str] = []  # The place of each complaint that a node did not answer.
        self.generated_at: list[float] = []  # Unix time.
        self._sightings: dict[_End, _Sighting] = {}

    def read(self, text: str, file: str) -> None:
        node: tuple[str, str, str] | None = None
        for number, raw in enumerate(text.split("\n"), start=1):
            line, place = " ".join(raw.split()), f"{file}:{number}"
            if match := _PORT.fullmatch(line):
                if node is None:
                    raise RdmalabError(f"{place}: this port comes before any Switch or Ca line")
                self._add_port(node, match, place)
            elif match := _NODE.fullmatch(line):
                node = match[1].upper(), guid_text(match[2]), printable(match[3])
            elif match := _LISTED_PORT.fullmatch(line):
                self._add_listed_port(match, place)
            else:
                self._note(line, place)

    def topology(self, tables: Mapping[str, str]) -> Topology:
        """`tables` has each switch's `Switch.forwarding`, by its GUID."""
        cables = list(self._cables())
        first = _first_planes(cables)
        xdr = [seen for _, seen in cables if seen.lanes and seen.gbps == seen.lanes * LANE_GBPS["XDR"]]
        self.shows_one_plane = not first and bool(xdr) and all(seen.lanes == 1 for seen in xdr)
        if first:
            cables = _whole_cables(cables, first)
        elif self.shows_one_plane:
            cables = [
                (near, replace(seen, lanes=None, gbps=None) if seen.gbps == LANE_GBPS["XDR"] else seen)
                for near, seen in cables
            ]
        cables.sort(key=lambda seen: (natural_order(seen[0].description), seen[0].guid, seen[0].port))
        names = unique_names({near.guid: near.description for near, _ in cables})
        order = {guid: place for place, guid in enumerate(names)}
        switch_cables, host_cables = [], []
        for near, seen in cables:
            end, far = LinkEnd(str(near.port), names[near.guid]), seen.far
            if far.kind == "S" and (order[near.guid], near.port) < (order[far.guid], far.port):
                switch_cables.append(
                    SwitchCable(end, LinkEnd(str(far.port), names[far.guid]), seen.gbps, seen.lanes)
                )
            # A switch's own SHARP engine shows as an adapter on one of its ports.
            elif far.kind == "H" and "aggregation node" not in far.description.lower():
                identity = far.guid, far.lid, far.description
                host_cables.append(
                    HostCable(
                        end, seen.gbps, seen.lanes, *identity, node_guid=far.node_guid, port_number=far.port
                    )
                )
        others = defaultdict(list)
        for chip in sorted(first.keys() - first.values()):
            others[first[chip]].append(chip)
        switches = (
            # Each plane has a table of its own, and an adapter spreads its packets over the planes.
            Switch(
                name,
                "" if guid in first else tables.get(guid, ""),
                guid,
                fully_known=not self.unanswered,
                plane_guids=tuple(others[guid]),
            )
            for guid, name in names.items()
        )
        return Topology(tuple(switches), tuple(switch_cables), tuple(host_cables))

    def _cables(self) -> Iterator[tuple[_End, _Sighting]]:
        """Each cable as its switches list it. A whole output lists every cable from both ends."""
        for near, seen in self._sightings.items():
            back = self._sightings.get(seen.far)
            if seen.far.kind == "S" and back is None:
                raise RdmalabError(
                    f"{seen.place}: this cable leads to port {seen.far.port} of the switch "
                    f"{seen.far.description!r}, which does not list it. Was the file cut short?"
                )
            if back is not None and back.far != near:
                raise RdmalabError(f"{seen.place}: this cable's far end leads elsewhere at {back.place}")
            if near.kind == "S":
                yield near, seen

    def _add_port(self, node: tuple[str, str, str], match: re.Match[str], place: str) -> None:
        port, guid, far_kind, far_node, far_port, far_guid, lid, description, far_lid, lanes, speed = (
            match.groups()
        )
        kind, node_guid, own_description = node
        near = _End(kind, guid_text(guid) if guid else node_guid, int(port), int(lid or 0), own_description)
        far_ids = far_kind.upper(), guid_text(far_guid or far_node), int(far_port), int(far_lid)
        self._add(near, _End(*far_ids, printable(description), guid_text(far_node)), lanes, speed, place)

    def _add_listed_port(self, match: re.Match[str], place: str) -> None:
        def end(kind: str, lid: str, port: str, guid: str, description: str) -> _End:
            letter = {"SW": "S", "CA": "H"}.get(kind.upper(), "R")
            return _End(letter, guid_text(guid), int(port), int(lid), printable(description))

        if match[7]:  # Ports with no cable are listed too.
            near, far = end(*match.group(1, 2, 3, 4, 11)), end(*match.group(7, 8, 9, 10, 12))
            self._add(near, far, match[5], match[6], place)

    def _add(self, near: _End, far: _End, lanes: str | None, speed: str | None, place: str) -> None:
        width = int(lanes or 0)
        gbps = float(width * LANE_GBPS.get((speed or "").upper(), 0))
        earlier = self._sightings.setdefault(near, _Sighting(far, width or None, gbps or None, place))
        if earlier.far != far:
            raise RdmalabError(
                f"{place}: port {near.port} of {near.description!r} already has another cable at {earlier.place}"
            )

    def _note(self, line: str, place: str) -> None:
        if _NO_ANSWER.fullmatch(line):
            self.unanswered.append(place)
        elif device := _DEVICE.fullmatch(line):
            self.may_route_adaptively |= device[1].lower() in _ADAPTIVE_DEVICES
        elif date := _DATE.fullmatch(line):
            with contextlib.suppress(ValueError, OverflowError):
                self.generated_at.append(time.mktime(time.strptime(date[1])))
        elif not _UNUSED.fullmatch(line):
            raise RdmalabError(f"{place}: {line[:60]!r} {_cause(line)}")


def _first_planes(cables: Sequence[tuple[_End, _Sighting]]) -> dict[str, str]:
    chips: dict[str, set[str]] = defaultdict(set)
    neighbours: dict[str, dict[int, str]] = defaultdict(dict)
    for near, seen in cables:
        if seen.far.kind == "H":
            chips[seen.far.guid].add(near.guid)
        elif seen.far.kind == "S":
            neighbours[near.guid][near.port] = seen.far.guid
    shared = (its for its in chips.values() if len(its) > 1)
    return first_planes(shared, neighbours, {near.guid: near.description for near, _ in cables})


def _whole_cables(
    lanes: Sequence[tuple[_End, _Sighting]], first: Mapping[str, str]
) -> list[tuple[_End, _Sighting]]:
    """One cable for each port of a switch with planes, at the sum of their rates. A plane that is down lowers it."""

    def joined(end: _End) -> _End:
        is_plane = end.kind == "S" and end.guid in first
        return replace(end, guid=first[end.guid], description=box_name(end.description)) if is_plane else end

    cables: dict[_End, _Sighting] = {}
    for chip, seen in lanes:
        near, far = joined(chip), joined(seen.far)
        if chip.guid in first and far.kind == "H":
            far = replace(far, port=1)  # The host sees one port.
        if near in cables:
            earlier = cables[near]
            width, gbps = (earlier.lanes or 0) + (seen.lanes or 0), (earlier.gbps or 0) + (seen.gbps or 0)
            cables[near] = replace(earlier, lanes=width or None, gbps=gbps or None)
        elif chip.guid not in first or far.guid != near.guid:  # Links between its own chips are no cables.
            cables[near] = replace(seen, far=far)
    return list(cables.items())


def _cause(line: str) -> str:
    if line.startswith("["):
        return 'is not a whole port line, such as [1] "S-0002c90300000001"[7] # "leaf1" lid 3 4xHDR'
    if line.lower().startswith(("switch ", "ca ")):
        return 'is not a whole node line, such as Switch 40 "S-0002c90300000001" # "leaf1"'
    return "is not something that ibnetdiscover prints. Save its whole output again, with no options."
