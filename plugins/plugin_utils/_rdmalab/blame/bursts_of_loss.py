"""Finds a cable that loses packets for part of the time.

A slow place is cleared by one good reading. A lossy one is not: packets that were lost stay lost, and a damaged
cable has good spells. So this looks only at the flows that lost packets, and asks what they share, by greedy set
cover. A place is blamed when it has had far more lossy flows than chance would give it, and nothing else lies on
them all.

A fabric without flow control also drops packets wherever flows collide. That makes lossy flows common everywhere,
which the comparison with chance allows for.
"""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ..model.faults import Fault, Place
from ..model.results import CounterChange
from .crossings import NARROWEST_FIRST, Crossing
from .grading import unusual_gaps_per_packet
from .scan_readings import Reading
from .scan_stalls import chance_of_at_least
from .shortfalls import Replay, counters_of, replays_of
from .survey import Survey
from .weighing import FALSE_ALARM, REPEATS

# Low enough to see one bad uplink among 32, when packets are spread over them all.
_LEAST_GAPS_PER_PACKET = 1e-5
_RAREST_LOSS = 0.002  # Even on a healthy fabric, this share of flows is taken to lose packets.
_COMMON_LOSS = 0.05  # With more lossy flows than this, a single one is no sign of a fault.
_LONG_S = 10
_COLLIDED = 0.1  # Queue pairs that differ by more than this met other traffic.


@dataclass(frozen=True)
class LossyFlows:
    """Lossy flows, and the places that lie on them all."""

    places: Sequence[Crossing]  # The likeliest first.
    readings: Sequence[Reading]
    is_unlikely: bool  # Chance would not have put so many on the first place.


@dataclass(frozen=True)
class BurstsOfLoss:
    lossy: int
    flows: int
    gaps_per_packet: float
    counters: Sequence[CounterChange]
    replays: Sequence[Replay]


def bursts(survey: Survey, blamed: Collection[Reading]) -> list[LossyFlows]:
    """`blamed` has the readings through places that are bad all the time."""
    # Where the kernel sets the pace, it also drops packets whenever it is busy.
    readings = [one for one in survey.readings if one not in blamed] if survey.capacities.has_rates else []
    least = max(_LEAST_GAPS_PER_PACKET, unusual_gaps_per_packet(readings))
    left = dict.fromkeys(one for one in readings if one.gaps_per_packet > least)
    in_rounds = [one for one in readings if not one.step.is_recheck]
    lossy_rounds = [one for one in left if not one.step.is_recheck]
    found = []
    counts = Counter(place for one in left for place in _places(one))
    while left:
        place = max(counts, key=lambda one: (counts[one], -NARROWEST_FIRST.index(one.kind)))
        own = [one for one in survey.through[place] if one in left]
        others = sum(place not in one.places for one in lossy_rounds) / (len(in_rounds) + 1)
        chance = chance_of_at_least(len(own), len(survey.through[place]), max(_RAREST_LOSS, others))
        is_unlikely = len({one.step for one in own}) >= REPEATS and chance * len(survey.through) < FALSE_ALARM
        if not is_unlikely and others > _COMMON_LOSS:
            break
        shared = [other for other in _places(own[0]) if all(other in one.places for one in own)]
        found.append(LossyFlows(_narrowest(_not_cleared(survey, shared, least)), own, is_unlikely))
        for one in own:
            del left[one]
            counts.subtract(_places(one))
    return found


def is_settled(burst: LossyFlows) -> bool:
    return burst.is_unlikely and len(burst.places) == 1


def burst_faults(survey: Survey, found: Sequence[LossyFlows]) -> Iterator[Fault]:
    for burst in found:
        readings = burst.readings
        if not burst.is_unlikely and all(map(_has_collided, readings)):
            continue  # It was watched, and lost packets only where it met other traffic.
        evidence = BurstsOfLoss(
            len(readings),
            len(survey.through[burst.places[0]]),
            statistics.median(one.gaps_per_packet for one in readings),
            counters_of(survey, readings, burst.places[0].ports),
            replays_of(survey, readings),
        )
        yield Fault(
            _place(survey, burst),
            "lossy",
            evidence,
            certainty="confirmed" if burst.is_unlikely else "suspected",
        )


def _places(reading: Reading) -> list[Crossing]:
    return [place for place in reading.places if place.kind in ("port", "shared", "link") or place.bundle]


def _not_cleared(survey: Survey, places: Sequence[Crossing], least_gaps: float) -> list[Crossing]:
    """A place is dropped once it has had several more long flows without loss than one of its rivals."""
    clean = {
        place: sum(
            one.measured_s >= _LONG_S and one.gaps_per_packet <= least_gaps for one in survey.through[place]
        )
        for place in places
    }
    return [place for place in places if clean[place] < min(clean.values()) + REPEATS]


def _narrowest(places: Sequence[Crossing]) -> list[Crossing]:
    """A port's cable lies below its shared parts and its leaf's uplinks, and a leaf below its pod."""

    def is_above_another(place: Crossing) -> bool:
        ends = place.bundle.ends if place.bundle else set(place.ports)
        lower = (
            other for other in places if other is not place and other.sends == place.sends and not other.link
        )
        return any((other.bundle.ends if other.bundle else set(other.ports)) < ends for other in lower)

    return [place for place in places if not is_above_another(place)]


def _has_collided(reading: Reading) -> bool:
    return reading.unevenness > _COLLIDED or reading.expected_gbps < (1 - _COLLIDED) * reading.alone_gbps


def _place(survey: Survey, burst: LossyFlows) -> Place:
    places, first = burst.places, burst.readings[0]
    if all(place.link for place in places):
        return survey.locator.cable([place.link for place in places if place.link])
    if all(place.bundle for place in places):
        return survey.uplinks_place([place.bundle for place in places if place.bundle])
    if len(places) == 1:
        return survey.locator.cable_of(places[0].ports[0], "send" if places[0].sends else "receive")
    return survey.locator.path({first.from_: "send", first.to: "receive"})
