"""The cable or the part that a finding is about, as a person finds it in the room."""

from __future__ import annotations

import functools
import re

from ..fabric.plan.comparison import Cabling
from ..model.faults import IN_A_HOST
from ..model.findings import Finding
from ..model.fleet import Endpoint
from ..model.open_faults import Location, PartEnd, PhysicalPart
from ..model.port_names import port_of
from ..model.record import Run
from ..model.results import Results
from ..model.topology import LinkEnd, Topology, Transceiver
from ..text import natural_order


def part_id(finding: Finding) -> str:
    """Equal for the faults of one cable or part. A wider place may have faults that have nothing in common."""
    is_one_thing = finding.place.kind in ("port", "cable", "slot", "gpu_path")
    return finding.place.id.partition("#")[0] if is_one_thing else finding.place.id


def room_order(end: PartEnd) -> tuple[object, ...]:
    """Rack by rack, and in each from the top down, since units count from the floor. What has no rack comes last."""
    rack = natural_order(end.rack or "")
    return (end.rack is None, rack, -(end.unit or 0), natural_order(end.device), natural_order(end.port))


class Labels:
    """`run` knows the racks and the serial numbers. Without it, the results' own repair list does."""

    def __init__(self, results: Results, run: Run | None = None) -> None:
        self._results = results
        self._fleet = {host.name: host for host in results.fleet}
        self._locations = run.locations if run else {}
        self._topology = (run and run.topology) or Topology()
        self._stored = {id_: one.part for one in results.repairs for id_ in (one.id, *one.other_ids)}

    def part(self, finding: Finding) -> PhysicalPart:
        kind = finding.place.kind
        if finding.id in self._stored:
            return self._stored[finding.id]
        if kind == "cable" and finding.links:
            link = finding.links[0]
            a, b = sorted(map(self._link_end, (link.from_, link.to)), key=room_order)
            return PhysicalPart(a, b, self.cable_label(link.from_), self.serials(link.from_))
        if kind in IN_A_HOST and finding.hosts:
            return self._in_a_host(finding)
        names = finding.hosts if kind == "path" else finding.switches
        return PhysicalPart(*sorted(map(self._end, names[:2]), key=room_order))  # type: ignore[arg-type]

    def location(self, device: str) -> Location:
        given = self._locations.get(device, Location())
        rack, unit = self._cabling.location(device) if self._cabling else (None, None)
        height = re.search(r"[0-9]{1,3}", unit or "")  # Such as `U41`, or `41-42`.
        return Location(
            given.rack or (self._fleet[device].rack if device in self._fleet else None) or rack,
            given.unit or (int(height[0]) if height else None),
        )

    def port_label(self, end: LinkEnd) -> str:
        return self._cabling.labelled_port(end) if self._cabling else end.port

    def cable_label(self, end: LinkEnd) -> str:
        return self._cabling.label(end) if self._cabling else ""

    def serials(self, end: LinkEnd) -> str:
        """A cable whose optics can be unplugged has one at each end."""
        said = (*(one.serial for one in self._modules.get(end, ()) if one), *self._serials.get(end, ()))
        return " / ".join(dict.fromkeys(filter(None, said)))

    @functools.cached_property
    def _serials(self) -> dict[LinkEnd, list[str | None]]:
        """Those that the links themselves gave, which on InfiniBand are the only ones."""
        return {
            LinkEnd(end.port, end.switch, end.host): [one.serial for one in cable.ends]
            for cable in self._results.cables
            if any(one.serial for one in cable.ends)
            for end in cable.ends
        }

    def _in_a_host(self, finding: Finding) -> PhysicalPart:
        host = finding.hosts[0]
        if finding.place.kind == "host" or not finding.ports:
            return PhysicalPart(self._end(host))
        first = finding.ports[0]
        ports = [port_of(self._fleet, one.end) if one.device else None for one in finding.ports]
        names = (
            port.name if port else ref.device or f"rail {ref.rail}" for port, ref in zip(ports, finding.ports)
        )
        far = self._plugged.get(first.end) if finding.place.kind == "port" and first.device else None
        far = next((end for link in finding.links for end in (link.from_, link.to) if end.switch), far)
        return PhysicalPart(
            self._end(host, ", ".join(dict.fromkeys(names))),
            self._link_end(far) if far else None,
            self.cable_label(far) if far else "",
            self.serials(far) if far else "",
            (ports[0] and ports[0].port_guid) or first.guid or "",
            first.pci_address or "",
        )

    def _link_end(self, end: LinkEnd) -> PartEnd:
        return self._end(end.switch or end.host or "", self.port_label(end))

    def _end(self, device: str, port: str = "") -> PartEnd:
        location = self.location(device)
        return PartEnd(device, port, location.rack, location.unit)

    @functools.cached_property
    def _cabling(self) -> Cabling | None:
        plan = self._topology.plan
        return Cabling(plan, self._topology, self._fleet) if plan else None

    @functools.cached_property
    def _plugged(self) -> dict[Endpoint, LinkEnd]:
        return {
            Endpoint(host, rail): LinkEnd(port, switch.name)
            for switch in self._results.switches
            for port, host, rail in switch.host_cables
        }

    @functools.cached_property
    def _modules(self) -> dict[LinkEnd, tuple[Transceiver | None, ...]]:
        modules: dict[LinkEnd, tuple[Transceiver | None, ...]] = {
            cable.switch_end: (cable.transceiver,) for cable in self._topology.host_cables
        }
        for cable in self._topology.switch_cables:
            modules[cable.a] = modules[cable.b] = (cable.a_transceiver, cable.b_transceiver)
        return modules
