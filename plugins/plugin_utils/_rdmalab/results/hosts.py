"""Each host's part in an experiment, over all its entries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..model import histogram
from ..model.findings import Status
from ..model.fleet import Endpoint
from ..model.histogram import Histogram
from ..model.measurement import FlowCount, GpuRegistration
from ..model.record import Outcome
from ..model.results import HostResult, LatencyKind, Thread
from .metrics import latency_of
from .readings import FlowReading, add_errors, worst
from .series import Share, host_series


class HostReports:
    """What each host said of itself. Errors belong to the host that saw them."""

    def __init__(self) -> None:
        self._errors: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
        self._registrations: dict[str, set[GpuRegistration]] = defaultdict(set)

    def add(self, outcome: Outcome) -> None:
        for host, measured in outcome.measurements.items():
            self._registrations[host].update(measured.registrations)
            for count in measured.flows:
                if outcome.plan and any(count.errors.values()):
                    by_peer, peer = self._errors[host], outcome.plan.flows[count.flow].peer_of(host)
                    by_peer[peer] = add_errors((by_peer.get(peer, {}), count.errors))

    def fields(self, host: str) -> dict[str, Any]:
        """Those of its HostResult."""
        return {
            "errors": add_errors(self._errors[host].values()),
            "errors_by_peer": self._errors[host],
            "registrations": tuple(sorted(self._registrations[host])),
        }


@dataclass
class _HostTally:
    readings: list[FlowReading] = field(default_factory=list)
    sent: list[Share] = field(default_factory=list)
    received: list[Share] = field(default_factory=list)
    posted: list[Share] = field(default_factory=list)


def host_results(
    names: Iterable[str], readings: Sequence[FlowReading], outcomes: Sequence[Outcome], reports: HostReports
) -> tuple[HostResult, ...]:
    """A result for each of `names` that was given a flow, in that order. The flows ran together."""
    tallies: dict[str, _HostTally] = defaultdict(_HostTally)
    for reading in readings:
        _credit(reading, tallies)
    windows = [_window(one, one.count) for one in readings if one.count]
    span = (min(start for start, _ in windows), max(end for _, end in windows)) if windows else None
    results = []
    for name in (name for name in names if name in tallies):
        tally = tallies[name]
        measured = any(one.count for one in tally.readings)
        latencies = [one for kind, parts in _by_kind(tally) if (one := latency_of(parts, kind))]
        results.append(
            HostResult(
                name,
                _status(tally.readings),
                sent_gbps=_rate(tally.sent) * 8 / 1e9 if measured else None,
                received_gbps=_rate(tally.received) * 8 / 1e9 if measured else None,
                ops_per_s=_rate(tally.posted) if measured else None,
                latency_us=latencies[0] if latencies else None,
                other_latency_us=tuple(latencies[1:]),
                cpu_limited=any(one.reading.cpu_limited for one in tally.posted),
                threads=_threads(name, outcomes),
                series=host_series(tally.sent, tally.received, *span) if span and measured else (),
                **reports.fields(name),
            )
        )
    return tuple(results)


def payload_shares(reading: FlowReading, count: FlowCount) -> Iterator[tuple[Endpoint, Endpoint, int]]:
    """The sender, the receiver and the bytes of each way that the flow's payload takes."""
    flow = reading.flow
    reads = [] if flow.pulled else [op.op == "read" for op in reading.entry.ops]
    back = sum(part.bytes for part in count.by_op if reads and reads[part.op])
    if any(reads):
        yield flow.to, flow.from_, back
    if not reads or not all(reads):
        yield flow.from_, flow.to, count.bytes - back


def _credit(reading: FlowReading, tallies: dict[str, _HostTally]) -> None:
    flow, count = reading.flow, reading.count
    tallies[flow.from_.host].readings.append(reading)
    tallies[flow.to.host].readings.append(reading)
    if count is None:
        return
    tallies[flow.poster.host].posted.append(Share(reading, count, count.ops))
    for sender, receiver, size in payload_shares(reading, count):
        share, sent = Share(reading, count, size), tallies[sender.host].sent
        # A broadcast's root sends a block once, or to a few, and its flows are only the deliveries.
        from_root = reading.entry.traits.has_root and sender == flow.from_
        if not (from_root and any(_same_rail(one.reading, reading) for one in sent)):
            sent.append(share)
        tallies[receiver.host].received.append(share)


def _same_rail(a: FlowReading, b: FlowReading) -> bool:
    return (a.flow.entry, a.flow.from_) == (b.flow.entry, b.flow.from_)


def _status(readings: Sequence[FlowReading]) -> Status:
    # A partner that could not be tested is no fault of a host that did well with its others.
    tested = [one for one in readings if not one.flow.untested]
    return worst(one.status for one in tested or readings)


def _by_kind(tally: _HostTally) -> Iterable[tuple[LatencyKind, Histogram | None]]:
    parts = defaultdict(list)
    for reading, _, _ in tally.posted:
        parts[reading.kind].append(reading.latency)
    return [(kind, histogram.merge(same)) for kind, same in parts.items()]


def _window(reading: FlowReading, count: FlowCount) -> tuple[float, float]:
    start_s = reading.entry.delay_s + reading.entry.warmup_s
    return start_s, start_s + count.measured_s


def _rate(shares: Sequence[Share]) -> float:
    """The mean over the time in which any of the entries ran: those that follow each other do not add up."""
    by_entry = defaultdict(list)
    for share in shares:
        by_entry[share.reading.entry.name].append(share)
    amount, windows = 0.0, []
    for same in by_entry.values():
        start_s, end_s = max(_window(reading, count) for reading, count, _ in same)
        rate = sum(part / count.measured_s for _, count, part in same)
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
