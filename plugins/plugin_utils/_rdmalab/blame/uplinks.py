"""Finds a rack whose uplinks are slow only under load, where no topology gives their capacity.

Every rack of a hashed or oversubscribed fabric is slow under load. So a rack is blamed only if it does worse than
racks of its own size, in repeated steps in which each of them in turn fills its uplinks.
"""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .crossings import Crossing
from .diagnosis import Diagnosis
from .grading import middle_and_spread
from .scan_readings import Reading, Step
from .survey import Survey

_MOST_SUSPECTS = 4
_SUSPECT_SIGMAS = 3.5
# A suspect runs so many times, and so do its like. Collisions are far from normally distributed, so the steps are
# compared by rank: of a hundred comparisons, chance leaves at most five exceptions once in 10,000 times.
LOADED_STEPS, _MOST_EXCEPTIONS = 10, 5
_BUSY = 0.5  # A round fills a rack's uplinks when at least this share of its hosts crosses them.
_FULL = 0.8  # A step that was made to fill them may lack the flows of a few dead ports.


@dataclass(frozen=True)
class WeakUplink:
    place: Crossing
    share: float  # Of the expected rate, under load.
    like_share: float  # The same for racks of its size.
    readings: Sequence[Reading]


def weak_uplinks(survey: Survey, diagnosis: Diagnosis, least_loss: float) -> Iterator[WeakUplink]:
    for place in suspect_uplinks(survey, diagnosis, least_loss):
        own, like = _own_and_like(survey, diagnosis, place)
        if min(len(own), len(like)) >= LOADED_STEPS and _exceptions(own, like) <= _MOST_EXCEPTIONS:
            share, like_share = statistics.fmean(own), statistics.fmean(like)
            if share < (1 - least_loss) * like_share:
                yield WeakUplink(place, share, like_share, survey.through[place])


def is_cleared(survey: Survey, diagnosis: Diagnosis, place: Crossing) -> bool:
    return _exceptions(*_own_and_like(survey, diagnosis, place)) > _MOST_EXCEPTIONS


def _own_and_like(survey: Survey, diagnosis: Diagnosis, place: Crossing) -> tuple[list[float], list[float]]:
    """What the suspect got in each step that filled it alone, and what its like got."""
    others = (survey.group("uplink", place.sends, rack, place.rail) for rack in like_racks(survey, place))
    like = [share for other in others for share in _shares_by_step(survey, diagnosis, other, rechecks=True)]
    return _shares_by_step(survey, diagnosis, place, rechecks=True), like


def _exceptions(own: Sequence[float], like: Sequence[float]) -> float:
    """In how many of a hundred comparisons the suspect did no worse than its like."""
    comparisons = max(LOADED_STEPS, len(own)) * max(LOADED_STEPS, len(like))
    return sum(mine >= theirs for mine in own for theirs in like) * 100 / comparisons


def suspect_uplinks(survey: Survey, diagnosis: Diagnosis, least_loss: float) -> list[Crossing]:
    """From the rounds alone, the worst first. All of a rack's rails come before any one of them."""
    if survey.routing.trusted or survey.sides or survey.shares_cpus or not diagnosis.passing:
        return []
    shares = {
        place: statistics.fmean(by_step)
        for place in list(survey.through)
        if place.kind == "uplink"
        and not place.bundle
        and (by_step := _shares_by_step(survey, diagnosis, place, rechecks=False))
    }
    losses: dict[Crossing, float] = {}
    for place, share in shares.items():
        others = (survey.group("uplink", place.sends, rack, place.rail) for rack in like_racks(survey, place))
        like = [shares[other] for other in others if other in shares]
        if len(like) >= 2:
            # A weak rack slows its partners too, so the better of the others set the standard.
            usual, spread = statistics.median_high(like), middle_and_spread(like)[1] * (len(like) > 4)
            if usual - share > max(least_loss * usual, _SUSPECT_SIGMAS * spread):
                losses[place] = 1 - share / usual
    return sorted(_whole_racks_first(survey, losses), key=lambda place: -losses[place])[:_MOST_SUSPECTS]


def _whole_racks_first(survey: Survey, losses: Mapping[Crossing, float]) -> Iterator[Crossing]:
    rails = Counter((place.rack, place.sends) for place in losses if place.rail is not None)
    for place in losses:
        whole = survey.group("uplink", place.sends, place.rack, None)
        most_rails = whole in losses and 2 * rails[place.rack, place.sends] > len(survey.capacities.rails)
        if (place is whole) == (most_rails or not rails[place.rack, place.sends]):
            yield place


def like_racks(survey: Survey, place: Crossing) -> list[str]:
    sizes = survey.hosts.rack_sizes
    return [rack for rack, size in sizes.items() if rack and rack != place.rack and size == sizes[place.rack]]


def _shares_by_step(survey: Survey, diagnosis: Diagnosis, place: Crossing, rechecks: bool) -> list[float]:
    """The mean share of the expected rate in each round that filled it, or in each step that filled it alone."""
    steps: dict[Step, list[Reading]] = defaultdict(list)
    for reading in survey.through.get(place, ()):
        if reading.step.is_recheck == rechecks:
            steps[reading.step].append(reading)
    shares, racks, side = [], survey.hosts.racks, 0 if place.sends else 1
    size = survey.hosts.rack_sizes[place.rack]
    rails = survey.turn_of(survey.capacities.rails[0] if place.rail is None else place.rail)
    for step, readings in steps.items():
        if rechecks:
            # Other rechecks also cross these uplinks, but at a load that was thinned on purpose.
            alone = all(racks[one.hosts[side]] == place.rack for one in step.readings)
            busy = alone and len(step.readings) >= _FULL * len(rails) * min(size, len(racks) - 2 * size)
        else:
            busy = len({one.hosts for one in readings}) >= max(2, _BUSY * size)
        sound = [one for one in readings if one not in diagnosis.blamed]
        if busy and sound:
            shares.append(
                statistics.fmean(one.gbps / (diagnosis.marks[one].expected_gbps or 1) for one in sound)
            )
    return shares
