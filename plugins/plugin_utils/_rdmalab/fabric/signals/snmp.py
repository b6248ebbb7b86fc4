"""What an Ethernet switch said by SNMP, as `snmpbulkwalk -On` prints it: IF-MIB, EtherLike-MIB and LLDP-MIB."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...errors import RdmalabError
from ...model.link_readings import EndReading
from ..linux_tools import Interface, Neighbour
from ..names import printable

UPTIME = ".1.3.6.1.2.1.1.3"
_IF, _IF_X, _ETHER = ".1.3.6.1.2.1.2.2.1", ".1.3.6.1.2.1.31.1.1.1", ".1.3.6.1.2.1.10.7"
_DESCRIPTION, _MAC, _STATUS, _LAST_CHANGE, _IN_ERRORS = (f"{_IF}.{column}" for column in (2, 6, 8, 9, 14))
_NAME, _MBPS, _DISCONTINUITY = (f"{_IF_X}.{column}" for column in (1, 15, 19))
_FCS_ERRORS = f"{_ETHER}.2.1.3"
# Octets come only from the 64-bit counters. At 400 Gb/s the others wrap twelve times a second.
_COUNTERS = {
    f"{_IF_X}.6": "received_bytes",
    f"{_IF_X}.10": "sent_bytes",
    f"{_IF}.13": "receive_discards",
    f"{_IF}.19": "send_discards",
    _FCS_ERRORS: "damaged_packets",
    f"{_ETHER}.10.1.3": "pauses",
}
_ADDRESS_OWNERS = ".1.3.6.1.2.1.4.20.1.2"
_LOCAL, _REMOTE = ".1.0.8802.1.1.2.1.3", ".1.0.8802.1.1.2.1.4.1.1"
_CHASSIS_IS_MAC, _PORT_IS_MAC, _PORT_IS_LOCAL = 4, 3, 7

# What to walk: for the counters, and besides those for the topology.
COUNTER_OIDS = (
    UPTIME, _NAME, _DESCRIPTION, _MAC, _STATUS, _LAST_CHANGE, _MBPS, _DISCONTINUITY, _IN_ERRORS, *_COUNTERS,
    _LOCAL, _REMOTE,
)  # fmt: skip
TOPOLOGY_OIDS = (_ADDRESS_OWNERS,)

_VARIABLE = re.compile(r"(\.[0-9.]+)\.([0-9]+) = (.*)")
_MANAGEMENT = re.compile(r"(?:management|mgmt|ma|me|em|fxp) ?[0-9/]+|re[01]:mgmt-[0-9]", re.IGNORECASE)
_NOTHING = ("No Such ", "No more variables", "NULL")


class Walk:
    def __init__(self, text: str, file: str) -> None:
        self._text, self._file = text, file
        self._columns: dict[str, dict[str, str]] = defaultdict(dict)  # By all of the OID but its last number.
        column: dict[str, str] | None = None
        index = ""
        for number, line in enumerate(text.split("\n"), start=1):
            if match := _VARIABLE.match(line):
                column, index = self._columns[match[1]], match[2]
                if not match[3].startswith(_NOTHING):
                    column[index] = match[3]
            elif column and index in column and column[index].startswith(("Hex-STRING", "STRING", "BITS")):
                column[index] += f" {line}"  # A long value goes on.
            elif line.strip() and not line.startswith("End of MIB"):
                raise RdmalabError(
                    f"{file}:{number}: {line.strip()[:60]!r} is not something that `snmpbulkwalk -On` prints"
                )
        self._macs = {index: _mac(value) for index, value in self._columns[_MAC].items()}
        self._names, self._local_ports = self._name_ports()

    def interfaces(self) -> dict[str, Interface]:
        addresses = defaultdict(list)
        for start in [oid for oid in self._columns if oid.startswith(f"{_ADDRESS_OWNERS}.")]:
            for last, owner in self._numbers(start).items():
                addresses[str(owner)].append(f"{start[len(_ADDRESS_OWNERS) + 1 :]}.{last}")
        found = {
            name: Interface(
                name,
                self._macs.get(index, ""),
                tuple(one for one in addresses[index] if not one.startswith("127.")),
                "mgmt" if _MANAGEMENT.fullmatch(name) else "",
                is_veth=False,
            )
            for index, name in self._names.items()
        }
        # Its neighbours know it by the address of its chassis, which need not be that of any port.
        chassis = _mac(self._columns[f"{_LOCAL}.2"].get("0", ""))
        if chassis and chassis not in self._macs.values():
            found["chassis"] = Interface("chassis", chassis, (), "", is_veth=False)
        return found

    def speeds(self) -> dict[str, tuple[float | None, int | None]]:
        mbps = self._numbers(_MBPS)
        return {name: (mbps.get(index, 0) / 1000 or None, None) for index, name in self._names.items()}

    def neighbours(self) -> list[Neighbour]:
        rows: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for start in [oid for oid in self._columns if oid.startswith(f"{_REMOTE}.")]:
            # A row's index is a time, which some agents leave out, the local port and a serial number.
            column, *_, local = start[len(_REMOTE) + 1 :].split(".")
            for serial, value in self._columns[start].items():
                rows[local, serial][int(column or 0)] = value
        return [
            Neighbour(
                self._local_ports[local],
                _identifier(row.get(5, ""), _number(row.get(4, "")) == _CHASSIS_IS_MAC).lower(),
                _text(row.get(9, "")),
                _identifier(row.get(7, ""), _number(row.get(6, "")) == _PORT_IS_MAC),
                _number(row.get(6, "")) == _PORT_IS_MAC,
                _text(row.get(8, "")),
            )
            for (local, _), row in rows.items()
            if local in self._local_ports
        ]

    def readings(self, switch: str, clock_s: float | None) -> Iterator[EndReading]:
        ticks = self._numbers(UPTIME).get("0")
        status, changed, cleared = map(self._numbers, (_STATUS, _LAST_CHANGE, _DISCONTINUITY))
        columns = {name: self._numbers(oid) for oid, name in _COUNTERS.items()}
        # ifInErrors also counts frames that are too long, so it serves only where there is no count of FCS errors.
        columns["damaged_packets"] = {**self._numbers(_IN_ERRORS), **columns["damaged_packets"]}
        speeds = self.speeds()
        for index, name in self._names.items():
            start = cleared.get(index, 0)
            yield EndReading(
                switch,
                name,
                "snmp",
                counters={counter: values[index] for counter, values in columns.items() if index in values},
                clock_s=clock_s,
                age_s=(ticks - start) / 100 if ticks and ticks > start else None,
                changed_s=(changed[index] - start) / 100 if index in changed else None,
                is_up=status[index] == 1 if index in status else None,
                gbps=speeds[name][0],
            )

    def _name_ports(self) -> tuple[dict[str, str], dict[str, str]]:
        """Each port's name by its ifIndex, and by its number in LLDP-MIB, which need not be the same."""
        short, long = (
            {at: _text(it) for at, it in self._columns[oid].items()} for oid in (_NAME, _DESCRIPTION)
        )
        names = {**long, **{index: name for index, name in short.items() if name}}
        claims = {
            (name, index) for table in (short, long, self._macs) for index, name in table.items() if name
        }
        sharing = Counter(name for name, _ in claims)
        indexes = {name: index for name, index in claims if sharing[name] == 1}
        kinds, descriptions = self._numbers(f"{_LOCAL}.7.1.2"), self._columns[f"{_LOCAL}.7.1.4"]
        local = {}
        for number, value in self._columns[f"{_LOCAL}.7.1.3"].items():
            announced = _identifier(value, kinds.get(number) == _PORT_IS_MAC)
            index = indexes.get(announced) or indexes.get(_text(descriptions.get(number, "")))
            if index is None and kinds.get(number) == _PORT_IS_LOCAL and announced in names:
                index = announced
            if index is not None and announced == long.get(index):
                names[index] = announced  # Its neighbours call it by its long name.
            local[number] = names.get(index or "", announced)
        return names, local

    def _numbers(self, oid: str) -> dict[str, int]:
        numbers = {}
        for index, value in self._columns[oid].items():
            number = _number(value)
            if number is None:
                line = self._text.count("\n", 0, self._text.find(f"{oid}.{index} = ")) + 1
                raise RdmalabError(f"{self._file}:{line}: {value[:60]!r} should be a number")
            numbers[index] = number
        return numbers


