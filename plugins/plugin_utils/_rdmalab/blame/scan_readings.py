"""What each flow of a scan's trials measured, reduced to what blame needs."""

from __future__ import annotations

import functools
import marshal
import math
import statistics
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, cast

from ..model.counter_names import GAPS_AT_RECEIVER, GAPS_AT_SENDER, counter_kind
from ..model.fleet import Endpoint
from ..model.measurement import FlowCount, Measurement, PortCounters
from ..model.plan import Flow, Plan, Trial
from ..model.record import Outcome
from ..model.topology import Link
from ..results.readings import FlowReading
from .crossings import Crossing

_FEWEST_SECONDS_FOR_A_MEDIAN = 5
_FEWEST_GAPS = 5  # Fewer sequence errors than this say nothing about a rate of loss.
_NO_ERRORS: Mapping[str, int] = {}
_endpoint = functools.lru_cache(maxsize=1 << 16)(
    Endpoint
)  # One object for all equal values, as from _shared.
_T = TypeVar("_T", bound=Hashable)


@dataclass(eq=False)
class Step:
    """The trials that ran at the same time."""

    is_recheck: bool
    readings: list[Reading] = field(default_factory=list)
    one_pair: bool = False  # No other pair of hosts was sending.
    quiet: bool = False  # Its flows could not slow each other.

    @property
    def is_undisturbed(self) -> bool:
        """Whether no pair of hosts could be slowed by another."""
        return self.quiet or self.one_pair

    @property
    def lone_flows(self) -> int | None:
        """For an undisturbed recheck, how many flows a pair ran at once."""
        if not (self.is_recheck and self.is_undisturbed):
            return None
        return 1 if self.quiet else len(self.readings)


class FlowSetup(NamedTuple):
    """How a verbs flow was connected."""

    queue_pairs: int
    mtu: int
    gid_indexes: tuple[int | None, int | None]  # At the end that posts, and at the other.


@dataclass(eq=False)
class Reading:
    """One flow of one trial. `from_` and `to` follow the payload.

    A large scan has millions, so it holds no part of its trial's Outcome, and shares what it can with others.
    """

    from_: Endpoint
    to: Endpoint
    gbps: float  # 0 if operations failed. A long reading has that of its usual second, and stalls.py sees the rest.
    step: Step
    rails: frozenset[int]  # All that its trial was to run on.
    cpu_limited: bool
    gaps_per_packet: float  # Sequence errors, by the counters at its ends.
    latency_us: float | None  # The median of the READs before it.
    measured_s: float
    whole_seconds_bytes: Sequence[int]  # Empty if it has fewer than two.
    completed_any: bool
    errors: Mapping[str, int]
    # How far its slowest queue pair was behind its fastest. A fault slows them alike, and a collision does not.
    unevenness: float
    flow_label: int | None  # If all its queue pairs had the same one.
    setup: FlowSetup | None
    counters: bytes  # Its trial's, for `counter_outcomes`.
    # The survey fills in the rest.
    route: tuple[Link, ...] | None = None
    places: tuple[Crossing, ...] = ()
    alone_gbps: float = math.inf  # What its resources can carry.
    expected_gbps: float = math.inf  # Its fair share of them, beside the other flows of its step.

    @property
    def hosts(self) -> tuple[str, str]:
        return self.from_.host, self.to.host


class ReadTrial(NamedTuple):
    outcome: Outcome
    flows: Sequence[FlowReading]  # As `read_scan` gives them.


