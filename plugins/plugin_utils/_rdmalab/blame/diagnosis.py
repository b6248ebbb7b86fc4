"""Finds the few places that explain a scan's short readings.

A flow crosses a chain of resources: PCIe links, a cable, perhaps switch links, and the same at the far end. A
healthy flow gets its max-min fair share of them (capacity.py, survey.py), and one that gets less than its mark is
short (grading.py). Collisions and noise only ever take away, so the two kinds of reading are not equal. One good
reading nearly clears every place that it crosses. A short one only raises a suspicion against each (weighing.py).

Of the places that are not cleared, this module takes the one with the most short readings, sets those aside as
explained, and goes on with the rest. Short readings that no place explains are laid to their own path.

A place that explains the same readings is kept as a rival. If some of them ran alone, it need only explain those.
The reason is that a bad link's flows also cross the healthy link next to it, and collisions may give that one the
most short readings. A rival with fewer good readings and more weight becomes the suspect.

A suspect is then rechecked (rechecks.py), with new partners and new flow labels, until it is cleared or has
fallen short three times with nothing else to slow it. A hash collision does not survive that, and a fault does.
The diagnosis is made afresh from all the readings after each wave of rechecks, so it needs no memory, and a
stored run gives the same one.

A wide fault, such as a slow rail, may have a worse one inside it. So once it is confirmed, its own level becomes
the standard for its flows, and only those that are clearly under that stay short.
"""

from __future__ import annotations

import functools
import heapq
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..model.fleet import Endpoint
from .crossings import NARROWEST_FIRST, Crossing
from .grading import Grading, Marks, grade_of, healthy_level
from .latency import latency_marks
from .scan_readings import Reading
from .survey import Survey
from .weighing import Scales, Suspect

_SPREADS = 4  # How far under its usual level a wide fault still explains a reading.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Diagnosis:
    suspects: list[Suspect]
    passing: list[Reading]  # Short readings that nothing is suspected of, since they did not repeat.
    marks: Marks  # By bandwidth.
    latency_marks: Marks

    @functools.cached_property
    def blamed(self) -> set[Reading]:
        """The readings through suspects that have fallen short alone."""
        return {one for suspect in self.suspects if suspect.short_alone for one in suspect.readings}

    @functools.cached_property
    def narrowly_blamed(self) -> set[Reading]:
        narrow = (suspect for suspect in self.suspects if not suspect.place.is_wide)
        return {one for suspect in narrow if suspect.short_alone for one in suspect.readings}

    @functools.cached_property
    def surely_blamed(self) -> set[Reading]:
        """The readings through places that are proven bad, and that either had no good spell or have no rival."""

        def is_sure(one: Suspect) -> bool:
            always = all(self.marks[reading].grade == "short" for reading in one.readings)
            return always or (one.partners > 1 and not one.rivals)

        proven = (
            one for one in self.suspects if one.is_proven and one.place.kind != "path" and not one.by_latency
        )
        return {reading for one in proven if is_sure(one) for reading in one.readings}

    @property
    def unfit_ports(self) -> set[Endpoint]:
        """Those that are slow in one direction already, by their own fault or by a wide one."""
        by_rate = [one for one in self.suspects if not one.by_latency]
        wide = (one for one in by_rate if one.place.kind in ("rail", "fleet") and one.is_proven)
        return {
            *(end for one in by_rate for end in one.place.ports),
            *(end for one in wide for reading in one.readings for end in (reading.from_, reading.to)),
        }

    @property
    def places(self) -> set[Crossing]:
        return {one.place for suspect in self.suspects for one in (suspect, *suspect.rivals)}


