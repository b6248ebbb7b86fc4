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
    speeds = {distance: dict(_speeds(timed, factor, by_hardware)) for distance, timed in routes.items()}
    if all(speed * factor >= 1 for same in speeds.values() for speed in same.values()):
        return {}
    nearest = speeds.get(0, {}) if by_hardware else {}
    cleared = {end for one, speed in nearest.items() if speed * factor >= 1 for end in (one.from_, one.to)}
    # A port that has its leaf to itself cannot be told from the fibre that leads to the leaf.
    cleared.update(end for end, above in survey.bundles.items() if by_hardware and len(above[0].ends) == 1)
    marks: Marks = {}
    for reading, speed in (item for same in speeds.values() for item in same.items()):
        is_late = speed * factor < 1
        if not (is_late and reading.from_ in cleared and reading.to in cleared):
            marks[reading] = Mark("short" if is_late else "good", math.inf, reading.gbps / speed)
    return marks


def _distance(survey: Survey, reading: Reading) -> int:
    """0 within a leaf or a rack, or where neither is known."""
    if reading.from_ in survey.bundles and reading.to in survey.bundles:
        return len(survey.sides_between(reading.from_, reading.to))
    sender, receiver = (survey.hosts.racks[host] for host in reading.hosts)
    return int(sender != receiver)


def _speeds(timed: Sequence[_Timed], factor: float, by_hardware: bool) -> Iterator[tuple[Reading, float]]:
    """The usual latency as a share of each one's, so that lower is worse here too."""
    in_rounds = [(reading, latency_us) for reading, latency_us in timed if not reading.step.is_recheck]
    usual_us = recheck_us = statistics.median_low(us for _, us in in_rounds or timed)
    if not by_hardware:  # A busy kernel delays every pair, so rechecks are compared with their controls.
        prompt = {(one.from_, one.to) for one, us in in_rounds if us <= usual_us * factor}
        controls = [us for one, us in timed if one.step.is_recheck and (one.from_, one.to) in prompt]
        if len(controls) >= FEWEST_CONTROLS:
            recheck_us = max(usual_us, statistics.median(controls))
    for reading, latency_us in timed:
        yield reading, min(1, (recheck_us if reading.step.is_recheck else usual_us) / latency_us)
