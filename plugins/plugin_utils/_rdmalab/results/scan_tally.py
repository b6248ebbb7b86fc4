"""A scan's entry and hosts, from readings that are let go as soon as they are counted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..codec import to_plain
from ..model.benchmark import Entry
from ..model.findings import Status
from ..model.results import (
    DETAILED_FLOWS,
    EntryResult,
    FlowResult,
    HostResult,
    OpResult,
    SourceResult,
    packed_flows,
)
from .entries import flow_result
from .hosts import HostReports, payload_shares
from .readings import FlowReading, worst
from .turns import SourceTurns, TurnRate, summarise_turns

# What a scan's trials change in the entry that was asked for, in order to run one pair.
_SCAN_KEYS = ("pattern", "from", "to", "flows", "rails", "to_rails", "mode", "scope", "delay_s")


class _Flows:
    """Flows keep their histograms only if they turn out to be few, so the first ones wait."""

    def __init__(self) -> None:
        self._waiting: list[FlowReading] = []
        self._packed = packed_flows()

    def add(self, readings: Iterable[FlowReading]) -> None:
        self._waiting += readings
        if len(self._waiting) + len(self._packed) > DETAILED_FLOWS:
            self._packed.extend(flow_result(one, detailed=False) for one in self._waiting)
            self._waiting.clear()

    def results(self) -> Sequence[FlowResult]:
        return self._packed or tuple(flow_result(one, detailed=True) for one in self._waiting)


@dataclass
class _OpTurns:
    ops: int = 0
    bytes: int = 0
    gbps: TurnRate = field(default_factory=TurnRate)
    ops_per_s: TurnRate = field(default_factory=TurnRate)


@dataclass
class _HostTurns:
    statuses: set[Status] = field(default_factory=set)  # Of its flows that were tested.
    measured: bool = False
    cpu_limited: bool = False
    sent: TurnRate = field(default_factory=TurnRate)  # This and the next are in bytes per second.
    received: TurnRate = field(default_factory=TurnRate)
    posted: TurnRate = field(default_factory=TurnRate)

    @property
    def status(self) -> Status:
        # Every host meets the bad one, so it is for the findings to say who is at fault.
        return "passed" if "passed" in self.statuses else worst(self.statuses or ["error"])


class ScanTally:
    def __init__(self, asked: Entry) -> None:
        self._asked = asked
        self._used: Entry | None = None  # As planning filled it in.
        self._statuses: set[Status] = set()
        self._flows, self._rechecks = _Flows(), _Flows()
        self._sources: dict[str, dict[int, SourceTurns]] = defaultdict(dict)
        self._ops: dict[int, _OpTurns] = defaultdict(_OpTurns)
        self._hosts: dict[str, _HostTurns] = defaultdict(_HostTurns)

    def add(self, readings: Sequence[FlowReading]) -> None:
        self._flows.add(readings)
        for reading in readings:
            if self._used is None or (reading.count and not self._ops):
                self._used = reading.entry
            self._statuses.add(reading.status)
            source = reading.flow.from_
            rails = self._sources[source.host]
            (rails.get(source.rail) or rails.setdefault(source.rail, SourceTurns(reading))).add(reading)
            self._add_ops(reading)
            self._add_to_hosts(reading)

    def add_rechecks(self, readings: Sequence[FlowReading]) -> None:
        self._rechecks.add(readings)

    def entry(self, seed: int) -> EntryResult | None:
        """None if no flow was planned."""
        if self._used is None:
            return None
        flows, asked = self._flows.results(), to_plain(self._asked)
        by_host = {host: list(rails.values()) for host, rails in self._sources.items()}
        return EntryResult(
            self._asked.name,
            worst(self._statuses),
            {**to_plain(self._used), "seed": seed, **{key: asked[key] for key in _SCAN_KEYS}},
            asked={"outstanding": self._asked.outstanding},
            # They have no latency, since a scan's is that of its READs.
            by_op=tuple(
                OpResult(op.op, op.min_bytes, op.max_bytes, one.ops, one.bytes, one.gbps.total, one.ops_per_s.total)
                for index, op in enumerate(self._used.ops)
                if (one := self._ops.get(index))
            ),
            hosts=tuple(
                SourceResult(host, None, **summarise_turns(rails, detailed=True))
                for host, rails in by_host.items()
            ),
            endpoints=tuple(
                SourceResult(host, one.rail, **summarise_turns([one], detailed=len(flows) <= DETAILED_FLOWS))
                for host, rails in by_host.items()
                for one in rails
            ),
            flows=flows,
            rechecks=self._rechecks.results(),
            **summarise_turns([one for rails in by_host.values() for one in rails], detailed=True),
        )  # fmt: skip

    def hosts(self, names: Iterable[str], entry: EntryResult, reports: HostReports) -> tuple[HostResult, ...]:
        """A result for each of `names` that was given a flow, in that order."""
        latencies = {source.host: source.latency_us for source in entry.hosts}
        return tuple(
            HostResult(
                name,
                host.status,
                sent_gbps=host.sent.total * 8 / 1e9 if host.measured else None,
                received_gbps=host.received.total * 8 / 1e9 if host.measured else None,
                ops_per_s=host.posted.total if host.measured else None,
                latency_us=latencies.get(name),
                cpu_limited=host.cpu_limited,
                **reports.fields(name),
            )
            for name in names
            if (host := self._hosts.get(name))
        )

    def _add_ops(self, reading: FlowReading) -> None:
        if reading.count is None:
            return
        rail, time_s = reading.flow.from_.rail, reading.count.measured_s
        for part in reading.count.by_op:
            op = self._ops[part.op]
            op.ops += part.ops
            op.bytes += part.bytes
            op.gbps.add(rail, part.bytes * 8 / time_s / 1e9)
            op.ops_per_s.add(rail, part.ops / time_s)

    def _add_to_hosts(self, reading: FlowReading) -> None:
        flow, count = reading.flow, reading.count
        for host in (self._hosts[flow.from_.host], self._hosts[flow.to.host]):
            host.measured |= count is not None
            if not flow.untested:
                host.statuses.add(reading.status)
        if count is None:
            return
        poster = self._hosts[flow.poster.host]
        poster.posted.add(flow.poster.rail, count.ops / count.measured_s)
        poster.cpu_limited |= reading.cpu_limited
        for sender, receiver, size in payload_shares(reading, count):
            self._hosts[sender.host].sent.add(sender.rail, size / count.measured_s)
            self._hosts[receiver.host].received.add(receiver.rail, size / count.measured_s)
