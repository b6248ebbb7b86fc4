"""Finds ports that are slow only while they send and receive at once.

A card, its PCIe link or its firmware can do well in each direction and badly in both. Each pair of a duplex step runs
both ways, so a short reading counts against both its ports, and one good step at its full rate clears a port. A
port is blamed when it has fallen short in several steps that no other pair could disturb.
"""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ..model.faults import Fault, Place
from ..model.fleet import Endpoint
from ..model.port_names import Direction, hosts_of
from .crossings import Crossing
from .gaps import full_loads_gbps
from .grading import Grading, healthy_level
from .scan_readings import Reading, Step
from .survey import Survey
from .weighing import REPEATS

# Acknowledgements and PCIe's requests share each direction with the other's payload, so healthy ports lose some
# rate. They keep this much of the floor, and this much of what their like get.
_OF_THE_FLOOR = 0.8
_OF_THEIR_LIKE = 0.88
_BETWEEN_LEAVES = ("link", "uplink", "spine")
_BOTH: Direction = "both"


@dataclass(frozen=True)
class SlowBothWays:
    gbps: float
    expected_gbps: float
    steps: int


class DuplexJudge:
    def __init__(self, survey: Survey, grading: Grading, spoilt: Collection[Crossing]) -> None:
        """`spoilt` has the crossings that are slow or lossy in one direction already."""
        self._survey = survey
        shares = defaultdict(list)
        for one in survey.both_ways:
            if one.gbps:
                shares[one.alone_gbps].append(min(1, one.gbps / one.alone_gbps))
        levels = {gbps: healthy_level(same, grading.least_loss) for gbps, same in shares.items()}

        def is_short(one: Reading) -> bool:
            level = None if survey.entry.floor else levels.get(one.alone_gbps)
            least = max(_OF_THE_FLOOR * grading.floor_share, _OF_THEIR_LIKE * level.value if level else 0)
            return one.gbps < least * one.alone_gbps and not one.cpu_limited

        steps: dict[Endpoint, dict[Step, list[Reading]]] = defaultdict(lambda: defaultdict(list))

        def is_excused(one: Reading) -> bool:
            return is_short(one) and any(
                place in spoilt for place in one.places if place.kind in _BETWEEN_LEAVES
            )

        # A pair counts only with both its directions.
        excused = {
            (one.step, end) for one in survey.both_ways if is_excused(one) for end in (one.from_, one.to)
        }
        for one in survey.both_ways:
            if (one.step, one.to) not in excused:
                steps[one.from_][one.step].append(one)
                steps[one.to][one.step].append(one)
        # A good step with a slower partner says nothing of a port's full rate.
        full_gbps = full_loads_gbps(survey)
        for end, own in list(steps.items()):
            for step, same in list(own.items()):
                if same[0].alone_gbps < full_gbps.get(end, 0) and not any(map(is_short, same)):
                    del own[step]
            if not own:
                del steps[end]
        self.cleared = {
            end for end, own in steps.items() if not all(any(map(is_short, same)) for same in own.values())
        }
        # For each other port, the slower direction in each of its steps.
        self.short = {
            end: [min(same, key=lambda one: one.gbps) for same in own.values()]
            for end, own in steps.items()
            if end not in self.cleared
        }

    def is_undisturbed(self, reading: Reading) -> bool:
        return reading.step.quiet or self._survey.share_a_leaf(reading.from_, reading.to)

    def is_proven(self, end: Endpoint) -> bool:
        return sum(map(self.is_undisturbed, self.short[end])) >= REPEATS

    def is_widespread(self, rail: int) -> bool:
        """Whether no port of the rail has done well. Then a few of them stand for all."""
        return not any(end.rail == rail for end in self.cleared)

    def faults(self) -> Iterator[Fault]:
        for place, ends in self._places():
            readings = [one for end in ends for one in self.short[end]]
            evidence = SlowBothWays(
                statistics.median(one.gbps for one in readings),
                statistics.median(one.alone_gbps for one in readings),
                len({one.step for one in readings}),
            )
            yield Fault(
                place,
                "slow",
                evidence,
                certainty="confirmed" if any(map(self.is_proven, ends)) else "suspected",
            )

    def _places(self) -> Iterator[tuple[Place, Collection[Endpoint]]]:
        locator, rails = self._survey.locator, self._survey.capacities.rails
        wide = [rail for rail in dict.fromkeys(end.rail for end in self.short) if self.is_widespread(rail)]
        for group in [wide] if len(wide) == len(rails) else [[rail] for rail in wide]:
            ends = {end: _BOTH for end in self.short if end.rail in group}
            if len(hosts_of(ends)) == 2:
                yield locator.path(ends), ends
            else:
                yield (
                    locator.everywhere(ends) if len(group) == len(rails) else locator.rail(group[0], ends),
                    ends,
                )
        by_host: dict[str, list[Endpoint]] = defaultdict(list)
        for end in self.short:
            if end.rail not in wide:
                by_host[end.host].append(end)
        for host, own in by_host.items():
            yield from self._on_host(host, own)

    def _on_host(self, host: str, ends: Sequence[Endpoint]) -> Iterator[tuple[Place, Collection[Endpoint]]]:
        locator = self._survey.locator
        if len(ends) == len(self._survey.capacities.rails) > 1:
            yield locator.host(host, dict.fromkeys(ends, _BOTH)), ends
        else:
            yield from ((locator.port(end, _BOTH), [end]) for end in ends)