def reduce_trial(read: ReadTrial, step: Step, pulls: bool) -> Iterator[Reading]:
    """With `pulls`, the operations are READs, so the payload goes to the host that posts them."""
    outcome, flows = read.outcome, [one.flow for one in read.flows]
    # A trial that broke off says nothing about the fabric, since its errors come from the break.
    if outcome.failure:
        return
    rails = _shared(frozenset(flow.from_.rail for flow in flows))
    counters = _pack_counters(outcome, flows)
    for one in read.flows:
        flow, count = one.flow, one.count or FlowCount(one.flow.id, 0, errors=dict(one.errors))
        failed = any(count.errors.values())
        if flow.untested or not (count.measured_s or failed):
            continue
        from_, to = (flow.to, flow.from_) if pulls else (flow.from_, flow.to)
        sizes, labels = [queue_pair.bytes for queue_pair in count.queue_pairs], set(flow.flow_labels)
        yield Reading(
            _endpoint(from_.host, from_.rail),
            _endpoint(to.host, to.rail),
            0 if failed else _usual_gbps(count),
            step,
            rails,
            cpu_limited=one.cpu_limited,
            gaps_per_packet=_gaps_per_packet(outcome, flow, count, from_, to) if counters else 0,
            latency_us=_latency_us(one),
            measured_s=count.measured_s,
            whole_seconds_bytes=_whole_seconds_bytes(count) if count.measured_s >= 2 else (),
            completed_any=count.ops > 0,
            errors=count.errors or _NO_ERRORS,
            unevenness=1 - min(sizes) / max(sizes) if len(sizes) > 1 and any(sizes) else 0,
            flow_label=labels.pop() if len(labels) == 1 else None,
            setup=_setup(flow),
            counters=counters,
        )


def counter_outcomes(readings: Iterable[Reading]) -> list[Outcome]:
    """The readings' trials, with nothing but their flows and those of their counters that can show a fault."""
    outcomes = []
    for packed in {id(one.counters): one.counters for one in readings if one.counters}.values():
        ends, ports = marshal.loads(packed)
        flows = tuple(Flow(0, "", Endpoint(*from_), Endpoint(*to)) for from_, to in ends)
        measurements = {
            host: Measurement(counters=tuple(PortCounters(*port) for port in its_ports))
            for host, its_ports in ports.items()
        }
        outcomes.append(Outcome(Trial((), tuple(ports), "verbs"), Plan((), flows), measurements))
    return outcomes


def _pack_counters(outcome: Outcome, flows: Sequence[Flow]) -> bytes:
    ports: dict[str, list[tuple[int, dict[str, int], dict[str, int]]]] = {}
    for host, measured in outcome.measurements.items():
        for port in measured.counters:
            if names := _fault_counters(tuple(port.after)):
                before = {name: port.before[name] for name in names if name in port.before}
                ports.setdefault(host, []).append(
                    (port.rail, before, {name: port.after[name] for name in names})
                )
    if not ports:
        return b""
    ends = [
        ((one.from_.host, one.from_.rail), (one.to.host, one.to.rail)) for one in flows if not one.untested
    ]
    return marshal.dumps((ends, ports))


@functools.lru_cache(maxsize=1024)
def _fault_counters(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if not (kind := counter_kind(name)) or kind.points_to != "traffic"]


def _shared(value: _T) -> _T:
    return cast(_T, _first_equal(value))


@functools.lru_cache(maxsize=1024)
def _first_equal(value: Hashable) -> Hashable:
    return value


def _latency_us(reading: FlowReading) -> float | None:
    if reading.waited_s:
        return reading.waited_s * 1e6
    return max(1, reading.latency.percentile_ns(50)) / 1000 if reading.latency else None


def _setup(flow: Flow) -> FlowSetup | None:
    if (path := flow.path) is None:
        return None
    near, far = path.from_gid, path.to_gid
    return _shared(
        FlowSetup(flow.queue_pairs, path.mtu, (near.index if near else None, far.index if far else None))
    )


def _whole_seconds_bytes(count: FlowCount) -> list[int]:
    return [size for _, size in count.seconds[: int(count.measured_s + 0.001)]]


def _usual_gbps(count: FlowCount) -> float:
    if count.measured_s < _FEWEST_SECONDS_FOR_A_MEDIAN:
        return count.gbps or 0
    return max(count.gbps or 0, statistics.median_low(_whole_seconds_bytes(count) or [0]) * 8 / 1e9)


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
