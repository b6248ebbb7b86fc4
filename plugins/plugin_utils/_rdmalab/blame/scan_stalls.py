"""Finds a port that collapses now and then, which readings of one second would mostly miss.

A short scan first watches every port for longer than ten seconds. A port that collapsed, there or in the rounds, is
then watched again and again, with partners on its own leaf. It is blamed if its seconds keep collapsing, far more
often than those of the other ports.
"""

from __future__ import annotations

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from .crossings import Crossing
from .grading import Marks
from .scan_readings import Reading
from .survey import Survey
from .weighing import FALSE_ALARM

_SECONDS_FOR_EACH_STALL = 25  # A port is watched for as long as it stalls at least this often.
_NEARLY_ALWAYS = 0.6
_COLLAPSE = 0.75  # A reading under this much of its pass mark may have held a stall.
_STALL_S, _STALL_WITHOUT_RATES_S = 0.5, 0.8  # The least traffic that a stall loses.
_WATCH_CHANCE = 0.02
# Even a healthy port is taken to lose this share of its seconds, or more where hosts take each other's processors.
_RAREST_STALL, _RAREST_STALL_ON_SHARED_CPUS = 0.004, 0.01


@dataclass(frozen=True)
class StallingPort:
    place: Crossing
    stalls: int
    seconds: int
    readings: Sequence[Reading]  # Those that stalled.


def stalling_ports(survey: Survey, blamed: Collection[Reading]) -> list[StallingPort]:
    return _proven(survey, _stall_counts(survey, blamed))


def unsettled_stallers(survey: Survey, blamed: Collection[Reading]) -> list[Crossing]:
    """The ports that stall often enough to go on watching, and that are not proven yet."""
    counts = _stall_counts(survey, blamed)
    for proven in _proven(survey, counts):
        counts = {one: count for one, count in counts.items() if one not in survey.through[proven.place]}
    return [
        port
        for port, stalls in _stalls_by_port(survey, counts).items()
        if stalls * _SECONDS_FOR_EACH_STALL >= _seconds(one for one in survey.through[port] if one in counts)
    ]


def has_collapsed(survey: Survey, reading: Reading, marks: Marks) -> bool:
    return reading.gbps < _COLLAPSE * marks[reading].least_gbps or bool(_count_stalls(survey, reading))


def _stall_counts(survey: Survey, blamed: Collection[Reading]) -> dict[Reading, int]:
    return {
        one: _count_stalls(survey, one)
        for one in survey.readings
        if one.measured_s >= 2 and one not in blamed
    }


def _count_stalls(survey: Survey, reading: Reading) -> int:
    """How many times it lost much of a second's traffic. A stall may fall across two of the counted seconds."""
    sizes = reading.whole_seconds_bytes
    usual = statistics.median_high(sizes) if len(sizes) > 1 else 0
    if not usual:
        return 0
    least_lost_s = _STALL_S if survey.capacities.has_rates else _STALL_WITHOUT_RATES_S
    lost_s = [max(0, 1 - size / usual) for size in sizes]
    stalled = (first + second >= least_lost_s for first, second in zip(lost_s, lost_s[1:]))
    return sum(low for low, _ in itertools.groupby(stalled))


def _stalls_by_port(survey: Survey, counts: dict[Reading, int]) -> Counter[Crossing]:
    stalls: Counter[Crossing] = Counter()
    for reading, count in counts.items():
        if count:
            stalls.update(dict.fromkeys(_ports(survey, reading), count))
    return stalls


def _proven(survey: Survey, counts: dict[Reading, int]) -> list[StallingPort]:
    """The port with the most stalls first. Its partners are then judged without the readings that they shared."""
    # Later watches were chosen for having stalled, so the usual rate comes from each port's first.
    firsts = {survey.port(one.from_, True): one for one in reversed(counts)}.values()
    rarest = _RAREST_STALL_ON_SHARED_CPUS if survey.shares_cpus else _RAREST_STALL
    found: list[StallingPort] = []
    shared: set[Reading] = set()
    for port, stalls in _stalls_by_port(survey, counts).most_common():
        if stalls < 2:
            break
        own = [one for one in survey.through[port] if one in counts and one not in shared]
        stalled = [one for one in own if counts[one]]
        others = [one for one in firsts if port.ports[0] not in (one.from_, one.to)]
        usual = max(rarest, sum(map(counts.__getitem__, others)) / (_seconds(others) + 100))
        total, seconds = sum(map(counts.__getitem__, own)), _seconds(own)
        chance = chance_of_at_least(total, seconds, usual) * len(survey.capacities.ports)
        partners = len({one.hosts for one in stalled}) >= min(2, len({one.hosts for one in own}))
        if chance < FALSE_ALARM and partners and _stalls_nearby(survey, port, own, counts):
            found.append(StallingPort(port, total, seconds, stalled))
            shared.update(own)
    return found


def _stalls_nearby(
    survey: Survey, port: Crossing, own: Sequence[Reading], counts: dict[Reading, int]
) -> bool:
    """Other traffic that moves between uplinks stalls a flow too, so a port must also stall where it crosses none."""
    neighbours = set(survey.neighbours(port.ports[0])) if survey.capacities.has_rates else set()
    near = [counts[one] > 0 for one in own if (one.to if port.sends else one.from_) in neighbours]
    return not neighbours or sum(near) >= max(2, _NEARLY_ALWAYS * len(near))


def collapsing_too_often(survey: Survey, marks: Marks, blamed: Collection[Reading]) -> list[Crossing]:
    """Ports with more collapsed readings than chance would give them."""
    sound = [reading for reading in survey.readings if reading not in blamed]
    collapses = Counter(
        port for one in sound if has_collapsed(survey, one, marks) for port in _ports(survey, one)
    )
    total = sum(collapses.values()) // 2

    def chance(port: Crossing) -> float:
        readings = sum(one not in blamed for one in survey.through[port])
        return chance_of_at_least(
            collapses[port], readings, (total - collapses[port] + 0.1) / (len(sound) - readings + 50)
        )

    return [port for port in collapses if chance(port) < _WATCH_CHANCE]


def _ports(survey: Survey, reading: Reading) -> tuple[Crossing, Crossing]:
    return survey.port(reading.from_, True), survey.port(reading.to, False)


def _seconds(readings: Iterable[Reading]) -> int:
    return sum(int(reading.measured_s) for reading in readings)


def chance_of_at_least(hits: int, tries: int, chance: float) -> float:
    """An upper bound on the chance of so many hits, which is close where that chance is small."""
    if not hits or hits > tries:
        return 1
    ways = math.lgamma(tries + 1) - math.lgamma(hits + 1) - math.lgamma(tries - hits + 1)
    return math.exp(min(0, ways + hits * math.log(chance)))
