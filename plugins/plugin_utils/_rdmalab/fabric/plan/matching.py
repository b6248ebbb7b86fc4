"""Puts a plan into the fabric's own names, so that the two can be compared end by end.

Names match by their spelling wherever they can. What is left is matched by where it is plugged in: a switch that was
never given its name, or `ib3` for a card that the fabric knows as `mlx5_4`. Such a match cannot show that the name is
right, so `guesses` tells of it.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...model.cabling_plan import CablingPlan, PlannedCable
from ...text import listed, natural_order
from .built import Built, NamedPort
from .devices import Devices, guid_in, on_its_chip, plain_name, stem
from .ports import ethernet_ports, host_port_name, infiniband_ports, is_ordinal

_Row = tuple[NamedPort, NamedPort, PlannedCable]  # With the plan's own names.


class Matching:
    def __init__(self, plan: CablingPlan, built: Built) -> None:
        self.peers: dict[NamedPort, NamedPort] = {}  # Each planned cable, from both its ends.
        self.cables: dict[NamedPort, PlannedCable] = {}
        self.written: dict[NamedPort, NamedPort] = {}  # Each end as the plan has it.
        self.problems: list[str] = []  # What is ambiguous, each with its row.
        self.guesses: list[str] = []
        self.foreign_ports: set[NamedPort] = (
            set()
        )  # On a host of the fabric, and named like none of its known ports.
        self._built = built
        self._rows: list[_Row] = [
            (on_its_chip(cable.a_device, cable.a_port), on_its_chip(cable.b_device, cable.b_port), cable)
            for cable in plan.cables
        ]
        self._rows_of: dict[str, list[_Row]] = defaultdict(list)  # With that device's end first.
        for a, b, cable in self._rows:
            self._rows_of[a[0]].append((a, b, cable))
            self._rows_of[b[0]].append((b, a, cable))
        self._devices: dict[str, str] = {}  # From the plan's name to the fabric's.
        self._ends: dict[NamedPort, NamedPort] = {}  # The same for ends.
        self._match_devices()
        self._match_ports(list(self._devices))
        self._match_by_position()
        self._match_host_ports(list(self._devices))
        self._join()

    def _match_devices(self) -> None:
        devices = Devices(self._built.switches.values(), self._built.host_names)
        for name, rows in self._rows_of.items():
            if adapter := self._built.by_guid.get(guid_in(name) or ""):
                self._ends.update((near, adapter) for near, _, _ in rows)
            elif len(found := devices.find(name)) == 1:
                self._devices[name] = found[0]
            elif found:
                self.problems.append(
                    f"{rows[0][2].row}: {name!r} could be {listed(found)}: write its whole name"
                )

    def _match_ports(self, names: Sequence[str]) -> None:
        built = self._built
        for name in names:
            device, ports = self._devices[name], {near[1] for near, _, _ in self._rows_of[name]}
            if device not in built.switches:
                continue
            if built.is_infiniband(device):
                found = infiniband_ports(ports)
            else:
                own = {port.lower(): port for port in built.ports.get(device, ())}
                aliases = {alias.lower(): port for alias, port in built.switches[device].port_aliases}
                found = ethernet_ports(ports, {**own, **aliases})
            self._ends.update(((name, port), (device, its)) for port, its in found.items())
        self._match_host_ports(names)

    def _match_host_ports(self, names: Sequence[str]) -> None:
        built = self._built
        # Hosts that are alike in the plan and in the fabric, and their rows with names that the fabric does not use.
        groups: dict[object, list[tuple[str, _Row]]] = defaultdict(list)
        for name in names:
            if (host := self._devices[name]) in built.switches:
                continue
            known, strange = built.port_names.get(host, {}), []
            series = frozenset(map(stem, known))
            for row in self._rows_of[name]:
                port = host_port_name(name, row[0][1])
                self._ends[row[0]] = host, known.get(port, port)
                if series and stem(port) not in series and row[0][1].lower() not in known:
                    self.foreign_ports.add((host, port))
                    strange.append((port, row))
            groups[series, frozenset(port for port, _ in strange)] += strange
        for rows in filter(None, groups.values()):
            meanings = self._host_port_meanings(rows)
            for port, (near, _, _) in rows:
                if port in meanings:
                    self._ends[near] = self._devices[near[0]], meanings[port]

    def _host_port_meanings(self, rows: Sequence[tuple[str, _Row]]) -> dict[str, str]:
        """Numbered cards are taken in order. Other names mean the port that most hosts have on that cable."""
        built, hosts = self._built, {near[0]: self._devices[near[0]] for _, (near, _, _) in rows}
        taken = {self._ends[near] for name in hosts for near, _, _ in self._rows_of[name]}
        free = {
            port
            for host in hosts.values()
            for port in built.port_names[host].values()
            if (host, port) not in taken
        }
        wanted = {port for port, (_, far, _) in rows if far[0] in self._devices or is_ordinal(port)}
        in_order = dict(zip(sorted(wanted, key=natural_order), sorted(free, key=natural_order)))
        if len(wanted) != len(free):
            in_order = {}
        elif all(map(is_ordinal, wanted)):
            return in_order
        votes: Counter[tuple[str, str]] = Counter(dict.fromkeys(in_order.items(), 0))
        for port, (near, far, _) in rows:
            host, planned = hosts[near[0]], self._ends.get(far)
            for own in free.intersection(built.ports.get(host, ())) if planned else ():
                seen = built.peers[host, own]
                if planned and seen[0] == planned[0]:
                    votes[port, own] += 1 + (seen == planned)
        meanings: dict[str, str] = {}
        for port, own in sorted(
            votes, key=lambda pair: (-votes[pair], in_order.get(pair[0]) != pair[1], pair)
        ):
            if port not in meanings and own not in meanings.values():
                meanings[port] = own
        ordered = sorted(meanings, key=natural_order)
        if [meanings[port] for port in ordered] != sorted(meanings.values(), key=natural_order):
            pairs = listed((f"{port} for {meanings[port]}" for port in ordered), 8)
            guess = f"By where most hosts are plugged in, the plan is taken to write {pairs}."
            if guess not in self.guesses:
                self.guesses.append(guess)
        return meanings

    def _match_by_position(self) -> None:
        """A name that the fabric lacks means the device that the plan lacks, if most of its cables lead there."""
        built, renamed = self._built, {}
        taken = {
            *self._devices.values(),
            *(device for device, _ in self._ends.values()),
            *built.unnamed_hosts,
        }
        while True:
            found = []
            for name, rows in self._rows_of.items():
                if name in self._devices or rows[0][0] in self._ends:
                    continue
                anchors = [self._ends[far] for _, far, _ in rows if far in self._ends]
                there = Counter(built.peers[end][0] for end in anchors if end in built.peers)
                for device, count in there.most_common(1):
                    if device not in taken and 2 * count > len(anchors):
                        taken.add(device)
                        self._devices[name] = renamed[name] = device
                        found.append(name)
            if not found:
                break
            self._match_ports(found)
        if renamed:
            pairs = listed(f"{name} for {device}" for name, device in renamed.items())
            self.guesses.append(f"By where they are plugged in, the plan is taken to write {pairs}.")

    def _join(self) -> None:
        spellings: dict[str, str] = {}  # The first one of each device that the fabric lacks.
        for a, b, cable in self._rows:
            ends = [self._end(near, far, cable, spellings) for near, far in ((a, b), (b, a))]
            if ends[0] is None or ends[1] is None:
                continue
            if problem := next(self._conflicts(ends[0], ends[1], cable), None):
                if any(name in self._devices for name, _ in (a, b)):
                    self.problems.append(f"{cable.row}: {problem}")
                continue
            as_written = (cable.a_device, cable.a_port), (cable.b_device, cable.b_port)
            for near, far, written in zip((ends[0], ends[1]), (ends[1], ends[0]), as_written):
                earlier = self.cables.setdefault(near, cable)
                if (cable.gbps and not earlier.gbps) or (cable.label and not (earlier.label or earlier.gbps)):
                    self.cables[near] = cable
                self.peers[near], self.written[near] = far, written

    def _end(
        self, end: NamedPort, far: NamedPort, cable: PlannedCable, spellings: dict[str, str]
    ) -> NamedPort | None:
        """None if it is no port of the fabric, such as a switch's management port."""
        if end in self._ends:
            return self._ends[end]
        name, port = end
        if name not in self._devices:
            device = spellings.setdefault(plain_name(name).lower(), plain_name(name))
            return device, re.sub(r"^port ", "", host_port_name(name, port))
        if re.fullmatch(r"eth ?[01]", port, re.IGNORECASE) and (
            port[-1] == "0" or self._built.is_infiniband(self._devices[name])
        ):
            return None
        if not self._built.is_infiniband(self._devices[name]):
            return (self._devices[name], port) if far[0] in self._devices else None
        self.problems.append(
            f"{cable.row}: {port!r} is not a port of {name}: write its number, or its cage and 1 or 2, as in 17/1"
        )
        return None

    def _conflicts(self, a: NamedPort, b: NamedPort, cable: PlannedCable) -> Iterator[str]:
        """A cable may be listed again, from either end, if it is the same."""
        if a == b:
            yield "both ends of the cable are the same port"
        for near, far in ((a, b), (b, a)):
            if (earlier := self.cables.get(near)) is None:
                continue
            name = " port ".join(self.written[near])
            if self.peers[near] != far:
                yield f"{name} already has another cable, in {earlier.row}"
            elif cable.gbps and earlier.gbps and cable.gbps != earlier.gbps:
                yield f"the cable of {name} has another rate in {earlier.row}"
