"""Grades a scan's readings by the latency of their READs.

Fibre takes 5 ns a metre each way, so a long route is late through nobody's fault. A late port is late with every
partner. So latency is compared along like routes, and one prompt reading with a near partner clears a port.
"""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from .grading import FEWEST_CONTROLS, Mark, Marks
from .scan_readings import Reading
from .survey import Survey

_NEAR_US = 4  # About what a READ takes across one switch.
_MOST_FIBRE_US = 10_000  # There and back over 1,000 km.
_LATE_FACTOR = 2.1
_LATE_FACTOR_WITHOUT_RATES = 8

_Timed = tuple[Reading, float]


def latency_marks(survey: Survey, include: Callable[[Reading], bool]) -> Marks:
    """Empty if no port is late."""
    routes: dict[int, list[_Timed]] = defaultdict(list)
    for reading in survey.readings:
        if reading.latency_us and include(reading):
            routes[_distance(survey, reading)].append((reading, reading.latency_us))
    by_hardware = survey.capacities.has_rates and not survey.shares_cpus
    factor = _LATE_FACTOR if by_hardware else _LATE_FACTOR_WITHOUT_RATES
    speeds, usual_us = {}, math.inf
    for distance in sorted(routes, reverse=True):
        # A shorter route is never the slower one. That matters where its few readings are all a suspect's own.
        in_rounds = [us for one, us in routes[distance] if not one.step.is_recheck]
        if not (in_rounds or distance) and by_hardware:
            in_rounds = [_usual_in_rechecks(routes[distance])]
        usual_us = min(usual_us, statistics.median_low(in_rounds or [math.inf]))
        if usual_us == math.inf:
            continue
        # Long fibre would hide a late port, so its time is taken off. A recheck within the leaf then decides.
        fibre_us = max(0, usual_us - _NEAR_US) if distance and survey.bundles and by_hardware else 0
        timed = [(one, max(us - fibre_us, min(us, _NEAR_US))) for one, us in routes[distance]]
        found = _speeds(timed, usual_us - fibre_us, factor, by_hardware)
        # Its own fibre may be shorter than the usual, so such a reading can raise a suspicion but clears nothing.
        speeds[distance] = {one: speed for one, speed in found if not fibre_us or speed * factor < 1}
    if all(speed * factor >= 1 for same in speeds.values() for speed in same.values()):
        return {}
    nearest = speeds.get(0, {}) if by_hardware else {}
    cleared = {end for one, speed in nearest.items() if speed * factor >= 1 for end in (one.from_, one.to)}
    # A port with no neighbour on its leaf cannot be told from the fibre that leads to the leaf.
    cleared.update(survey.alone_on_their_leaves if by_hardware else ())
    marks: Marks = {}
    for reading, speed in (item for same in speeds.values() for item in same.items()):
        is_late = speed * factor < 1
        may_be_fibre = {reading.from_, reading.to} <= cleared and (reading.latency_us or 0) < _MOST_FIBRE_US
        if not (is_late and may_be_fibre):
            marks[reading] = Mark("short" if is_late else "good", math.inf, reading.gbps / speed)
    return marks


def _usual_in_rechecks(timed: Sequence[_Timed]) -> float:
    """For leaves within which no round ran. If one port is in every recheck, they say nothing of what is usual."""
    if set.intersection(*({one.from_, one.to} for one, _ in timed)):
        return _NEAR_US
    return max(_NEAR_US, min(latency_us for _, latency_us in timed))


def _distance(survey: Survey, reading: Reading) -> int:
    """0 within a leaf or a rack, or where neither is known."""
    if reading.from_ in survey.bundles and reading.to in survey.bundles:
        return len(survey.sides_between(reading.from_, reading.to))
    sender, receiver = (survey.hosts.racks[host] for host in reading.hosts)
    return int(sender != receiver)


def _speeds(
    timed: Sequence[_Timed], usual_us: float, factor: float, by_hardware: bool
) -> Iterator[tuple[Reading, float]]:
    """The usual latency as a share of each one's, so that lower is worse here too."""
    in_rounds = [(reading, latency_us) for reading, latency_us in timed if not reading.step.is_recheck]
    recheck_us = usual_us
    if not by_hardware:  # A busy kernel delays every pair, so rechecks are compared with their controls.
        prompt = {(one.from_, one.to) for one, us in in_rounds if us <= usual_us * factor}
        controls = [us for one, us in timed if one.step.is_recheck and (one.from_, one.to) in prompt]
        if len(controls) >= FEWEST_CONTROLS:
            recheck_us = max(usual_us, statistics.median(controls))
    for reading, latency_us in timed:
        yield reading, min(1, (recheck_us if reading.step.is_recheck else usual_us) / latency_us)