def _number(value: str) -> int | None:
    """From `Counter64: 5`, `INTEGER: up(1)`, `Timeticks: (12) 0:00:00.12` or `Gauge32: 400 Mbps`."""
    digits = value.rpartition(" ")[2]
    if digits.isascii() and digits.isdecimal() and len(digits) <= 20 and "STRING" not in value:
        return int(digits)
    found = re.match(r"(?!Hex-|STRING)\w+: (?:[\w-]*\()?([0-9]{1,20})\b(?![.,])", value)
    return int(found[1]) if found else None


def _octets(value: str) -> bytes:
    kind, _, rest = value.partition(": ")
    if kind == "Hex-STRING":
        return bytes.fromhex("".join(re.findall(r"[0-9A-Fa-f]{2}", rest)))
    return re.sub(r'^"|"$|\\(?=["\\])', "", rest.strip()).encode()


def _text(value: str) -> str:
    return printable(_octets(value).decode(errors="replace"))


def _mac(value: str) -> str:
    """Six octets, or their text as a MIB's display hint writes it. Anything else is no address."""
    octets = _octets(value)
    if len(octets) == 6:
        return octets.hex(":")
    parts = re.split(r"[:-]", octets.decode(errors="replace").lower())
    is_mac = len(parts) == 6 and all(re.fullmatch(r"[0-9a-f]{1,2}", part) for part in parts)
    return ":".join(part.zfill(2) for part in parts) if is_mac else ""


def _identifier(value: str, is_mac: bool) -> str:
    return (_mac(value) if is_mac else "") or _text(value)
