"""Resources that no reading has loaded as far as the fleet could load them. A fault there would not have shown."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator

from ..model.fleet import Endpoint
from .crossings import Crossing
from .diagnosis import Diagnosis
from .scan_readings import Step
from .survey import Survey

_FULL = 0.95
_FEW_PORTS = 2


def full_loads_gbps(survey: Survey) -> dict[Endpoint, float]:
    """What a flow must be expected to get, to count as loading each port fully."""
    capacities, rates = survey.capacities, defaultdict(list)
    for end in capacities.ports if capacities.has_rates else ():
        rates[end.rail].append(capacities.alone_gbps(end))
    # A port can be driven no faster than the second fastest of its rail.
    reachable = {rail: heapq.nlargest(2, gbps)[-1] for rail, gbps in rates.items()}
    return {
        end: _FULL * min(capacities.alone_gbps(end), capacities.alone_gbps(end, False), reachable[end.rail])
        for end in capacities.ports
        if end.rail in reachable
    }


def underloaded_ports(survey: Survey) -> Iterator[Crossing]:
    """Ports whose every flow was held back by a slower partner or a shared link, though a better one exists."""
    for end, wanted_gbps in full_loads_gbps(survey).items():
        for port in (survey.port(end, True), survey.port(end, False)):
            readings = survey.through.get(port)
            if readings and not any(reading.expected_gbps >= wanted_gbps for reading in readings):
                yield port


def masked_ports(survey: Survey, diagnosis: Diagnosis) -> Iterator[Crossing]:
    """Ports whose flows crossed something else that is blamed, and of which no other flow has shown the full rate."""
    blamed, suspected = diagnosis.narrowly_blamed, diagnosis.places
    for port, readings in survey.through.items() if blamed else ():
        if port.kind == "port" and port not in suspected and not blamed.isdisjoint(readings):
            full_gbps = _FULL * max(one.expected_gbps for one in readings)
            if all(
                diagnosis.marks[one].grade == "short" or one.expected_gbps < full_gbps for one in readings
            ):
                yield port


def ports_behind_small_uplinks(survey: Survey, diagnosis: Diagnosis) -> Iterator[Crossing]:
    """So few may each be slow by themselves, which only a flow within their rack would show."""
    for suspect in diagnosis.suspects:
        if suspect.place.kind == "uplink":
            sends = suspect.place.sends
            ends = dict.fromkeys(one.from_ if sends else one.to for one in suspect.readings)
            if len(ends) <= _FEW_PORTS:
                yield from (survey.port(end, sends) for end in ends)


def most_load_gbps(survey: Survey, place: Crossing) -> float:
    """The most that any step should have put through a resource."""
    loads: dict[Step, float] = defaultdict(float)
    for reading in survey.through.get(place, ()):
        loads[reading.step] += reading.expected_gbps
    return max(loads.values(), default=0)


def was_loaded(survey: Survey, link: Crossing) -> bool:
    """Whether a switch link was full in some step, or carried a flow that nothing else held back."""
    readings = survey.through.get(link, ())
    unhindered = any(reading.expected_gbps >= _FULL * reading.alone_gbps for reading in readings)
    return unhindered or (bool(readings) and was_filled(survey, link))


def was_filled(survey: Survey, place: Crossing) -> bool:
    return most_load_gbps(survey, place) >= _FULL * place.capacity_gbps
