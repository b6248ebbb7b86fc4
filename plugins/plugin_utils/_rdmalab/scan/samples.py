"""What each flow of a scan measured, reduced to what blame needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..model import histogram
from ..model.benchmark import Entry
from ..model.counter_names import GAPS_AT_RECEIVER, GAPS_AT_SENDER
from ..model.fleet import Endpoint, Host
from ..model.measurement import FlowCount
from ..model.plan import Flow, Plan
from ..model.record import Outcome
from ..results.merging import flow_counts

_FEWEST_GAPS = 5


@dataclass
class Sample:
    """One flow of one trial. `from_` and `to` follow the payload."""

    from_: Endpoint
    to: Endpoint
    value: float | None  # Gb/s, or the median READ latency in µs. None if it failed or stood still.
    flow: Flow
    count: FlowCount
    outcome: Outcome
    is_recheck: bool
    # How many pairs then shared the uplinks of its sender's and its receiver's racks. None within a rack.
    uplink_pairs: tuple[int, int] | None
    crowded: bool
    cpu_limited: bool = False
    gaps_per_packet: float = 0  # By the counters at its ends.
    dipped: bool = False  # One whole second had under half the bytes of the best.

    @property
    def in_one_rack(self) -> bool:
        return self.uplink_pairs is None


class Survey:
    """A scan's samples so far."""

    def __init__(self, entry: Entry, fleet: Mapping[str, Host]) -> None:
        self.entry = entry
        self.fleet = fleet
        self.pulls = all(op.op == "read" for op in entry.ops)  # Then the payload goes to the poster.
        self.racks: dict[str, str | None] = {}  # Of the hosts that have been measured.
        self.bandwidth: list[Sample] = []
        self.latency: list[Sample] = []

    @property
    def message_bytes(self) -> float:
        ops = self.entry.ops
        return sum(op.weight * (op.min_bytes + op.max_bytes) / 2 for op in ops) / sum(op.weight for op in ops)

    @property
    def uses_verbs(self) -> bool:
        return any(sample.outcome.trial.transport == "verbs" for sample in self.bandwidth[:1])

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for step in _steps(outcomes):
            # A trial that broke off says nothing about the fabric: its peer's errors come from the break.
            whole = [(one, one.plan) for one in step if one.plan and one.measurements and not one.failure]
            self.racks.update((host, self.fleet[host].rack) for one, _ in whole for host in one.trial.hosts)
            routes = [self._racks_of(plan.flows[0]) for _, plan in whole]
            leaving = Counter(source for source, sink in routes if source != sink)
            arriving = Counter(sink for source, sink in routes if source != sink)
            for (outcome, plan), (source, sink) in zip(whole, routes):
                self._add_trial(outcome, plan, None if source == sink else (leaving[source], arriving[sink]))

    def _racks_of(self, flow: Flow) -> tuple[str | None, str | None]:
        poster, target = self.racks[flow.from_.host], self.racks[flow.to.host]
        return (target, poster) if self.pulls else (poster, target)

    def _add_trial(self, outcome: Outcome, plan: Plan, uplink_pairs: tuple[int, int] | None) -> None:
        counts = flow_counts(outcome)
        limited = {
            (host, worker.rail)
            for host, measured in outcome.measurements.items()
            for worker in measured.workers
            if worker.cpu_limited and worker.sends and worker.entry == self.entry.name
        }
        counted = any(measured.counters for measured in outcome.measurements.values())
        is_recheck = outcome.trial.purpose == "recheck"
        for flow in plan.flows:
            count = counts.get(flow.id)
            failed = count is not None and any(count.errors.values())
            if flow.untested or count is None or not (count.measured_s or failed):
                continue
            ends = (flow.to, flow.from_) if self.pulls else (flow.from_, flow.to)
            sample = Sample(*ends, None, flow, count, outcome, is_recheck, uplink_pairs, bool(plan.crowded))
            if flow.entry != self.entry.name:
                sample.value = None if failed else _median_us(count)
                self.latency.append(sample)
                continue
            sample.value = None if failed else count.gbps or None
            sample.cpu_limited = (flow.from_.host, flow.from_.rail) in limited
            sample.gaps_per_packet = _gaps_per_packet(sample) if counted else 0
            sample.dipped = count.measured_s >= 2 and _dipped(count)
            self.bandwidth.append(sample)


def _steps(outcomes: Iterable[Outcome]) -> Iterator[list[Outcome]]:
    """The trials that ran at the same time: they follow each other, on different hosts."""
    step: list[Outcome] = []
    busy: set[str] = set()
    for outcome in outcomes:
        if outcome.trial.purpose == "recheck" or not busy.isdisjoint(outcome.trial.hosts):
            yield step
            step, busy = [], set()
        step.append(outcome)
        busy.update(outcome.trial.hosts)
    yield step


def _median_us(count: FlowCount) -> float | None:
    latency = histogram.merge([op.latency for op in count.by_op])
    return max(1, latency.percentile_ns(50)) / 1000 if latency else None


def _dipped(count: FlowCount) -> bool:
    sizes = [size for _, size in count.seconds[: int(count.measured_s)]]
    return bool(sizes) and min(sizes) < max(sizes) / 2


def _gaps_per_packet(sample: Sample) -> float:
    gaps = max(
        _rise(sample.outcome, sample.to, GAPS_AT_RECEIVER),
        _rise(sample.outcome, sample.from_, GAPS_AT_SENDER),
    )
    if gaps < _FEWEST_GAPS or sample.flow.path is None:
        return 0
    return gaps / max(1, sample.count.ops, sample.count.bytes / sample.flow.path.mtu)


def _rise(outcome: Outcome, end: Endpoint, names: Iterable[str]) -> int:
    measured = outcome.measurements.get(end.host)
    for port in measured.counters if measured else ():
        if port.rail == end.rail:
            return sum(max(0, port.after.get(name, 0) - port.before.get(name, 0)) for name in names)
    return 0