def diagnose(survey: Survey, grading: Grading) -> Diagnosis:
    grading.update()
    scales = Scales(survey, dict(grading.marks))
    suspects = _explain(survey, scales, survey.through, grading.least_loss)
    suspects += _explain(survey, scales, _port_groups(survey, scales), grading.least_loss)
    suspects += _paths(survey, scales)
    passing = list(filter(scales.is_short, survey.readings))

    # A READ crosses both directions, so its latency would blur which of them is slow. It is used for the rest.
    suspected = {end for suspect in suspects if not suspect.place.is_wide for end in suspect.place.ports}
    late = latency_marks(
        survey,
        lambda one: one not in scales.explained and not (suspected and suspected & {one.from_, one.to}),
    )
    if late:
        ports = {place: readings for place, readings in survey.through.items() if place.kind == "port"}
        for suspect in _explain(survey, Scales(survey, late), ports, grading.least_loss):
            suspect.by_latency = True
            # One partner proves nothing, but on hardware it is worth a recheck with another.
            if suspect.partners > 1 or survey.capacities.has_rates:
                suspects.append(suspect)
    return Diagnosis(suspects, passing, grading.marks, late)


def _explain(
    survey: Survey, scales: Scales, through: Mapping[Crossing, Sequence[Reading]], least_loss: float
) -> list[Suspect]:
    """Take the best of these places, again and again."""
    counts = {place: sum(map(scales.is_short, through[place])) for place in _touched(survey, scales, through)}
    # A count in the queue is an upper bound, so a place that still leads after it is weighed is the best.
    queue = [
        (-count, NARROWEST_FIRST.index(place.kind), place.rail is None, order, place)
        for order, (place, count) in enumerate(counts.items())
    ]
    heapq.heapify(queue)
    taken: dict[Crossing, Suspect] = {}
    while queue:
        _, width, all_rails, order, place = heapq.heappop(queue)
        suspect = None if place in taken else scales.weigh(place, through[place])
        if suspect is None or not _is_spread(suspect):
            continue
        regraded = _regraded(suspect, scales, least_loss)
        entry = (suspect.goods - _claim(survey, scales, suspect, regraded), width, all_rails, order, place)
        if queue and queue[0] < entry:
            heapq.heappush(queue, entry)
            continue
        rivals = list(_rivals(suspect, scales, through))
        likelier = [
            one
            for one in rivals
            if one.goods < suspect.goods and one.weight > suspect.weight and one.place not in taken
        ]
        if likelier:
            heapq.heappush(queue, entry)  # It may have a fault of its own besides.
            suspect = max(likelier, key=lambda one: one.weight)
            rivals, regraded = list(_rivals(suspect, scales, through)), _regraded(suspect, scales, least_loss)
        suspect.rivals = rivals
        _account_for(suspect, scales, regraded)
        taken[suspect.place] = suspect
    return list(taken.values())


def _touched(survey: Survey, scales: Scales, through: Collection[Crossing]) -> Collection[Crossing]:
    if through is not survey.through:
        return through
    return dict.fromkeys(place for one in filter(scales.is_short, survey.readings) for place in one.places)


def _is_spread(suspect: Suspect) -> bool:
    """Whether a group's short readings lie all over it, so that no narrower place explains them as well."""
    place, shorts = suspect.place, suspect.shorts
    if not place.is_wide:
        return place.kind != "shared" or set(place.ports) <= {
            one.from_ if place.sends else one.to for one in shorts
        }
    senders, receivers = ({reading.hosts[side] for reading in shorts} for side in (0, 1))
    if place.kind == "fleet":
        return len(senders) > 1 and len(receivers) > 1
    if place.rail is None and {one.from_.rail for one in shorts} != {
        one.from_.rail for one in suspect.readings
    }:
        return False
    if place.kind == "host":
        return len(senders | receivers) > 2 and len(place.ports) > 1
    return not set.intersection(*(set(reading.hosts) for reading in shorts))


def _rivals(
    suspect: Suspect, scales: Scales, through: Mapping[Crossing, Sequence[Reading]]
) -> Iterator[Suspect]:
    place = suspect.place
    if place.is_wide and place.kind != "uplink":
        return
    first, *others = suspect.proof
    common = set(first.places).intersection(*(reading.places for reading in others))
    for other in first.places:
        alike = (
            (other.kind, other.rail, not other.bundle) == (place.kind, place.rail, not place.bundle)
            if place.is_wide
            else not other.is_wide
        )
        if other is not place and alike and other in common and other in through:
            rival = scales.weigh(other, through[other])
            if rival and rival.goods <= suspect.goods and _is_spread(rival):
                yield rival


