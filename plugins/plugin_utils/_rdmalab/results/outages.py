"""From the breaks of single flows to outages, and to each port's timeline."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..model.fleet import Endpoint
from ..model.outages import FlowOutage, Outage, PortIncident, PortTimeline
from ..model.plan import Flow, traffic_s
from ..model.record import Outcome
from ..model.series import SIZES, column
from ..model.sightings import PortSample
from .readings import FlowReading

# Flows that stop within this time of each other are taken to have stopped together.
TOGETHER_S = 3


@dataclass
class _Group:
    number: int
    start_s: float
    flows: set[int] = field(default_factory=set)


class OutageNumbers:
    """One pulled cable breaks several flows, and is one outage: flows that stop together, and share a port."""

    def __init__(self) -> None:
        self.count = 0
        self._latest: dict[Endpoint, _Group] = {}

    def number_of(self, flow: Flow, start_s: float) -> int:
        near = (self._latest.get(end) for end in (flow.from_, flow.to))
        group = next(
            (
                one
                for one in near
                if one and abs(start_s - one.start_s) <= TOGETHER_S and flow.id not in one.flows
            ),
            None,
        )
        if group is None:
            group, self.count = _Group(self.count, start_s), self.count + 1
        group.flows.add(flow.id)
        self._latest[flow.from_] = self._latest[flow.to] = group
        return group.number


def outages_of(outcome: Outcome, readings: Sequence[FlowReading]) -> list[Outage]:
    broken = [(one, reading) for reading in readings for one in reading.breaks]
    numbers, groups = OutageNumbers(), defaultdict(list)
    for one, reading in sorted(broken, key=lambda pair: pair[0].start_s):
        flow, entry = reading.flow, reading.entry
        measured_s = reading.count.measured_s if reading.count else 0
        end_s = entry.delay_s + entry.warmup_s + measured_s if outcome.failure else traffic_s([entry])
        length_s = max(0, end_s - one.start_s) if one.length_s is None else one.length_s
        groups[numbers.number_of(flow, one.start_s)].append(
            FlowOutage(
                flow.from_, flow.to, flow.entry, round(one.start_s, 3), round(length_s, 3),
                recovered=one.length_s is not None, cause=one.cause,
            )
        )  # fmt: skip
    return [
        Outage(
            start_s=flows[0].start_s,
            time=None if outcome.started_at is None else outcome.started_at + flows[0].start_s,
            length_s=round(max(one.start_s + one.length_s for one in flows) - flows[0].start_s, 3),
            recovered=all(one.recovered for one in flows),
            flows=tuple(flows),
        )
        for flows in groups.values()
    ]


def timelines_of(outcome: Outcome, readings: Sequence[FlowReading]) -> Iterator[PortTimeline]:
    leaving: Mapping[Endpoint, list[FlowReading]] = defaultdict(list)
    arriving: Mapping[Endpoint, list[FlowReading]] = defaultdict(list)
    for one in readings:
        leaving[one.flow.from_].append(one)
        arriving[one.flow.to].append(one)
    for host, measured in outcome.measurements.items():
        if measured.sightings is None:
            continue
        rises = measured.sightings.rises
        by_rail: dict[int, list[PortSample]] = {one.rail: [] for one in rises}
        for sample in measured.sightings.samples:
            by_rail.setdefault(sample.rail, []).append(sample)
        for rail, samples in sorted(by_rail.items()):
            port, ends_s = Endpoint(host, rail), tuple(one.end_s for one in samples)
            names = sorted({name for one in samples for name in one.counters})
            yield PortTimeline(
                host,
                rail,
                ends_s,
                from_gbps=_rates_gbps(leaving[port], ends_s),
                to_gbps=_rates_gbps(arriving[port], ends_s),
                p50_us=tuple(one.p50_us for one in samples),
                p99_us=tuple(one.p99_us for one in samples),
                counters={name: tuple(one.counters.get(name, 0) for one in samples) for name in names},
                incidents=tuple(
                    PortIncident(one.at_s, one.name, one.count) for one in rises if one.rail == rail
                ),
            )


def _rates_gbps(readings: Sequence[FlowReading], ends_s: Sequence[float]) -> tuple[float | None, ...]:
    """Each flow's mean over its measured seconds in each interval. None where no flow has one."""
    rates: list[float | None] = [None] * len(ends_s)
    for reading in readings:
        if reading.count is None:
            continue
        sizes = column(reading.count.seconds, SIZES)[: math.floor(reading.count.measured_s + 0.001)]
        offset_s = reading.entry.delay_s + reading.entry.warmup_s
        edges = [0, *(max(0, math.floor(end_s - offset_s)) for end_s in ends_s)]
        for place, (first, end) in enumerate(zip(edges, edges[1:])):
            if seconds := sizes[first:end]:
                rates[place] = (rates[place] or 0) + sum(seconds) * 8 / len(seconds) / 1e9
    return tuple(None if rate is None else round(rate, 6) for rate in rates)
