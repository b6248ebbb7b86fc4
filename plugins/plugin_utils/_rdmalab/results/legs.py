"""Joins the legs of a burn-in (planning/legs.py) into one trial, whose timeline leaves out the pauses between them.

A flow is the same in every leg that has its entry and its two ports. It is judged on the time in which it ran, and
its rate is then taken over the whole window, like that of a flow that died, so that a host's flows add up.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ..model.fleet import Endpoint
from ..model.measurement import FlowCount, Measurement, OpCount, QueuePairCount
from ..model.outages import HostAbsence
from ..model.plan import Flow
from ..model.record import Failure, Outcome
from ..model.series import Series, as_series, padded
from ..model.sightings import Break, Sightings
from ..text import rough_time
from .merging import flow_counts, merge_flows, without_faults
from .readings import FlowReading

_Key = tuple[str, Endpoint, Endpoint]
_Amount = TypeVar("_Amount", OpCount, QueuePairCount)
# A flow that stops this shortly before its host's last heartbeat was stopped by the loss of that host.
_DYING_S = 5
# An outage that begins this soon in a leg was there already.
_ALREADY_OUT_S = 1


@dataclass(frozen=True)
class _Leg:
    outcome: Outcome
    flows: Sequence[Flow]  # Those that ran, with their ids in the leg.
    begins_s: float  # When its window begins on the joined timeline.
    first_second: int
    seconds: int | None  # None for the last leg, which is not cut.

    @property
    def head_s(self) -> float:
        """The time from its start to its window."""
        return self.outcome.trial.traffic[0].delay_s + self.outcome.trial.traffic[0].warmup_s

    @property
    def length_s(self) -> float:
        return (self.outcome.trial.traffic[0].duration_s or 0) if self.seconds is None else self.seconds

    @property
    def hosts(self) -> set[str]:
        return {end.host for flow in self.flows for end in (flow.from_, flow.to)}

    def joined_s(self, at_s: float) -> float:
        earliest_s = 0 if self.first_second else -self.begins_s
        latest_s = math.inf if self.seconds is None else self.seconds
        return self.begins_s + min(max(at_s - self.head_s, earliest_s), latest_s)


class JoinedLegs:
    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self._legs = list(_legs(outcomes))
        self._flows = _flows(outcomes)
        self.absences = _absences(self._legs)
        self.failures = self._failures(outcomes)
        self.part_timers = {failure.host for failure in self.failures if failure.host}
        self._breaks = self._join_breaks()
        # These flows broke only because a host was lost.
        self._excused = {
            flow.id
            for flow in self._flows.values()
            if self._part_timers_of(flow) and not self._breaks[flow.id]
        }
        self._counts: dict[int, list[tuple[_Leg, FlowCount]]] = defaultdict(list)
        for leg in self._legs:
            for number, count in flow_counts(leg.outcome).items():
                self._counts[self._id(leg, number)].append((leg, _cut(count, leg.seconds)))
        self.outcome = self._join(outcomes)

    def unix_time(self, at_s: float) -> float | None:
        """Of a moment on the joined timeline."""
        started = [leg for leg in self._legs if leg.outcome.started_at is not None]
        leg = next((leg for leg in reversed(started) if leg.first_second and leg.begins_s < at_s), None)
        if leg is None:
            return None if self.outcome.started_at is None else self.outcome.started_at + at_s
        return (leg.outcome.started_at or 0) + leg.head_s + at_s - leg.begins_s

    def spread_over_the_window(self, readings: Sequence[FlowReading]) -> None:
        """Change the readings of `outcome` in place, once they have been judged."""
        window_s = max((one.count.measured_s for one in readings if one.count), default=0)
        for one in readings:
            absent = self._part_timers_of(one.flow)
            if absent and not (one.breaks or one.errors or one.flow.untested):
                one.status, one.problem, one.stalled_s = "error", f"{min(absent)} did not stay throughout", 0
            if one.count and one.count.measured_s < window_s and not self.outcome.failure:
                seconds = Series()
                for leg, count in self._counts[one.flow.id]:
                    seconds = padded(seconds, leg.first_second) + count.seconds
                one.count = replace(
                    one.count, measured_s=window_s, seconds=padded(seconds, math.ceil(window_s))
                )

    def _id(self, leg: _Leg, number: int) -> int:
        assert leg.outcome.plan
        return self._flows[_key(leg.outcome.plan.flows[number])].id

    def _part_timers_of(self, flow: Flow) -> set[str]:
        return self.part_timers & {flow.from_.host, flow.to.host}

    def _failures(self, outcomes: Sequence[Outcome]) -> list[Failure]:
        """Why each host missed a part. What stopped a whole run is over once the run has been resumed."""
        failures = [one.failure for one in outcomes[:-1] if one.failure and one.failure.host]
        named = {failure.host for failure in failures}
        absent_s: Counter[str] = Counter()
        for one in (one for one in self.absences if one.host not in named):
            absent_s[one.host] += round(one.length_s)
        return failures + [
            Failure("traffic", f"it was absent for {rough_time(seconds)} of the traffic", host)
            for host, seconds in absent_s.items()
        ]

    def _join_breaks(self) -> dict[int, list[Break]]:
        breaks: dict[int, list[Break]] = defaultdict(list)
        for leg in self._legs:
            told: dict[int, list[Break]] = defaultdict(list)
            for measured in leg.outcome.measurements.values():
                for one in measured.sightings.breaks if measured.sightings else ():
                    told[one.flow].append(one)
            for flow in leg.flows:
                own = [one for one in told[flow.id] if not self._is_of_a_loss(one, flow, leg)]
                _extend(breaks[self._id(leg, flow.id)], own, leg, self._id(leg, flow.id))
        return breaks

    def _is_of_a_loss(self, one: Break, flow: Flow, leg: _Leg) -> bool:
        if leg.seconds is None or one.length_s is not None:
            return False
        is_late = one.start_s >= leg.head_s + leg.seconds - _DYING_S
        return is_late and bool(self._part_timers_of(flow))

    def _join(self, outcomes: Sequence[Outcome]) -> Outcome:
        first = next((one for one in outcomes if one.plan), outcomes[0])
        parts: dict[str, list[Measurement]] = defaultdict(list)
        for leg in self._legs:
            for host, measured in leg.outcome.measurements.items():
                parts[host].append(self._on_the_timeline(measured, leg))
        posted: dict[str, list[Flow]] = defaultdict(list)
        for flow in self._flows.values():
            posted[flow.poster.host].append(flow)
        return Outcome(
            replace(
                first.trial, hosts=tuple(dict.fromkeys(host for one in outcomes for host in one.trial.hosts))
            ),
            first.plan and replace(first.plan, flows=tuple(self._flows.values())),
            {host: self._measurement(its, posted[host]) for host, its in parts.items()},
            outcomes[-1].failure,
            next((one.started_at for one in outcomes if one.started_at is not None), None),
            max((one.start_spread_s for one in outcomes if one.start_spread_s is not None), default=None),
        )

    def _on_the_timeline(self, measured: Measurement, leg: _Leg) -> Measurement:
        """Without its flows and their breaks, which are joined apart."""
        events = (
            replace(
                one, flow=None if one.flow is None else self._id(leg, one.flow), at_s=leg.joined_s(one.at_s)
            )
            for one in measured.events
        )
        seen = measured.sightings and Sightings(
            errors=tuple(
                replace(one, flow=self._id(leg, one.flow), at_s=leg.joined_s(one.at_s))
                for one in measured.sightings.errors
            ),
            rises=tuple(replace(one, at_s=leg.joined_s(one.at_s)) for one in measured.sightings.rises),
            samples=tuple(replace(one, end_s=leg.joined_s(one.end_s)) for one in measured.sightings.samples),
        )
        kept = (one for one in events if one.error == "corrupt_data" or one.flow not in self._excused)
        return replace(measured, flows=(), events=tuple(kept), sightings=seen)

    def _measurement(self, parts: Sequence[Measurement], posted: Sequence[Flow]) -> Measurement:
        breaks = Sightings(breaks=tuple(one for flow in posted for one in self._breaks[flow.id]))
        return replace(
            next((part for part in reversed(parts) if part.workers), parts[-1]),
            flows=tuple(self._count(flow.id) for flow in posted if self._counts[flow.id]),
            events=tuple(one for part in parts for one in part.events),
            counters=tuple(one for part in parts for one in part.counters),
            notes=tuple(dict.fromkeys(one for part in parts for one in part.notes)),
            port_events=tuple(one for part in parts for one in part.port_events),
            sightings=Sightings.joined([breaks, *(part.sightings for part in parts if part.sightings)]),
        )

    def _count(self, flow: int) -> FlowCount:
        """Over the time in which it ran."""
        counts = [count for _, count in self._counts[flow]]
        total = merge_flows(replace(count, flow=flow, seconds=()) for count in counts)[flow]
        seconds = functools.reduce(Series.__add__, (count.seconds for count in counts), Series())
        total = replace(total, measured_s=sum(count.measured_s for count in counts), seconds=seconds)
        return without_faults(total) if flow in self._excused else total


def _legs(outcomes: Sequence[Outcome]) -> Iterator[_Leg]:
    first = outcomes[0].trial.traffic[0]
    left_s = [one.trial.traffic[0].duration_s or 0 for one in outcomes]
    for place, outcome in enumerate(outcomes):
        planned = outcome.plan.flows if outcome.plan and outcome.started_at is not None else ()
        first_second = round(left_s[0] - left_s[place])
        yield _Leg(
            outcome,
            [flow for flow in planned if not flow.untested],
            first.delay_s + first.warmup_s + first_second,
            first_second,
            round(left_s[place] - left_s[place + 1]) if place + 1 < len(outcomes) else None,
        )


def _key(flow: Flow) -> _Key:
    return flow.entry, flow.from_, flow.to


def _flows(outcomes: Sequence[Outcome]) -> dict[_Key, Flow]:
    """A flow is untested only if it was in every leg. Those of legs that never started count only if none did."""
    started = [one for one in outcomes if one.started_at is not None]
    flows: dict[_Key, Flow] = {}
    for flow in (flow for one in started or outcomes[-1:] if one.plan for flow in one.plan.flows):
        known = flows.get(_key(flow))
        if known is None or (known.untested and not flow.untested):
            flows[_key(flow)] = replace(flow, id=known.id if known else len(flows))
    return flows


def _absences(legs: Sequence[_Leg]) -> list[HostAbsence]:
    """Of the hosts that took part at all."""
    teams = [(leg, leg.hosts) for leg in legs if leg.flows]
    absences: list[HostAbsence] = []
    for host in sorted(set().union(*(team for _, team in teams))):
        for is_there, same in itertools.groupby(teams, lambda pair: host in pair[1]):  # noqa: B023
            missed = [leg for leg, _ in same]
            if not is_there and (length_s := sum(leg.length_s for leg in missed)):
                rejoined = missed[-1] is not teams[-1][0]
                absences.append(HostAbsence(host, missed[0].begins_s, None, length_s, rejoined))
    return absences


def _extend(joined: list[Break], own: Sequence[Break], leg: _Leg, flow: int) -> None:
    """Add one leg's breaks of a flow. One that was still open either goes on, or ended as this leg began."""
    moved = [replace(one, flow=flow, start_s=leg.joined_s(one.start_s)) for one in own]
    if joined and joined[-1].length_s is None:
        ended_s: float | None = leg.begins_s
        if own and own[0].start_s <= _ALREADY_OUT_S:
            again = moved.pop(0)
            ended_s = None if again.length_s is None else again.start_s + again.length_s
        joined[-1] = replace(joined[-1], length_s=None if ended_s is None else ended_s - joined[-1].start_s)
    joined += moved


def _cut(count: FlowCount, seconds: int | None) -> FlowCount:
    """Keep that many seconds, and their share of the totals."""
    if seconds is None:
        return count
    kept = as_series(count.seconds)[:seconds]
    ops, size = sum(kept.ops), sum(kept.sizes)

    def share(part: _Amount) -> _Amount:
        return replace(
            part,
            ops=part.ops * ops // max(1, count.ops),
            bytes=part.bytes * size // max(1, count.bytes),
        )

    return replace(
        count,
        measured_s=seconds,
        seconds=padded(kept, seconds),
        by_op=tuple(map(share, count.by_op)),
        queue_pairs=tuple(map(share, count.queue_pairs)),
    )