def _regraded(suspect: Suspect, scales: Scales, least_loss: float) -> Marks | None:
    """A confirmed wide fault's short readings, marked by its own level. None if it explains them all."""
    if not (suspect.place.is_wide and suspect.is_confirmed):
        return None
    marks = scales.marks
    shorts = list(filter(scales.is_short, suspect.readings))
    # Each path counts once, with its best reading, or the rechecks of a worse fault would drag the level down.
    best: dict[object, float] = {}
    # A flow that had only a share of a link was expected to be slow, so it does not show the fault's level.
    for one in [one for one in shorts if one.expected_gbps == one.alone_gbps] or shorts:
        best[one.from_, one.to] = max(
            best.get((one.from_, one.to), 0), one.gbps / (marks[one].expected_gbps or 1)
        )
    level = healthy_level(list(filter(None, best.values())), least_loss)
    if level is None or not statistics.median(best.values()):
        return None
    loses_packets = statistics.median_low(marks[one].lossy for one in shorts)
    regraded = {}
    for reading in shorts:
        mark = marks[reading]
        usual_gbps = mark.expected_gbps * level.value
        least_gbps = usual_gbps * min(1 - least_loss, math.exp(-_SPREADS * level.noise))
        if loses_packets or not mark.lossy:
            regraded[reading] = mark._replace(
                grade=grade_of(reading.gbps, least_gbps, usual_gbps), least_gbps=least_gbps
            )
    return regraded


def _claim(survey: Survey, scales: Scales, suspect: Suspect, regraded: Marks | None) -> int:
    """How many short readings speak for this suspect, when places are compared.

    Two slow ports of a small rack look like a slow uplink. So an uplink cannot claim a port that is slower than the
    uplink's own level, or that is slow within the rack too. If that leaves one port, the uplink claims only that
    port's readings, so that the port is preferred unless it has been cleared.
    """
    if suspect.place.kind != "uplink":
        return len(suspect.shorts)
    crossing, sends = set(suspect.readings), suspect.place.sends
    by_port = Counter(
        survey.port(one.from_ if sends else one.to, sends)
        for one in suspect.shorts
        if regraded is None or (one in regraded and regraded[one].grade != "short")
    )
    left = [
        count
        for port, count in by_port.items()
        if not any(
            one.step.quiet and one not in crossing and scales.is_short(one) for one in survey.through[port]
        )
    ]
    return len(suspect.shorts) if left[1:] else sum(left)


def _account_for(suspect: Suspect, scales: Scales, regraded: Marks | None) -> None:
    if regraded is None:
        scales.explained.update(list(filter(scales.is_short, suspect.readings)))
    else:
        scales.marks.update(regraded)
        suspect.shorts = [one for one in suspect.shorts if not scales.is_short(one)] or suspect.shorts


def _port_groups(survey: Survey, scales: Scales) -> dict[Crossing, list[Reading]]:
    """For each host, the ports that are cleared one by one but were always short side by side."""
    always_short: dict[tuple[str, bool], list[Crossing]] = defaultdict(list)
    shorts = Counter(
        place
        for one in filter(scales.is_short, survey.readings)
        if not one.step.is_recheck
        for place in one.places
        if place.kind == "port"
    )
    for port, count in shorts.items():
        if count >= max(2, _NEARLY_ALL * sum(not one.step.is_recheck for one in survey.through[port])):
            always_short[port.ports[0].host, port.sends].append(port)
    groups = {}
    for (host, sends), ports in always_short.items():
        rails = tuple(sorted(port.ports[0].rail for port in ports))
        if len(rails) > len({survey.turn_of(rail) for rail in rails}):
            groups[survey.group("ports", sends, host, rails)] = [
                one for port in ports for one in survey.through[port]
            ]
    return groups


def _paths(survey: Survey, scales: Scales) -> list[Suspect]:
    suspects = []
    for (sender, receiver), readings in survey.paths.items():
        if any(map(scales.is_short, readings)):
            suspect = scales.weigh(survey.path(sender, receiver), readings)
            if suspect:
                suspects.append(suspect)
                scales.explained.update(suspect.shorts)
    return suspects
