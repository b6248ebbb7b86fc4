"""What verdicts need to know of trials besides their numbers, gathered so that the trials can be let go."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from ..model.fleet import Endpoint
from ..model.packed import Packed
from ..model.record import Outcome
from .counters import PortReading, port_readings
from .readings import FlowReading

_FAULTS = ("cable", "loss", "receiver")


class PortLog:
    """The ports' events, and the readings of their counters that point to a fault."""

    def __init__(self, outcomes: Iterable[Outcome] = ()) -> None:
        self.readings: Packed[PortReading] = Packed()
        self.events: dict[tuple[Endpoint, str], None] = {}
        for outcome in outcomes:
            self.add(outcome)

    def add(self, outcome: Outcome, troubled: Collection[Endpoint] = ()) -> None:
        self.readings.extend(port_readings(outcome, _FAULTS, troubled))
        for host, measured in outcome.measurements.items():
            for event in measured.port_events:
                self.events[Endpoint(host, event.rail), event.name] = None


class Observations:
    def __init__(self) -> None:
        self.ports = PortLog()
        self.packets: Counter[Endpoint] = (
            Counter()
        )  # Has every end of a planned flow, even one that moved none.
        self.watched_s: dict[Endpoint, float] = defaultdict(float)  # For how long its counters were watched.
        self.passed_hosts: set[str] = set()  # Those with a flow that passed.
        self.path_doubts: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)  # The hosts of each.
        self.part_timers: set[str] = (
            set()
        )  # The hosts that a burn-in went on without, for a time or for good.
        # These two hold no measurements.
        self.troubled: list[FlowReading] = []  # The flows that did not pass.
        self.failed: list[Outcome] = []

    def add(self, outcome: Outcome, readings: Sequence[FlowReading]) -> None:
        for one in readings:
            flow, count = one.flow, one.count
            moved = max(count.ops, count.bytes // flow.path.mtu) if count and flow.path else 0
            self.packets[flow.from_] += moved
            self.packets[flow.to] += moved
            hosts = flow.from_.host, flow.to.host
            if one.status == "passed":
                self.passed_hosts.update(hosts)
            if flow.path and flow.path.warnings:
                self.path_doubts[flow.path.warnings].update(dict.fromkeys(hosts))
        counts = (one.count for one in readings if one.count)
        trial_s = max((outcome.trial.traffic_s, *(count.began_s + count.measured_s for count in counts)))
        for end in {end for one in readings for end in (one.flow.from_, one.flow.to)}:
            self.watched_s[end] += trial_s
        troubled = [one for one in readings if one.status != "passed"]
        self.ports.add(outcome, {end for one in troubled for end in (one.flow.from_, one.flow.to)})
        if not (troubled or outcome.failure):
            return
        bare = Outcome(outcome.trial, outcome.plan if outcome.failure else None, failure=outcome.failure)
        if outcome.failure:
            self.failed.append(bare)
        self.troubled += (
            dataclasses.replace(one, outcome=bare, count=None, latency=None, post_latency=None)
            for one in troubled
        )
