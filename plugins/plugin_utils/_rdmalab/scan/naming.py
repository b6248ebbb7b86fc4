"""Words a cause as a finding: where it is, what it does, the evidence, and what to do."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..blame.causes import Cause
from ..blame.crossings import Crossing, CrossingKind
from ..blame.gpu_paths import HostMemoryCheck
from ..blame.grading import Marks
from ..blame.survey import Survey
from ..model.findings import Finding, FindingKind, PortRef
from ..model.fleet import Endpoint
from ..model.port_names import Direction, hosts_of, port_ref
from ..model.topology import Link
from ..text import counted, listed
from . import evidence
from .perftest import perftest_commands

_KINDS: dict[CrossingKind, FindingKind] = {
    "port": "port", "shared": "port", "ports": "port", "link": "link", "path": "path", "host": "host",
    "uplink": "uplink", "spine": "uplink", "rail": "rail", "fleet": "fleet",
}  # fmt: skip
_ADVICE: dict[CrossingKind, str] = {
    "port": "Check its cable and optics, the switch port and its PCIe slot.",
    "shared": "Check the card's slot, the riser, the PCIe settings in the BIOS, and any cable that the ports share.",
    "ports": "Each does well alone, so check what they share: a PCIe link or bridge, or a CPU socket.",
    "link": "Reseat, clean or replace that cable and its optics, and check both switch ports.",
    "path": "Both ports do well with other partners, so check the switches and links between them.",
    "host": "Check what its ports share: PCIe, NUMA and BIOS settings, firmware, and other work on the host.",
    "uplink": "Check the links from its switch to the spine, and that all of them are up.",
    "spine": (
        "It does so even for a single flow. Check the spine and the uplinks. If they are slower than the hosts' "
        "ports by design, give rdmalab_topology, or set a lower `floor`."
    ),
    "rail": "Check that rail's switches and their settings, and the slot that its cards sit in.",
    "fleet": (
        "Check what all hosts share: PCIe slots and ACS, the IOMMU, routes, the MTU, flow control and switch "
        "settings. If the hosts are built for no more than this, set a lower `floor`."
    ),
}
_EITHER_END = "It is unclear whether one of the two ports or the path is at fault: scan them with more hosts."
_UNPROVEN = (
    "The scan could not repeat that often enough to blame it or to clear it. Run again with rdmalab_retest."
)
_CPU_LIMITED = (
    "A CPU set the pace there, so this says nothing about the cables, and the scan cannot pass. Stop other work "
    "on the hosts, or give the scan a larger `size` or more `threads`."
)
_GPU_PATH = (
    "It does well from host memory, so the fault is on the way between the card and its GPU, and not in the cable. "
    "Check the GPU's PCIe link, ACS, the IOMMU, and that the GPU and the card share a PCIe switch."
)
_NOT_ONLY_GPU = {
    "network": "It does badly from host memory too, so the GPU is not the cause.",
    "either": "Host memory is too slow on this server to tell the way to the GPU from the cable, so suspect both.",
}
_WHEN: dict[Direction, str] = {
    "send": " when sending",
    "receive": " when receiving",
    "both": " in both directions",
}
_MOST_NAMED = 8


def cause_finding(survey: Survey, cause: Cause, marks: Marks, check: HostMemoryCheck | None) -> Finding:
    ends = _ends(survey, cause)
    own = cause.kind not in ("link", "uplink", "spine")
    ports = port_refs(survey, ends) if own else ()
    # The ports of a path do well with others, so their cables are not named.
    names_host_cables = own and cause.kind != "path" and len(ends) <= _MOST_NAMED
    links: Sequence[Link] = host_links(survey, ends) if names_host_cables else cause.links
    what = f"{_describe(survey, cause, ports, marks)}."
    kind, advice = _KINDS[cause.kind], _advice(cause)
    if cause.kind in ("shared", "ports") and len(ends) == len(survey.capacities.rails):
        kind = "host"
    if not cause.proven:
        kind, advice = "unclear", _UNPROVEN
    elif cause.cpu_limited:
        kind, advice = "cpu_limited", _CPU_LIMITED
    elif check and check.at_fault == "gpu_path":
        # Only a fault that has been narrowed to one host makes that host bad.
        kind, advice, links = "gpu_path" if kind in ("port", "host") else kind, _GPU_PATH, ()
    elif check:
        advice = f"{_NOT_ONLY_GPU[check.at_fault]} {advice}"
    return Finding(
        kind,
        "error",
        f"{what} {advice}",
        hosts_of(ends),
        ports,
        evidence=(
            *evidence.reading_lines(cause.shorts, cause.readings, marks, cause.by_latency),
            *([check.evidence] if check else ()),
            *evidence.gpu_lines(survey, ends if own else {}),
            *evidence.hardware_lines(survey, ends if own else ()),
            *evidence.cable_lines(survey, cause.cables if cause.kind == "link" else links[:2]),
            *evidence.counter_lines(survey, cause.shorts, ends),
        ),
        reproduce=perftest_commands(survey, cause.telling[-1], cause.by_latency),
        verdict="failed" if cause.proven and not cause.cpu_limited else "error",
        links=tuple(links),
    )


def port_refs(survey: Survey, ends: Mapping[Endpoint, Direction]) -> tuple[PortRef, ...]:
    return tuple(port_ref(survey.fleet if survey.verbs else {}, end, way) for end, way in ends.items())


def host_links(survey: Survey, ends: Mapping[Endpoint, Direction]) -> list[Link]:
    """The cables of these ports, in the directions that are bad."""
    fabric, links = survey.routing.fabric, []
    for end, direction in ends.items():
        if link := fabric and fabric.host_link(end):
            links += [link] * (direction != "receive") + [link.reverse] * (direction != "send")
    return links


def port_phrase(survey: Survey, port: PortRef) -> str:
    fabric = survey.routing.fabric
    switch_port = fabric.switch_port(Endpoint(port.host, port.rail)) if fabric else None
    labels = (
        ("", port.device),
        ("PCI ", port.pci_address),
        ("GUID ", port.guid),
        ("cabled to ", switch_port),
    )
    details = ", ".join(f"{label}{value}" for label, value in labels if value)
    return f"The port at {port.host} rail {port.rail}{f' ({details})' if details else ''}"


def when_phrase(sides: Iterable[bool]) -> str:
    return _WHEN[direction_of(sides)]


def direction_of(sides: Iterable[bool]) -> Direction:
    sends = set(sides)
    return "both" if len(sends) > 1 else "send" if True in sends else "receive"


def uplink_phrase(place: Crossing) -> str:
    return f"The uplink of {_side(place)}{_on_rail(place)}"


def _side(uplink: Crossing) -> str:
    return str(uplink.rack) if uplink.part else f"rack {uplink.rack}"


def _on_rail(place: Crossing) -> str:
    return "" if place.rail is None else f" on rail {place.rail}"


def _ends(survey: Survey, cause: Cause) -> dict[Endpoint, Direction]:
    """The ports that belong to the cause, and which way each is affected."""
    sides: dict[Endpoint, set[bool]] = {}
    for suspect in cause.suspects if cause.kind not in ("link", "spine") else ():
        place = suspect.place
        for reading in suspect.shorts if cause.kind == "path" else suspect.readings:
            for end, sends in ((reading.from_, True), (reading.to, False)):
                if not cause.has_a_side or sends == place.sends:
                    sides.setdefault(end, set()).update((True, False) if cause.by_latency else (sends,))
    ordered = (
        sides
        if cause.kind == "path"
        else sorted(sides, key=lambda end: (survey.hosts.order[end.host], end.rail))
    )
    return {end: direction_of(sides[end]) for end in ordered}


def _describe(survey: Survey, cause: Cause, ports: Sequence[PortRef], marks: Marks) -> str:
    if cause.kind == "link":
        return _describe_cables(survey, cause, marks)
    name = _name(survey, cause, ports)
    if cause.by_latency:
        return f"{name} has {1 / evidence.share_of(cause.telling, marks):.1f} times the usual READ latency"
    when = when_phrase(suspect.place.sends for suspect in cause.suspects) if cause.has_a_side else ""
    return f"{name} {evidence.symptom(cause.telling, marks)}{when}"


def _name(survey: Survey, cause: Cause, ports: Sequence[PortRef]) -> str:
    first = cause.suspects[0]
    place, rails = first.place, listed((port.rail for port in ports), 16)
    if cause.kind == "port":
        return port_phrase(survey, ports[0])
    if cause.kind == "path":
        return _path_name(cause, rails)
    if cause.kind == "uplink" and first.rivals:
        source, target = (
            _side(one) for one in sorted((place, first.rivals[0].place), key=lambda one: not one.sends)
        )
        way = f"between {source} and {target}" if cause.suspects[1:] else f"from {source} to {target}"
        return f"Traffic {way}{_on_rail(place)}"
    if cause.kind in ("shared", "ports"):
        devices = listed(port.device or f"rail {port.rail}" for port in ports)
        shared = f"The {place.part} that {devices} share" if place.part else f"The group of ports {devices}"
        return f"{shared} on {ports[0].host} (rails {rails})"
    return {
        "host": f"Every rail of {place.ports[0].host}" if place.ports else "",
        "uplink": uplink_phrase(place),
        "spine": f"Traffic between racks{_on_rail(place)}",
        "rail": f"Rail {place.rail}, on every host,",
        "fleet": "The whole fleet",
    }[cause.kind]


def _path_name(cause: Cause, rails: str) -> str:
    ways = list(dict.fromkeys(reading.hosts for reading in cause.shorts))
    pairs = {frozenset(way) for way in ways}
    if len(pairs) > 1:
        examples = listed(f"{sender} -> {receiver}" for sender, receiver in ways)
        return f"Each of {counted(len(ways), 'path')} ({examples})"
    sender, receiver = ways[0]
    way = f"between {sender} and {receiver}" if ways[1:] else f"from {sender} to {receiver}"
    return f"The path {way} on rail{'' if rails.isdecimal() else 's'} {rails}"


def _describe_cables(survey: Survey, cause: Cause, marks: Marks) -> str:
    what = evidence.symptom(
        cause.telling,
        marks,
        "carries {} of its rate" if survey.capacities.has_rates else "carries {} of the usual rate",
    )
    first, *others = cause.cables
    both = first.reverse in cause.links
    if not others:
        way = "in both directions" if both else f"towards {first.to.switch}"
        return f"The cable from {first.from_} to {first.to} {what} {way}"
    cables = listed((f"from {link.from_} to {link.to}" for link in cause.cables), _MOST_NAMED)
    way = "in both directions" if both else "in the direction given"
    return f"One of {len(cause.cables)} cables {what} {way}: {cables}"


def _advice(cause: Cause) -> str:
    first = cause.suspects[0]
    if cause.kind == "link" and len(cause.cables) > 1:
        return "Every flow that the scan can send over one of them crosses the others too, so check them all."
    if cause.kind == "path" and len({frozenset(reading.hosts) for reading in cause.shorts}) > 1:
        return (
            "Their ports do well with other partners, so they probably share a bad link between two switches. "
            "To name it, run the discover playbook and give its folder to rdmalab_topology."
        )
    if cause.kind == "path" and any(suspect.place.kind != "path" for suspect in cause.suspects):
        return _EITHER_END
    if cause.kind == "uplink" and first.rivals:
        return "It is unclear which of the two uplinks is at fault, so check both."
    return _ADVICE[cause.kind]
