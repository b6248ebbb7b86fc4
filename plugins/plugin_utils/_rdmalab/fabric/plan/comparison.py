"""A plan against the fabric: what differs, and what could not be compared.

A plan may hold more than this fabric, and discovery may not have seen all of it. So a planned cable is judged only if
discovery would have seen it, and a built cable only if the plan lists cables of its kind on both its devices.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ...model.cabling_plan import CablingPlan
from ...model.fleet import Endpoint, Host
from ...model.topology import Link, LinkEnd, Topology
from ...text import counted, listed, natural_order
from .built import Built, NamedPort
from .devices import stem
from .matching import Matching
from .moves import Cable, Move, differences
from .ports import looks_like_a_hosts

# A plan gives the rate on the label, and QDR's 40 Gb/s carry 32. One plane of four that is down leaves 75%.
_LEAST_OF_THE_PLANNED_RATE = 0.79


@dataclass(frozen=True)
class AbsentDevice:
    """A device of the plan, none of whose cables is up."""

    device: str
    cables: tuple[Cable, ...]  # With its own end first.
    cut_off: tuple[str, ...]  # The devices whose only way to the fabric it is.


@dataclass(frozen=True)
class WrongRate:
    cable: Cable
    gbps: float
    planned_gbps: float


class Cabling:
    def __init__(self, plan: CablingPlan, topology: Topology, fleet: Mapping[str, Host]) -> None:
        self.plan = plan
        self.built = built = Built(topology, fleet)
        self._matching = matching = Matching(plan, built)
        self.problems = matching.problems
        self._planned = matching.peers
        self._ends_of: dict[str, list[NamedPort]] = defaultdict(list)  # In the plan.
        for end in self._planned:
            self._ends_of[end[0]].append(end)
        self._heard = {device for device, _ in built.overheard} - built.surveyed_hosts  # They run LLDP.
        self._series = (
            Counter(map(stem, built.switches)),
            Counter(map(stem, built.host_names.keys() - self._heard)),
        )
        self._host_ports = {port for end, port in built.peers if end not in built.switches}
        self._roles: dict[str, bool] = {}
        self._peers, self._unnamed = self._with_names_from_the_plan()
        self._present = {device for device, _ in (*self._peers, *built.contested)}
        # Nobody knows what is in these ports, so their cables are neither right nor wrong.
        self.contested = sorted(built.contested & self._planned.keys())
        unsettled = {*self.contested, *map(self._planned.__getitem__, self.contested)}
        self._ends_of_rails = {rail: end for end, rail in built.rails.items()}

        judged = {near: far for near, far in self._planned.items() if self._would_show(near, far)}
        self.absent = list(self._absent(judged))
        gone = {name for each in self.absent for name in (each.device, *each.cut_off)}
        self._unseen = [
            near
            for near, far in self._planned.items()
            if near not in judged and gone.isdisjoint((near[0], far[0]))
        ]
        judged = {
            near: far
            for near, far in judged.items()
            if gone.isdisjoint((near[0], far[0])) and near not in unsettled
        }
        self._kinds_listed = {(near[0], self.is_switch(far[0])) for near, far in self._planned.items()}
        covered = {near: far for near, far in self._peers.items() if self._is_covered(near, far)}
        self._uncovered = [near for near in self._peers if near not in covered and self._is_fabrics(near)]
        covered = {near: far for near, far in covered.items() if unsettled.isdisjoint((near, far))}
        found = differences(judged, covered, self._effort)
        self.repairs, self.missing, self.extra = found.repairs, found.missing, found.extra
        self.matched = sum(judged.get(near) == far for near, far in covered.items()) // 2
        # Those with a rate in both. A cable that is in the wrong port is held to its rate once it has been moved.
        self.rated: list[Cable] = [
            (near, far)
            for near, far in covered.items()
            if near < far and judged.get(near) == far and matching.cables[near].gbps and self._gbps(near, far)
        ]
        self.wrong_rates = list(self._wrong_rates())

    def is_switch(self, device: str) -> bool:
        if device not in self._roles:
            self._roles[device] = self._judge_role(device)
        return self._roles[device]

    def covers(self, switch: str) -> bool:
        """Whether the plan lists its cables to other switches."""
        return (switch, True) in self._kinds_listed

    def planned_gbps(self, end: Endpoint | LinkEnd) -> float | None:
        cable = self._matching.cables.get(self._end(end))
        return cable.gbps if cable else None

    def planned_ends(self, device: str) -> list[NamedPort]:
        return self._ends_of.get(device, [])

    def label(self, end: Endpoint | LinkEnd) -> str:
        """That of the cable which the plan has there."""
        cable = self._matching.cables.get(self._end(end))
        return cable.label if cable else ""

    def row(self, end: NamedPort) -> str:
        cable = self._matching.cables.get(end)
        return cable.row if cable else ""

    def labelled_port(self, end: LinkEnd) -> str:
        """With the plan's name for it where that says more, as in `33 (17/1)`."""
        label = self._matching.written.get(self._end(end), ("", ""))[1]
        is_plain = re.fullmatch(rf"|(?:.* )?0*{re.escape(end.port.removesuffix(':1'))}", label, re.IGNORECASE)
        return end.port if is_plain else f"{end.port} ({label})"

    def location(self, device: str) -> tuple[str | None, str | None]:
        """Its rack and its unit."""
        names = [self._matching.written[end][0] for end in self.planned_ends(device)]
        rack, unit = (
            next((known[name] for name in names if name in known), None)
            for known in (self.plan.racks, self.plan.units)
        )
        return rack, unit

    def link_end(self, end: NamedPort) -> LinkEnd:
        return LinkEnd(end[1], switch=end[0]) if self.is_switch(end[0]) else LinkEnd(end[1], host=end[0])

    @property
    def unlisted_at(self) -> tuple[str, ...]:
        """The devices that have cables of which the plan says nothing."""
        return tuple(sorted({device for device, _ in self._uncovered} - self.built.unnamed_hosts))

    def unseen_links(self) -> Iterator[Link]:
        """The plan's links between switches that discovery could not see, in both directions."""
        for near in self._unseen:
            if self.is_switch(near[0]) and self.is_switch((far := self._planned[near])[0]):
                yield Link(self.link_end(near), self.link_end(far))

    @property
    def matches_nothing(self) -> bool:
        """No cable of the plan has both its devices in the fabric."""
        return not any(
            near[0] in self._present and far[0] in self._present for near, far in self._planned.items()
        )

    def limits(self) -> list[str]:
        """Sentences on what was not compared, or not wholly."""
        said = []
        if self._uncovered:
            said.append(
                f"The plan does not list {counted(len(self._uncovered) // 2, 'cable')} of the fabric's "
                f"{sum(map(self._is_fabrics, self._peers)) // 2:,}, "
                f"on {self._devices_of(self._uncovered, self._ends_of)}."
            )
        if self._unseen:
            said.append(
                f"Discovery could not see {counted(len(self._unseen) // 2, 'cable')} of the plan, on "
                f"{self._devices_of(self._unseen, self._present)}. They may belong to another network."
            )
        if self._unnamed:
            said.append(
                f"The far ends of {counted(self._unnamed, 'cable')} do not name their hosts or their ports, and are "
                "taken to be those of the plan."
            )
        return [*said, *self._matching.guesses]

    def _devices_of(self, ends: Iterable[NamedPort], others: Mapping[str, object] | set[str]) -> str:
        """Those that are not among `others` say most."""
        devices = {device for device, _ in ends} - self.built.unnamed_hosts
        return listed(
            sorted([device for device in devices if device not in others] or devices, key=natural_order), 6
        )

    def _end(self, end: Endpoint | LinkEnd) -> NamedPort:
        if isinstance(end, Endpoint):
            return self._ends_of_rails.get(end, ("", ""))
        if end.host is None:
            return str(end.switch), end.port
        names = self.built.port_names.get(end.host, {})
        return end.host, names.get(end.port.lower().removesuffix(":1"), end.port)

    def _is_fabrics(self, end: NamedPort) -> bool:
        return end not in self.built.overheard and self._peers[end] not in self.built.overheard

    def _judge_role(self, device: str) -> bool:
        built, ends = self.built, self.planned_ends(device)
        if device in built.switches or device in built.port_names or device in built.unnamed_hosts:
            return device in built.switches
        if (
            any(looks_like_a_hosts(port) and port != "eth0" for _, port in ends)
            or device in built.surveyed_hosts
        ):
            return False
        if any(self._planned[end][0] in built.port_names for end in ends):
            return True
        switches, hosts = (series[stem(device)] for series in self._series)
        if switches or hosts:
            return switches > hosts
        return len(ends) > 16 or any(
            not port.isdecimal() and not looks_like_a_hosts(port) for _, port in ends
        )

    def _with_names_from_the_plan(self) -> tuple[dict[NamedPort, NamedPort], int]:
        """The built cables. An end that does not say what it is gets the name that the plan would have there."""
        built, peers, count = self.built, dict(self.built.peers), 0
        strangers = sorted(end for end in built.unnamed_ports if end not in self._planned)
        for in_its_place in (True, False):
            for end in strangers:
                if (switch_end := peers.get(end)) is None:
                    continue
                there = self._planned.get(switch_end)
                choices = [there] if in_its_place else self.planned_ends(end[0])
                for planned in filter(None, choices):
                    is_anyone = end[0] in built.unnamed_hosts and (
                        end in built.overheard or not self.is_switch(planned[0])
                    )
                    if planned not in peers and (planned[0] == end[0] or is_anyone):
                        del peers[end]
                        peers[planned], peers[switch_end] = switch_end, planned
                        count += end not in built.overheard or is_anyone
                        break
        return peers, count

    def _would_show(self, a: NamedPort, b: NamedPort) -> bool:
        """Whether discovery would have seen this planned cable if it were there."""
        built = self.built
        if (a in self._peers or b in self._peers) and a[0] in self._present and b[0] in self._present:
            return True
        if any(end in built.rails and end not in built.down for end in (a, b)):
            return False  # The port is up, so the topology lacks its part of the fabric.
        return self._sees(a, b) or self._sees(b, a)

    def _sees(self, near: NamedPort, far: NamedPort) -> bool:
        built, device = self.built, near[0]
        if device in built.switches:
            if built.is_infiniband(device):
                return True
            return built.switches[device].fully_known and (self.is_switch(far[0]) or far[0] in self._heard)
        if near in built.down:
            return far[0] in built.switches or self.is_switch(far[0])
        is_rail = near[1] in self._host_ports and near not in self._matching.foreign_ports
        return device in built.surveyed_hosts and is_rail

    def _is_covered(self, a: NamedPort, b: NamedPort) -> bool:
        if a in self._planned or b in self._planned:
            return True
        kinds = {(near[0], self.is_switch(far[0])) for near, far in ((a, b), (b, a))}
        return self._is_fabrics(a) and kinds <= self._kinds_listed

    def _absent(self, judged: Mapping[NamedPort, NamedPort]) -> Iterator[AbsentDevice]:
        """Switches come first, since they explain the hosts behind them."""
        lost = [
            device for device in dict.fromkeys(device for device, _ in judged) if device not in self._present
        ]
        explained: set[str] = set()
        for device in sorted(lost, key=lambda device: not self.is_switch(device)):
            if device in explained:
                continue
            ends = self.planned_ends(device)
            behind = [device] if self.is_switch(device) else []
            for each in behind:  # The list grows.
                for far, _ in map(self._planned.__getitem__, self.planned_ends(each)):
                    if far not in explained and far != device and not self._touches_the_fabric(far):
                        explained.add(far)
                        behind.append(far)
            cables = tuple(
                (end, self._planned[end]) for end in ends if end in judged or self.is_switch(device)
            )
            yield AbsentDevice(device, cables, tuple(behind[1:]))

    def _touches_the_fabric(self, device: str) -> bool:
        return device in self._present or any(
            self._planned[end][0] in self._present and self._planned[end][0] in self.built.switches
            for end in self.planned_ends(device)
        )

    def _effort(self, move: Move) -> float:
        """Within one switch is easiest, then within one host, and then within one rack."""
        near, far = move.from_[0], move.to[0]
        if near == far:
            return 0 if self.is_switch(near) else 0.5
        rack = self.location(near)[0] if self.plan.racks else None
        return (1 if rack and rack == self.location(far)[0] else 2) + (0 if self.is_switch(near) else 0.5)

    def _gbps(self, near: NamedPort, far: NamedPort) -> float:
        return self.built.gbps.get(near) or self.built.gbps.get(far) or 0

    def _wrong_rates(self) -> Iterator[WrongRate]:
        for cable in self.rated:
            gbps, planned = self._gbps(*cable), self._matching.cables[cable[0]].gbps or 0
            if min(gbps, planned) < _LEAST_OF_THE_PLANNED_RATE * max(gbps, planned):
                yield WrongRate(cable, gbps, planned)
