"""The counters of InfiniBand switches, from `ibqueryerrors`, and what each port is plugged into now.

The tool takes two sweeps. One lists the error counters that are not zero, and the one with `--counters` lists the
bytes of every port that answers. So a port that the first leaves out has no errors only if it did answer.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...errors import RdmalabError
from ...model.link_readings import EndReading
from ..ibnetdiscover import LANE_GBPS
from ..names import guid_text, printable

SwitchPort = tuple[str, str]  # The switch's GUID and the port's number.

# The value at which each stops, unless the switch has the 64-bit form, which the tool follows with a rounded one.
_ERROR_COUNTERS = {
    "SymbolErrorCounter": 0xFFFF,
    "LinkErrorRecoveryCounter": 0xFF,
    "LinkDownedCounter": 0xFF,
    "PortRcvErrors": 0xFFFF,
    "PortXmitDiscards": 0xFFFF,
    "LocalLinkIntegrityErrors": 0xF,
    "ExcessiveBufferOverrunErrors": 0xF,
    "PortXmitWait": 0xFFFFFFFF,
}
_DATA_COUNTERS = ("PortXmitData", "PortRcvData")
_DATA_STOPS_AT = 0xFFFFFFFF
_NO_ERRORS = dict.fromkeys(_ERROR_COUNTERS, 0)
_COUNTER = re.compile(rf"\[({'|'.join([*_ERROR_COUNTERS, *_DATA_COUNTERS])}) == ([0-9]{{1,20}})(\]| \()")
_PORT = re.compile(r"\s*GUID 0x([0-9a-f]{1,16}) port ([0-9]{1,3}|ALL):(?: \[.*\])?\s*")
_SWITCH = re.compile(r'(?:Errors|Data Counters) for 0x([0-9a-f]{1,16}) "(.*)"')
_NO_ANSWER = re.compile(r"query failed on (.*), .* port ([0-9]{1,3})")
_UNSEEN_NODE = re.compile(r"\.c:[0-9]+; ")
_NODE = re.compile(r'(?:Switch|Ca|Rt)\s+[0-9]+ "([SHR])-([0-9a-f]{1,16})"')
_CABLE = re.compile(
    r'\[([0-9]+)\][^"]*"([SHR])-([0-9a-f]{1,16})"\[([0-9]+)\](?:\[ext [0-9]+\])?(?:\(([0-9a-f]{1,16})\))?'
    r".* (?:([0-9]{1,2})x)?(\S+)\s*$"
)


@dataclass
class _Output:
    ports: dict[SwitchPort, list[tuple[str, str, str]]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # By GUID.
    unanswered: set[tuple[str, str]] = field(default_factory=set)  # A switch's name and a port's number.
    is_whole: bool = True  # False if it left out ports without naming them.


def peer_name(guid: str, port: object = None) -> str:
    """A switch's port, or an adapter's, which has a GUID of its own."""
    return guid if port is None else f"{guid} port {port}"


def read_subnet(
    errors: tuple[str, str], data: tuple[str, str] | None, cables: str, clock_s: float | None,
    known_ports: Iterable[SwitchPort] = (),
) -> list[EndReading]:  # fmt: skip
    """`errors` and `data` are each a text and its file's name. `cables` is what ibnetdiscover printed, if it ran.

    `known_ports` stands in for the ports of `data`, where there is none.
    """
    faults, traffic = _read(*errors), _read(*data) if data else _Output()
    peers = dict(_peers(cables))
    seen_switches = set() if _UNSEEN_NODE.search(cables) else {guid for guid, _ in peers}
    names = {**faults.names, **traffic.names}
    silent_switches = {name for name, port in faults.unanswered if port in ("0", "255")}
    readings = []
    for key in dict.fromkeys([*traffic.ports, *faults.ports, *known_ports, *peers]):
        name = names.get(key[0])
        is_named = name in silent_switches or (name, key[1]) in faults.unanswered
        answered = (
            faults.is_whole and not is_named and (key in traffic.ports or not (data or faults.unanswered))
        )
        counters = dict(_NO_ERRORS) if key in faults.ports or answered else {}
        stuck = []
        for counter, value, after in (*faults.ports.get(key, ()), *traffic.ports.get(key, ())):
            count = counters[counter] = int(value)
            if (after == "]" and count == _ERROR_COUNTERS.get(counter)) or count == _DATA_STOPS_AT:
                stuck.append(counter)
        peer, gbps = peers.get(key, (None, None))
        is_up = True if peer else False if key[0] in seen_switches else None
        readings.append(
            EndReading(
                *key, "ibqueryerrors", False, counters, tuple(stuck), clock_s=clock_s, is_up=is_up, gbps=gbps,
                peer=peer,
            )
        )  # fmt: skip
    return readings


def ports_with_errors(text: str, file: str) -> Iterable[SwitchPort]:
    return _read(text, file).ports


def _read(text: str, file: str) -> _Output:
    if "## Summary" not in text:
        lines = text.rstrip().split("\n")
        said = printable(lines[-1]).rstrip(".")[:200]
        raise RdmalabError(
            f"{file}:{len(lines)}: ibqueryerrors did not finish: {said or 'it printed nothing'}"
        )
    output, guids = _Output(), {}
    for number, line in enumerate(text.split("\n"), start=1):
        if port := _PORT.fullmatch(line):
            if port[1] not in guids:
                guids[port[1]] = guid_text(port[1])
            if port[2] not in ("ALL", "0"):
                output.ports[guids[port[1]], port[2]] = _COUNTER.findall(line)
        elif switch := _SWITCH.match(line):
            output.names[guid_text(switch[1])] = switch[2]
        elif failure := _NO_ANSWER.search(line):
            output.unanswered.add((failure[1], failure[2]))
        elif _UNSEEN_NODE.search(line):
            output.is_whole = False
        elif line.lstrip().startswith("GUID"):
            raise RdmalabError(f"{file}:{number}: {line.strip()[:60]!r} is not a whole line of counters")
    if re.search(r"\b[1-9][0-9]* PMA query failures", text) and not output.unanswered:
        output.is_whole = False
    return output


def _peers(text: str) -> Iterator[tuple[SwitchPort, tuple[str, float | None]]]:
    """Only what ibnetdiscover prints with no options, which is several times quicker to read than every form."""
    switch = None
    for line in text.split("\n"):
        if line[:1] == "[":
            if switch and (cable := _CABLE.match(line)):
                port, kind, node, far_port, port_guid, lanes, speed = cable.groups()
                peer = peer_name(guid_text(node), far_port) if kind == "S" else guid_text(port_guid or node)
                yield (switch, port), (peer, float(int(lanes or 0) * LANE_GBPS.get(speed, 0)) or None)
        elif found := _NODE.match(line):
            switch = guid_text(found[2]) if found[1] == "S" else None
