"""What each flow of a scan's trials measured, reduced to what blame needs."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..model import histogram
from ..model.counter_names import GAPS_AT_RECEIVER, GAPS_AT_SENDER
from ..model.fleet import Endpoint
from ..model.measurement import FlowCount
from ..model.plan import LATENCY_SUFFIX, Flow
from ..model.record import Outcome
from ..model.topology import Link
from ..results.merging import flow_counts
from .places import Place

_FEWEST_SECONDS_FOR_A_MEDIAN = 5
_FEWEST_GAPS = 5  # Fewer sequence errors than this say nothing about a rate of loss.


@dataclass(eq=False)
class Step:
    """The trials that ran at the same time."""

    is_recheck: bool
    readings: list[Reading] = field(default_factory=list)
    one_pair: bool = False  # No other pair of hosts was sending.
    quiet: bool = False  # Its flows could not slow each other.


@dataclass(eq=False)
class Reading:
    """One flow of one trial. `from_` and `to` follow the payload."""

    from_: Endpoint
    to: Endpoint
    gbps: float  # 0 if operations failed. A long reading has that of its usual second, and stalls.py sees the rest.
    step: Step
    flow: Flow
    count: FlowCount
    outcome: Outcome
    rails: frozenset[int]  # All that its trial was to run on.
    cpu_limited: bool
    gaps_per_packet: float  # Sequence errors, by the counters at its ends.
    latency_us: float | None  # The median of the READs before it.
    # The survey fills in the rest.
    route: tuple[Link, ...] | None = None
    places: tuple[Place, ...] = ()
    alone_gbps: float = math.inf  # What its resources can carry.
    expected_gbps: float = math.inf  # Its fair share of them, beside the other flows of its step.

    @property
    def hosts(self) -> tuple[str, str]:
        return self.from_.host, self.to.host

    @property
    def whole_seconds_bytes(self) -> list[int]:
        return _whole_seconds_bytes(self.count)


def group_steps(outcomes: Iterable[Outcome]) -> Iterator[list[Outcome]]:
    """The trials that ran at the same time. Journals of format 1 do not number them, but no host is in two."""
    together: list[Outcome] = []
    busy: set[str] = set()
    for outcome in outcomes:
        trial = outcome.trial
        unnumbered_recheck = trial.step is None and trial.purpose == "recheck"
        if together and (trial.step != together[0].trial.step or unnumbered_recheck or busy & {*trial.hosts}):
            yield together
            together, busy = [], set()
        together.append(outcome)
        busy.update(trial.hosts)
    if together:
        yield together


def read_pair(outcome: Outcome, step: Step, pulls: bool) -> Iterator[Reading]:
    """With `pulls`, the operations are READs, so the payload goes to the host that posts them."""
    # A trial that broke off says nothing about the fabric, since its errors come from the break.
    if outcome.plan is None or outcome.failure:
        return
    counts, name = flow_counts(outcome), outcome.trial.traffic[-1].name
    timed = {
        (flow.from_.rail, flow.to.rail): counts.get(flow.id)
        for flow in outcome.plan.flows
        if flow.entry == name + LATENCY_SUFFIX
    }
    limited = {
        (host, worker.rail)
        for host, measured in outcome.measurements.items()
        for worker in measured.workers
        if worker.cpu_limited and worker.entry == name
    }
    flows = [flow for flow in outcome.plan.flows if flow.entry == name]
    rails = frozenset(flow.from_.rail for flow in flows)
    counted = any(measured.counters for measured in outcome.measurements.values())
    for flow in flows:
        count = counts.get(flow.id)
        if flow.untested or count is None:
            continue
        failed = any(count.errors.values())
        if not (count.measured_s or failed):
            continue
        from_, to = (flow.to, flow.from_) if pulls else (flow.from_, flow.to)
        yield Reading(
            from_,
            to,
            0 if failed else _usual_gbps(count),
            step,
            flow,
            count,
            outcome,
            rails,
            cpu_limited=(flow.from_.host, flow.from_.rail) in limited
            or (flow.to.host, flow.to.rail) in limited,
            gaps_per_packet=_gaps_per_packet(outcome, flow, count, from_, to) if counted else 0,
            latency_us=_median_us(timed.get((flow.from_.rail, flow.to.rail))),
        )


def _whole_seconds_bytes(count: FlowCount) -> list[int]:
    return [size for _, size in count.seconds[: int(count.measured_s + 0.001)]]


def _usual_gbps(count: FlowCount) -> float:
    if count.measured_s < _FEWEST_SECONDS_FOR_A_MEDIAN:
        return count.gbps or 0
    return max(count.gbps or 0, statistics.median_low(_whole_seconds_bytes(count) or [0]) * 8 / 1e9)


def _median_us(count: FlowCount | None) -> float | None:
    latency = histogram.merge([op.latency for op in count.by_op]) if count else None
    return max(1, latency.percentile_ns(50)) / 1000 if latency else None


def _gaps_per_packet(outcome: Outcome, flow: Flow, count: FlowCount, from_: Endpoint, to: Endpoint) -> float:
    gaps = max(_rise(outcome, to, GAPS_AT_RECEIVER), _rise(outcome, from_, GAPS_AT_SENDER))
    if gaps < _FEWEST_GAPS or flow.path is None:
        return 0
    return gaps / max(1, count.ops, count.bytes / flow.path.mtu)


def _rise(outcome: Outcome, end: Endpoint, names: Iterable[str]) -> int:
    measured = outcome.measurements.get(end.host)
    for port in measured.counters if measured else ():
        if port.rail == end.rail:
            return sum(max(0, port.after.get(name, 0) - port.before.get(name, 0)) for name in names)
    return 0
