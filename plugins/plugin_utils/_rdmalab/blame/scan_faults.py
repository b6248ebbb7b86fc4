"""A scan's faults: one for each cause, at its physical place. diagnosis.py explains the method."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..model.faults import Fault, Place
from ..model.findings import Symptom
from ..model.fleet import Endpoint, Port
from ..model.port_names import Direction, direction_of, hosts_of
from ..model.results import CounterChange
from ..model.scan_summary import ScanSummary
from . import scan_remarks
from .bundles import BundleJudge
from .bursts_of_loss import LossyFlows, burst_faults, bursts
from .causes import Cause, group_causes
from .crossings import Crossing
from .diagnosis import Diagnosis, diagnose
from .duplex import DuplexJudge
from .gpu_paths import HostMemoryCheck, HostMemoryChecks
from .grading import Grading, Marks
from .scan_readings import Reading
from .scan_stalls import StallingPort, stalling_ports
from .shortfalls import Replay, Shortfall, counters_of, one_flow, replays_of, sample_of
from .survey import Survey
from .uplinks import WeakUplink, weak_uplinks
from .weighing import Suspect

_MOST_RECHECKS_SHOWN = 3


@dataclass(frozen=True)
class Stalls:
    stalls: int
    seconds: int
    direction: Direction
    counters: Sequence[CounterChange]
    replays: Sequence[Replay]


@dataclass(frozen=True)
class SlowUnderLoad:
    share: float  # Of the expected rate, with all its hosts busy.
    like_share: float  # The same for racks of its size.
    direction: Direction


def scan_faults(survey: Survey, is_whole: bool) -> tuple[list[Fault], ScanSummary]:
    """For a survey that has been given every trial of its scan. It is not whole if it was a retest or cut short."""
    entry, grading = survey.entry, Grading(survey)
    diagnosis = diagnose(survey, grading)
    uplinks = list(weak_uplinks(survey, diagnosis, grading.least_loss))
    stalling = stalling_ports(survey, diagnosis.narrowly_blamed)

    lossy = bursts(survey, diagnosis.surely_blamed)
    spoilt = spoilt_places(survey, diagnosis, lossy)
    bundles = BundleJudge(survey, grading, spoilt)
    duplex = DuplexJudge(survey, grading, {*spoilt, *map(survey.side_place, bundles.short)})
    others = [*burst_faults(survey, lossy), *duplex.faults(), *bundles.faults()]
    # Flows that these faults slowed only for a while, or only beside others.
    slowed = {one for burst in lossy for one in burst.readings}
    slowed.update(one for side in bundles.short for one in survey.through.get(survey.side_place(side), ()))

    explained = slowed | {one for uplink in uplinks for one in uplink.readings}
    explained.update(one for port in stalling for one in survey.through[port.place])
    doubtful = [suspect for suspect in diagnosis.suspects if _is_only_slowed(suspect)]
    unchecked = [one for suspect in doubtful for one in suspect.shorts if not one.step.is_recheck]
    passing = [one for one in diagnosis.passing if not one.step.is_recheck and one not in explained]
    links = scan_remarks.link_results(survey, diagnosis)
    faults = [
        *_cause_faults(survey, grading, diagnosis, slowed),
        *others,
        *(bundles.idle_faults() if is_whole and grading.by_capacity else ()),
        *_uplink_faults(survey, uplinks),
        *_stall_faults(survey, stalling),
        *scan_remarks.contention_faults(survey, diagnosis, passing, unchecked),
    ]
    has_failed = any(one.is_confirmed_error for one in faults)
    faults += scan_remarks.sensitivity_faults(grading, has_failed)
    is_sound = not any(one.severity == "error" for one in faults) and not survey.broken_off
    faults += scan_remarks.coverage_faults(survey, grading, links, is_whole and is_sound)
    # What is left open does not pass. Beside a proven fault it may be that fault's echo, and the run fails anyway.
    if any(one.is_confirmed_error and one.place.kind != "run" for one in faults):
        faults = [replace(one, severity="warning") if one.certainty == "suspected" else one for one in faults]
    floor_gbps = entry.floor.value if entry.floor and entry.floor.unit == "gbps" else None
    smallest = grading.smallest_fault
    smallest_percent = None if smallest is None else round(100 * smallest, 1)
    return faults, ScanSummary(
        grading.floor_percent,
        floor_gbps,
        grading.sensitivity_percent,
        smallest_percent,
        links,
        bundles.results(),
    )


def spoilt_places(survey: Survey, diagnosis: Diagnosis, lossy: Sequence[LossyFlows]) -> set[Crossing]:
    """The ports and links whose flows are slow already, and so cannot show what a bundle carries."""
    unfit = (survey.port(end, sends) for end in diagnosis.unfit_ports for sends in (True, False))
    return {*diagnosis.places, *unfit, *(place for burst in lossy for place in burst.places)}


def _is_only_slowed(suspect: Suspect) -> bool:
    """A path that the rechecks had no time for, and that has only ever been short beside other flows."""
    crowded = not suspect.short_alone and all(len(one.step.readings) > 1 for one in suspect.shorts)
    return (
        suspect.place.kind == "path"
        and crowded
        and suspect.failed_rechecks < 3
        and suspect.weight < suspect.needed / 2
    )


def _cause_faults(
    survey: Survey, grading: Grading, diagnosis: Diagnosis, slowed: Collection[Reading]
) -> Iterator[Fault]:
    def stands(suspect: Suspect) -> bool:
        if suspect.by_latency and suspect.partners < 2:
            return False
        is_sure = suspect.shorts[0] in diagnosis.surely_blamed
        return not _is_only_slowed(suspect) and (is_sure or not all(one in slowed for one in suspect.shorts))

    causes = group_causes(survey, list(filter(stands, diagnosis.suspects)))
    checks = HostMemoryChecks(survey, diagnosis.marks)
    for cause in causes:
        marks = diagnosis.latency_marks if cause.by_latency else diagnosis.marks
        symptom, check, ends = _symptom(cause, marks), checks.of(cause), _ends(survey, cause)
        # Where no rate was promised, a slow CPU breaks no promise.
        excused = symptom == "cpu_limited" and not (grading.by_capacity or survey.entry.floor)
        yield Fault(
            _place(survey, cause, ends, symptom, check),
            symptom,
            _shortfall(survey, cause, marks, ends, check),
            "warning" if excused else "error",
            "confirmed" if cause.proven and not _may_be_its_leaf(survey, cause) else "suspected",
        )


def _may_be_its_leaf(survey: Survey, cause: Cause) -> bool:
    """With no other host on its leaf and no known route, a host's flows and its leaf's uplinks are the same flows."""
    ports = cause.suspects[0].place.ports
    if cause.kind not in ("host", "ports") or survey.routing.trusted or ports[0] not in survey.bundles:
        return False
    return survey.bundles[ports[0]][0].ends == set(ports)


def _symptom(cause: Cause, marks: Marks) -> Symptom:
    """What most of its flows suffer from."""
    if cause.by_latency:
        return "late"
    if cause.proven and cause.cpu_limited:
        return "cpu_limited"
    working = [one for one in cause.telling if one.gbps]
    if 2 * len(working) <= len(cause.telling):
        return "slow" if any(one.completed_any or one.latency_us for one in cause.telling) else "down"
    return "lossy" if 2 * sum(marks[one].lossy for one in working) > len(working) else "slow"


def _ends(survey: Survey, cause: Cause) -> dict[Endpoint, Direction]:
    """The ports that belong to the cause, and which way each is affected."""
    sides: dict[Endpoint, set[bool]] = {}
    for suspect in cause.suspects if cause.kind not in ("link", "spine") else ():
        for reading in suspect.shorts if cause.kind == "path" else suspect.readings:
            for end, sends in ((reading.from_, True), (reading.to, False)):
                if not cause.has_a_side or sends == suspect.place.sends:
                    sides.setdefault(end, set()).update((True, False) if cause.by_latency else (sends,))
    if cause.kind == "path":
        return {end: direction_of(sends) for end, sends in sides.items()}
    in_order = sorted(sides, key=lambda end: (survey.hosts.order[end.host], end.rail))
    return {end: direction_of(sides[end]) for end in in_order}


def _place(
    survey: Survey,
    cause: Cause,
    ends: dict[Endpoint, Direction],
    symptom: Symptom,
    check: HostMemoryCheck | None,
) -> Place:
    locator, first = survey.locator, cause.suspects[0]
    if cause.kind == "link":
        return locator.cable(cause.links)
    if cause.kind in ("uplink", "spine"):
        return _uplinks(survey, [first.place, *(one.place for one in first.rivals)], hosts_of(ends))
    if cause.kind == "path":
        return locator.path(ends)
    if cause.kind == "fleet":
        return locator.everywhere(ends)
    if first.place.rail is not None:
        return locator.rail(first.place.rail, ends)
    if check and check.at_fault == "gpu_path":
        return locator.part("gpu_path", ends)
    if cause.kind == "host":
        return locator.host(first.place.ports[0].host, ends)
    if cause.kind == "port":
        narrow = any(_has_narrow_pcie(survey.capacities.ports.get(end)) for end in ends)
        return locator.part("slot" if narrow and symptom == "slow" else "port", ends)
    return locator.part("port" if first.place.part == "cable" else "slot", ends, first.place.part)


def _has_narrow_pcie(port: Port | None) -> bool:
    return bool(port and any(link.is_narrow for link in (port.pcie, *port.pcie_upstream) if link))


def _uplinks(survey: Survey, sides: Sequence[Crossing], hosts: Iterable[str]) -> Place:
    """Several sides are rivals. The spine has no name."""
    if bundles := [one.bundle for one in sides if one.bundle]:
        return survey.uplinks_place(bundles)
    names = sorted(f"rack {one.rack}" for one in sides if one.rack)
    return survey.locator.uplinks(" or ".join(names), hosts, sides[0].rail)


def _shortfall(
    survey: Survey, cause: Cause, marks: Marks, ends: dict[Endpoint, Direction], check: HostMemoryCheck | None
) -> Shortfall:
    capacities, telling = survey.capacities, cause.telling
    own = {} if cause.kind == "uplink" else ends
    in_rounds = [one for one in cause.shorts if not one.step.is_recheck]
    rechecks = list({one.step: one for one in cause.shorts if one.step.is_recheck}.values())
    paths = {end: capacities.gpu_path(end, way != "receive") for end, way in own.items()}
    either_end = cause.kind == "path" and any(one.place.kind != "path" for one in cause.suspects)
    return Shortfall(
        sample_of(telling, marks),
        under_mark=2 * sum(one.gbps < marks[one].least_gbps for one in telling) > len(telling),
        has_rates=capacities.has_rates,
        direction=direction_of(one.place.sends for one in cause.suspects) if cause.has_a_side else None,
        has_rivals=either_end
        or _may_be_its_leaf(survey, cause)
        or (cause.kind == "uplink" and bool(cause.suspects[0].rivals)),
        in_rounds=sample_of(in_rounds, marks) if in_rounds else None,
        round_flows=sum(not one.step.is_recheck for one in cause.readings),
        rechecks=[one_flow(one, marks) for one in rechecks[-_MOST_RECHECKS_SHOWN:]],
        check=check,
        gpu_paths={end: path for end, path in paths.items() if path},
        best_mtu=max((port.mtu for port in capacities.ports.values() if port), default=0),
        counters=counters_of(survey, cause.shorts, ends),
        replays=replays_of(survey, [*cause.shorts, *telling], cause.by_latency),
    )


def _uplink_faults(survey: Survey, uplinks: Sequence[WeakUplink]) -> Iterator[Fault]:
    directions = defaultdict(list)
    for uplink in uplinks:
        directions[uplink.place.rack, uplink.place.rail].append(uplink)
    for (rack, _), same in directions.items():
        first, hosts = same[0], [host for host, its in survey.hosts.racks.items() if its == rack]
        evidence = SlowUnderLoad(first.share, first.like_share, direction_of(one.place.sends for one in same))
        yield Fault(_uplinks(survey, [first.place], hosts), "slow", evidence)


def _stall_faults(survey: Survey, ports: Sequence[StallingPort]) -> Iterator[Fault]:
    by_cable = defaultdict(list)
    for port in ports:
        by_cable[survey.locator.cable_of(port.place.ports[0]).id].append(port)
    for same in by_cable.values():
        direction = direction_of(port.place.sends for port in same)
        ends = {port.place.ports[0]: direction for port in same}
        readings = [one for port in same for one in port.readings]
        if len({frozenset(one.hosts) for one in readings}) > 1:
            place = survey.locator.part("port", ends)
        else:  # With only one partner, the fault may be at the other end.
            place = survey.locator.path({readings[0].from_: "both", readings[0].to: "both"})
        stalls, seconds = sum(port.stalls for port in same), sum(port.seconds for port in same)
        counters, replays = counters_of(survey, readings, ends), replays_of(survey, readings)
        yield Fault(place, "stalling", Stalls(stalls, seconds, direction, counters, replays))
