"""A suspect as a finding: where it is, what it does, the evidence, and what to do."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.findings import Finding, PortRef
from ..model.fleet import Endpoint
from ..model.port_names import Direction, hosts_of, port_ref
from ..text import counted, listed
from . import evidence
from .causes import SHARED, Place, PlaceKind
from .links import Reading
from .perftest import perftest_commands
from .samples import Survey
from .suspects import Diagnosis, Suspect

_ADVICE: dict[PlaceKind, str] = {
    "port": "Check its cable and optics, the switch port and its PCIe slot.",
    "host": "Check what its ports share: PCIe, NUMA and BIOS settings, firmware, and other work on the host.",
    "path": "Both ports do well with other partners: check the switches and links between them.",
    "uplink": "Check the links from the rack's switch to the spine, and that all of them are up.",
    "spine": (
        "Check the spine and the uplinks. If the fabric is oversubscribed by design, scan with "
        "`scope: within_rack`, and set a limit of your own across racks with `expect`."
    ),
    "rail": "Check that rail's switches and their settings, and the slot that its cards sit in.",
    "fleet": "Check what all hosts share: addresses, routes, the MTU, flow control and switch settings.",
}
_EITHER_END = "It is unclear whether one of the two ports or the path is at fault: scan them with more hosts."
_WHEN: dict[Direction, str] = {
    "send": " when sending",
    "receive": " when receiving",
    "both": " in both directions",
}


def suspect_finding(survey: Survey, diagnosis: Diagnosis, group: Sequence[Suspect], proven: bool) -> Finding:
    """`group` is one place's suspects: its two directions, or a path's rails."""
    first = group[0]
    kind, metric = first.kind, first.judged.metric
    bad = [link for suspect in group for link in suspect.cause.evidence]
    loaded = [link.loaded for link in bad if link.loaded]
    alone = [
        look
        for suspect in group
        for link in suspect.cause.rechecks or suspect.witnesses
        for look in link.alone
    ]
    telling = (loaded if kind in SHARED or first.verdict != "confirmed" else alone) or loaded or alone
    ends = _ends(survey, group)
    ports = tuple(_port_ref(survey, end, direction) for end, direction in ends.items())

    what = f"{_name(survey, group, ports)} {evidence.symptom(telling, metric, first.judged.level.threshold)}"
    what += _direction(group)
    if proven:
        message = f"{what}. {_advice(diagnosis, group)}"
    elif first.verdict == "cleared":
        message = (
            f"{what} beside other pairs, but not alone, so the cause is unclear: congestion, or a fault "
            "that comes and goes. Run again with rdmalab_retest."
        )
    else:
        message = (
            f"{what}, but rechecks have not confirmed it, so it is unclear. Run again with rdmalab_retest."
        )
    return Finding(
        ("uplink" if kind == "spine" else kind) if proven else "unclear",
        "error" if proven else "warning",
        message,
        hosts_of(ends),
        () if kind in ("uplink", "spine") else ports,
        evidence=_evidence(survey, group, loaded, alone, list(ends)),
        reproduce=perftest_commands(survey, (alone or loaded)[0].sample)
        if kind not in ("uplink", "spine")
        else (),
    )


def _ends(survey: Survey, group: Sequence[Suspect]) -> dict[Endpoint, Direction]:
    """The ports that belong to the place, and which way each is affected."""
    ends: dict[Endpoint, Direction] = {}
    for suspect in group:
        place = suspect.cause.place
        one_sided = place.name is not None and suspect.cause.rival is None
        for link in suspect.cause.links:
            sides: tuple[tuple[Endpoint, Direction], ...] = ((link.from_, "send"), (link.to, "receive"))
            for end, direction in (sides[not place.sends],) if one_sided else sides:
                same = ends.get(end, direction) == direction and suspect.judged.metric == "bandwidth"
                ends[end] = direction if same else "both"
    if group[0].kind == "path":
        return ends
    order = {host: place for place, host in enumerate(survey.fleet)}
    return dict(sorted(ends.items(), key=lambda item: (order.get(item[0].host, 0), item[0].rail)))


def _port_ref(survey: Survey, end: Endpoint, direction: Direction) -> PortRef:
    return port_ref(survey.fleet if survey.uses_verbs else {}, end, direction)


def _name(survey: Survey, group: Sequence[Suspect], ports: Sequence[PortRef]) -> str:
    cause = group[0].cause
    place = cause.place
    on_rail = "" if place.rail is None else f" on rail {place.rail}"
    if place.kind == "port":
        port = ports[0]
        labels = (("", port.device), ("PCI ", port.pci_address), ("GUID ", port.guid))
        details = ", ".join(label + value for label, value in labels if value)
        return f"The port at {port.host} rail {port.rail}{f' ({details})' if details else ''}"
    if place.kind == "path":
        sender, receiver = cause.links[0].hosts
        rails = sorted({suspect.cause.links[0].from_.rail for suspect in group})
        route = f"between {sender} and {receiver}" if _is_two_way(group) else f"from {sender} to {receiver}"
        return f"The path {route} on rail{'s' * (len(rails) > 1)} {listed(rails, 16)}"
    if place.kind == "uplink":
        return _uplink_name(survey, group) + on_rail
    return {
        "host": f"Every rail of {place.name}",
        "spine": f"Traffic between racks{on_rail}",
        "rail": f"Rail {place.rail}, on every host,",
        "fleet": "The whole fleet",
    }[place.kind]


def _uplink_name(survey: Survey, group: Sequence[Suspect]) -> str:
    cause = group[0].cause
    if cause.rival is None:
        return f"The uplink of rack {cause.place.name}"
    sender, receiver = (survey.racks[host] for host in cause.links[0].hosts)
    return (
        f"The way between racks {sender} and {receiver}"
        if len(group) > 1
        else f"The way from rack {sender} to rack {receiver}"
    )


def _is_two_way(group: Sequence[Suspect]) -> bool:
    return group[0].judged.metric == "latency" or len({suspect.cause.links[0].hosts for suspect in group}) > 1


def _direction(group: Sequence[Suspect]) -> str:
    place: Place = group[0].cause.place
    if place.name is None or group[0].cause.rival or group[0].judged.metric == "latency":
        return ""
    return _WHEN["both" if len(group) > 1 else "send" if place.sends else "receive"]


def _advice(diagnosis: Diagnosis, group: Sequence[Suspect]) -> str:
    first = group[0]
    links = [suspect.cause.links[0] for suspect in group]
    if first.kind == "path" and not all(
        link.causes or (link.from_ in diagnosis.good_senders and link.to in diagnosis.good_receivers)
        for link in links
    ):
        return _EITHER_END
    if first.cause.rival:
        return "It is unclear which of the two racks' uplinks is at fault: check both."
    return _ADVICE[first.kind]


def _evidence(
    survey: Survey,
    group: Sequence[Suspect],
    loaded: Sequence[Reading],
    alone: Sequence[Reading],
    ends: Sequence[Endpoint],
) -> tuple[str, ...]:
    metric = group[0].judged.metric
    lines = []
    if loaded:
        through = sum(1 for suspect in group for link in suspect.cause.links if link.loaded)
        lines.append(
            f"In the rounds, {len(loaded):,} of its {counted(through, 'flow')} did badly: "
            f"{evidence.summary(loaded, metric)}"
        )
    lines += evidence.retest_lines(alone, metric) or ["It was not retested alone"]
    if group[0].kind in SHARED and group[0].verdict == "cleared":
        lines.append("One pair alone does well, so the limit is in what the pairs share")
    return (
        *lines,
        *evidence.counter_lines(survey, [*loaded, *alone], ends),
        *evidence.hardware_lines(survey, ends),
    )
