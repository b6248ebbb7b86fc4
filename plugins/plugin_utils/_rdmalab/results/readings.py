"""Joins each planned flow to what was counted for it, and says whether that can be believed."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..model import histogram
from ..model.benchmark import Entry
from ..model.findings import Status
from ..model.fleet import Endpoint, Host
from ..model.histogram import Histogram
from ..model.measurement import FlowCount
from ..model.plan import LATENCY_SUFFIX, Flow
from ..model.port_names import port_of
from ..model.record import Outcome
from ..model.results import LatencyKind
from ..model.sightings import Break
from ..text import counted
from .merging import flow_counts
from .stalls import SURELY_SOME, stalled_seconds, whole_seconds

_WORST_FIRST: tuple[Status, ...] = ("error", "failed", "not_run", "passed")
_IDLE = "no operation completed in the measured window"


@dataclass
class FlowReading:
    flow: Flow
    entry: Entry
    outcome: Outcome
    status: Status
    problem: str | None
    count: FlowCount | None  # None unless some of its window was measured.
    errors: Mapping[str, int]
    kind: LatencyKind
    latency: Histogram | None
    post_latency: Histogram | None
    from_link_gbps: float | None
    to_link_gbps: float | None
    cpu_limited: bool
    stalled_s: int  # The seconds in which it moved nothing, although it had work.
    breaks: Sequence[Break] = ()
    waited_s: float = 0  # In a scan, the length of a latency window in which no READ completed.


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=rank, default="passed")


def rank(status: Status) -> int:
    """Sorts the worst first."""
    return _WORST_FIRST.index(status)


def read_trial(outcome: Outcome, fleet: Mapping[str, Host]) -> list[FlowReading]:
    if outcome.plan is None:
        return []
    counts = flow_counts(outcome)
    entries = {entry.name: entry for entry in outcome.plan.traffic}
    entry_ops: dict[str, list[int]] = defaultdict(list)
    for number, its_count in counts.items():
        entry_ops[outcome.plan.flows[number].entry].append(its_count.ops)
    mean_ops = {name: sum(ops) / len(ops) for name, ops in entry_ops.items()}
    limited = {
        (host, worker.rail, worker.entry)
        for host, measured in outcome.measurements.items()
        for worker in measured.workers
        if worker.cpu_limited
    }
    links = fleet if outcome.trial.transport == "verbs" else {}
    breaks = _breaks(outcome)
    readings = []
    for flow in outcome.plan.flows:
        entry = entries[flow.entry]
        reported = None if flow.untested else counts.get(flow.id)
        status, problem = _judge(flow, entry, reported, outcome, mean_ops.get(flow.entry, 0))
        if flow.id in breaks and not (reported and reported.errors.get("corrupt_data")):
            back = "" if breaks[flow.id][-1].length_s is not None else ", and did not come back"
            status, problem = "failed", f"it had {counted(len(breaks[flow.id]), 'outage')}{back}"
        count = reported if reported and reported.measured_s else None
        # A scan's pauses are for blame to explain.
        is_judged = status == "passed" and outcome.trial.purpose in ("traffic", "search")
        stalled_s = stalled_seconds(flow, entry, count) if count and is_judged else 0
        if count and stalled_s:
            status, problem = (
                "failed",
                f"it moved nothing for {stalled_s} of {whole_seconds(count.measured_s)} seconds",
            )
        by_op = count.by_op if count else ()
        readings.append(
            FlowReading(
                flow,
                entry,
                outcome,
                status,
                problem,
                count,
                errors=reported.errors if reported else {},
                kind=_latency_kind(entry),
                latency=histogram.merge([op.latency for op in by_op]),
                post_latency=histogram.merge([op.post_latency for op in by_op]),
                from_link_gbps=_link_gbps(links, flow.from_),
                to_link_gbps=_link_gbps(links, flow.to),
                cpu_limited=any((end.host, end.rail, flow.entry) in limited for end in (flow.from_, flow.to)),
                stalled_s=stalled_s,
                breaks=breaks.get(flow.id, ()),
            )
        )
    return readings


def read_scan(name: str, outcome: Outcome, fleet: Mapping[str, Host]) -> list[FlowReading]:
    """A reading for each bandwidth flow, with the latency of its twin."""
    readings = read_trial(outcome, fleet)
    twins = {_ends(one): one for one in readings if one.entry.name == name + LATENCY_SUFFIX}
    return [_join(one, twins.get(_ends(one))) for one in readings if one.entry.name == name]


def add_errors(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: dict[str, int] = {}
    for errors in counts:
        for error, count in errors.items():
            if count:
                total[error] = total.get(error, 0) + count
    return total


def _breaks(outcome: Outcome) -> dict[int, list[Break]]:
    by_flow = defaultdict(list)
    for measured in outcome.measurements.values():
        for one in measured.sightings.breaks if measured.sightings else ():
            by_flow[one.flow].append(one)
    return by_flow


def _ends(reading: FlowReading) -> tuple[str, int, str, int]:
    flow = reading.flow
    return flow.from_.host, flow.from_.rail, flow.to.host, flow.to.rail


def _join(bandwidth: FlowReading, twin: FlowReading | None) -> FlowReading:
    if twin is None:
        return dataclasses.replace(bandwidth, latency=None, post_latency=None)
    if twin.count and twin.problem == _IDLE:
        # One pause of a host can outlast the short window. That is a late READ, which blame will recheck.
        bandwidth.waited_s = twin.count.measured_s
    else:
        bandwidth.status = worst((bandwidth.status, twin.status))
        bandwidth.problem = bandwidth.problem or twin.problem
    bandwidth.errors = add_errors((bandwidth.errors, twin.errors))
    bandwidth.kind, bandwidth.latency, bandwidth.post_latency = twin.kind, twin.latency, twin.post_latency
    return bandwidth


def _link_gbps(fleet: Mapping[str, Host], endpoint: Endpoint) -> float | None:
    port = port_of(fleet, endpoint)
    return port.link_gbps if port else None


def _latency_kind(entry: Entry) -> LatencyKind:
    if entry.rate is not None:
        return "scheduled"
    return "half_round_trip" if entry.traits.is_round_trip else "completion"


def _judge(
    flow: Flow, entry: Entry, count: FlowCount | None, outcome: Outcome, mean_ops: float
) -> tuple[Status, str | None]:
    if flow.untested:
        return "error", flow.untested
    if count and any(count.errors.values()):
        return "error", "operations failed"
    if outcome.failure:
        return "not_run" if outcome.failure.cancelled else "error", str(outcome.failure)
    if count and count.sent and not count.arrived:
        return "error", "nothing that was sent arrived"
    if mean_ops and _may_rest(flow, entry, mean_ops):
        return "passed", None
    if count is None or not count.measured_s:
        return "error", "no measurement came back"
    if not count.ops:
        return "error", _IDLE
    return "passed", None


def _may_rest(flow: Flow, entry: Entry, mean_ops: float) -> bool:
    """Whether chance, or too little work, could leave this flow of a healthy entry with nothing to do."""
    if entry.count is not None or entry.burst:
        return True  # Either waits for a stalled flow, until it answers or times out.
    if flow.offered_ops_per_s is not None:
        return flow.offered_ops_per_s * (entry.duration_s or 0) < SURELY_SOME * flow.queue_pairs
    return entry.traits.picks_at_random and mean_ops < SURELY_SOME
