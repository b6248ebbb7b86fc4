"""Each host's part in an experiment, over all its entries."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..model import histogram
from ..model.findings import Status
from ..model.histogram import Histogram
from ..model.measurement import FlowCount, GpuRegistration
from ..model.record import Outcome
from ..model.results import EntryResult, HostInterval, HostResult, LatencyKind, Thread
from .metrics import latency_of, series_of, total_rate
from .readings import FlowReading, add_errors, worst

# A flow, the host's rail, and how much of the flow's bytes or operations is the host's.
_Share = tuple[FlowReading, FlowCount, int, int]


@dataclass
class _HostTally:
    readings: list[FlowReading] = field(default_factory=list)
    sent: list[_Share] = field(default_factory=list)
    received: list[_Share] = field(default_factory=list)
    posted: list[_Share] = field(default_factory=list)
    errors: dict[str, list[Mapping[str, int]]] = field(default_factory=lambda: defaultdict(list))
    registrations: set[GpuRegistration] = field(default_factory=set)


def host_results(
    names: Sequence[str],
    readings: Sequence[FlowReading],
    outcomes: Sequence[Outcome],
    entries: Sequence[EntryResult],
    *,
    in_turns: bool,
) -> tuple[HostResult, ...]:
    """A result for each of `names` that was given a flow, in that order."""
    tallies: dict[str, _HostTally] = defaultdict(_HostTally)
    for reading in readings:
        _credit(reading, tallies)
    for outcome in outcomes:
        _credit_errors(outcome, tallies)
        for host, measurement in outcome.measurements.items():
            if measurement.registrations:
                tallies[host].registrations.update(measurement.registrations)
    windows = [_window(one, one.count) for one in readings if one.count]
    span = (min(start for start, _ in windows), max(end for _, end in windows)) if windows else None
    merged = {(entry.name, source.host): source.latency_us for entry in entries for source in entry.hosts}
    results = []
    for name in (name for name in names if name in tallies):
        tally = tallies[name]
        errors = {peer: add_errors(counts) for peer, counts in tally.errors.items()}
        measured = any(one.count for one in tally.readings)
        if in_turns:
            # The entry has merged these already, and a full scan has millions of buckets.
            known = merged.get((entries[0].name, name))
            latencies = [known] if known else []
        else:
            latencies = [one for kind, parts in _by_kind(tally) if (one := latency_of(parts, kind))]
        results.append(
            HostResult(
                name,
                _status(tally.readings, in_turns),
                sent_gbps=_rate(tally.sent, in_turns) * 8 / 1e9 if measured else None,
                received_gbps=_rate(tally.received, in_turns) * 8 / 1e9 if measured else None,
                ops_per_s=_rate(tally.posted, in_turns) if measured else None,
                latency_us=latencies[0] if latencies else None,
                other_latency_us=tuple(latencies[1:]),
                errors=add_errors(errors.values()),
                errors_by_peer=errors,
                cpu_limited=any(one.cpu_limited for one, *_ in tally.posted),
                threads=() if in_turns else _threads(name, outcomes),
                series=_series(tally, *span) if span and measured and not in_turns else (),
                registrations=tuple(sorted(tally.registrations)),
            )
        )
    return tuple(results)


def _credit(reading: FlowReading, tallies: dict[str, _HostTally]) -> None:
    flow, count = reading.flow, reading.count
    near, far = tallies[flow.from_.host], tallies[flow.to.host]
    near.readings.append(reading)
    far.readings.append(reading)
    if count is None:
        return
    tallies[flow.poster.host].posted.append((reading, count, flow.poster.rail, count.ops))
    reads = [] if flow.pulled else [op.op == "read" for op in reading.entry.ops]
    back = sum(part.bytes for part in count.by_op if reads and reads[part.op])
    if any(reads):
        far.sent.append((reading, count, flow.to.rail, back))
        near.received.append((reading, count, flow.from_.rail, back))
    if not reads or not all(reads):
        # A broadcast's root sends a block once, or to a few, and its flows are only the deliveries.
        if not reading.entry.traits.has_root or not any(_same_rail(one, reading) for one, *_ in near.sent):
            near.sent.append((reading, count, flow.from_.rail, count.bytes - back))
        far.received.append((reading, count, flow.to.rail, count.bytes - back))


def _same_rail(a: FlowReading, b: FlowReading) -> bool:
    return (a.flow.entry, a.flow.from_) == (b.flow.entry, b.flow.from_)


def _credit_errors(outcome: Outcome, tallies: dict[str, _HostTally]) -> None:
    """Errors belong to the host that saw them."""
    for host, measured in outcome.measurements.items():
        for count in measured.flows:
            if outcome.plan and any(count.errors.values()):
                peer = outcome.plan.flows[count.flow].peer_of(host)
                tallies[host].errors[peer].append(count.errors)


def _status(readings: Sequence[FlowReading], in_turns: bool) -> Status:
    # In a scan every host meets the bad one, so it is for the findings to say who is at fault.
    if in_turns and any(one.status == "passed" for one in readings):
        return "passed"
    # A partner that could not be tested is no fault of a host that did well with its others.
    tested = [one for one in readings if not one.flow.untested]
    return worst(one.status for one in tested or readings)


def _by_kind(tally: _HostTally) -> Iterable[tuple[LatencyKind, Histogram | None]]:
    parts = defaultdict(list)
    for reading, *_ in tally.posted:
        parts[reading.kind].append(reading.latency)
    return [(kind, histogram.merge(same)) for kind, same in parts.items()]


def _window(reading: FlowReading, count: FlowCount) -> tuple[float, float]:
    start_s = reading.entry.delay_s + reading.entry.warmup_s
    return start_s, start_s + count.measured_s


def _rate(shares: Sequence[_Share], in_turns: bool) -> float:
    """The mean over the time in which any of the entries ran: those that follow each other do not add up."""
    by_entry = defaultdict(list)
    for share in shares:
        by_entry[share[0].entry.name].append(share)
    amount, windows = 0.0, []
    for same in by_entry.values():
        start_s, end_s = max(_window(reading, count) for reading, count, _, _ in same)
        rate = total_rate([(rail, part / count.measured_s) for _, count, rail, part in same], in_turns)
        if len(by_entry) == 1:
            return rate
        amount += rate * (end_s - start_s)
        windows.append((start_s, end_s))
    covered_s, reached_s = 0.0, 0.0
    for start_s, end_s in sorted(windows):
        covered_s += max(0, end_s - max(start_s, reached_s))
        reached_s = max(reached_s, end_s)
    return amount / covered_s if covered_s else 0.0


def _threads(name: str, outcomes: Sequence[Outcome]) -> tuple[Thread, ...]:
    return tuple(
        Thread(worker.entry, worker.rail, worker.cpu, worker.cpu_limited)
        for outcome in outcomes
        if name in outcome.measurements
        for worker in outcome.measurements[name].workers
    )


def _series(tally: _HostTally, start_s: float, end_s: float) -> tuple[HostInterval, ...]:
    seconds = max(1, math.ceil(end_s - start_s - 1e-6))
    sent, received = (_spread(shares, start_s, seconds) for shares in (tally.sent, tally.received))
    series = []
    for index in range(seconds):
        length_s = min(1.0, end_s - start_s - index)
        scale = 8 / length_s / 1e9
        series.append(HostInterval(start_s + index, length_s, sent[index] * scale, received[index] * scale))
    return tuple(series)


def _spread(shares: Sequence[_Share], start_s: float, seconds: int) -> list[float]:
    """Bytes in each of the experiment's seconds. An entry's own may straddle two of them."""
    sizes = [0.0] * seconds
    for reading, count, _, part in shares:
        if not part:
            continue
        fraction = part / count.bytes
        for interval in series_of(reading, [count]):
            offset_s = interval.at_s - start_s
            index = min(seconds - 1, math.floor(offset_s + 1e-9))
            first = min(1.0, (index + 1 - offset_s) / interval.length_s)
            sizes[index] += interval.bytes * fraction * first
            sizes[min(seconds - 1, index + 1)] += interval.bytes * fraction * (1 - first)
    return sizes
