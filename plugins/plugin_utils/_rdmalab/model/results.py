"""results.json, as typed values. Gb/s is 10^9 bits of payload, and what was not measured is None."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Optional

from ..codec import stored_as
from ..text import listed
from .benchmark import OpName, Search, Transport
from .cables import CableResult
from .counter_names import PointsTo
from .fabric_map import MappedSwitch
from .findings import Finding, Status
from .fleet import Endpoint, Host
from .histogram import Histogram
from .impact import Impact
from .measurement import ErrorClass, GpuRegistration, QueuePairCount
from .open_faults import Repair
from .outages import HostAbsence, Outage, PortTimeline
from .packed import Packed
from .patterns import TRAITS, Traits
from .plan import Decision, GpuChoice, Path
from .record import Failure
from .scan_summary import ScanSummary
from .sign_off import Coverage, Criteria, HostVerdict, RetestOf

FORMAT = 1
# Past this many flows, only totals keep their histograms and series: a full scan's would take gigabytes.
DETAILED_FLOWS = 1024
LONGEST_BY_THE_SECOND_S, THINNED_INTERVALS = 600, 240  # A longer series is thinned to this many intervals.
MOST_LOOSE_FLOWS = 50_000  # As objects, this many take about 100 MB.
LatencyKind = Literal["completion", "scheduled", "half_round_trip"]


@dataclass(frozen=True)
class Latency:
    """Microseconds. The histogram, in nanoseconds, is left out for the parts of a very large entry."""

    kind: LatencyKind
    samples: int
    min: float
    mean: float
    p50: float
    p90: float
    p95: float
    p99: float
    p99_9: float
    p99_99: float
    max: float
    histogram: Optional[Histogram] = None


@dataclass(frozen=True)
class Interval:
    """One second of a measured window, or several in a long one. The last may be shorter."""

    at_s: float  # Since the start that all hosts share.
    length_s: float
    ops: int
    bytes: int
    gbps: float
    worst_second_gbps: Optional[float] = None  # Only where it is longer than a second.


@dataclass(frozen=True)
class Metrics:
    """What is known of any set of flows."""

    measured_s: Optional[float] = None
    ops: Optional[int] = None
    bytes: Optional[int] = None
    gbps: Optional[float] = None
    ops_per_s: Optional[float] = None
    worst_second_gbps: Optional[float] = None
    link_gbps: Optional[float] = None
    offered_gbps: Optional[float] = None
    offered_ops_per_s: Optional[float] = None
    lost: Optional[int] = None
    loss_percent: Optional[float] = None
    latency_us: Optional[Latency] = None
    post_latency_us: Optional[Latency] = None
    errors: dict[str, int] = field(default_factory=dict)
    untested_flows: int = 0
    cpu_limited: bool = False
    series: tuple[Interval, ...] = ()


@dataclass(frozen=True)
class OpResult:
    """One kind of operation, at one size or range of sizes."""

    op: OpName
    min_bytes: int
    max_bytes: int
    ops: int
    bytes: int
    gbps: float
    ops_per_s: float
    latency_us: Optional[Latency] = None


# The three classes that follow exist so that names come before numbers in the file.
@dataclass(frozen=True)
class _FlowName:
    from_: str
    to: str
    rail: int
    to_rail: int
    status: Status


@dataclass(frozen=True)
class _SourceName:
    host: str
    rail: Optional[int]  # None: all the host's rails.


@dataclass(frozen=True)
class _EntryName:
    name: str
    status: Status
    parameters: dict[str, Any]


@dataclass(frozen=True)
class FlowResult(Metrics, _FlowName):
    """Traffic from one endpoint to another."""

    problem: Optional[str] = None  # Why it was not tested, or did not end well.
    path: Optional[Path] = None
    flow_labels: tuple[int, ...] = ()
    by_op: tuple[OpResult, ...] = ()  # Only where the entry has several.
    queue_pairs: tuple[QueuePairCount, ...] = ()
    from_gpu: Optional[GpuChoice] = None  # This and the next are None at an end in host memory.
    to_gpu: Optional[GpuChoice] = None

    @property
    def ends(self) -> tuple[Endpoint, Endpoint]:
        return Endpoint(self.from_, self.rail), Endpoint(self.to, self.to_rail)


def packed_flows(flows: Iterable[FlowResult] = ()) -> Packed[FlowResult]:
    return Packed(flows, MOST_LOOSE_FLOWS)


@dataclass(frozen=True)
class SourceResult(Metrics, _SourceName):
    """The flows of an entry that have one endpoint, or one host, as their `from`."""


@dataclass(frozen=True)
class SlowHop:
    """A hop that held a collective up. Its messages are timed until they are acknowledged."""

    from_: str
    to: str
    rail: int
    message_bytes: int
    time_us: float
    typical_us: float  # On the hops that carry the same.


@dataclass(frozen=True)
class EntryResult(Metrics, _EntryName):
    """One item of the benchmark's `traffic`."""

    # The parts of the workload that planning may change in `parameters`, as the benchmark gave them.
    asked: dict[str, Any] = field(default_factory=dict)
    unsent_ops: Optional[int] = None
    fairness: Optional[float] = None
    completion_us: Optional[Latency] = None
    algorithm_gbps: Optional[float] = None
    bus_gbps: Optional[float] = None
    retransmitted: Optional[int] = None
    slow_hops: tuple[SlowHop, ...] = ()  # The slowest first.
    by_op: tuple[OpResult, ...] = ()
    hosts: tuple[SourceResult, ...] = ()
    endpoints: tuple[SourceResult, ...] = ()
    flows: Sequence[FlowResult] = ()  # Packed, where they are many.
    # A scan's later readings of suspects and of healthy pairs. They count towards nothing above.
    rechecks: Sequence[FlowResult] = field(default=(), metadata=stored_as("retests"))

    @property
    def traits(self) -> Traits:
        return TRAITS[self.parameters["pattern"]]


@dataclass(frozen=True)
class HostInterval:
    """One interval of a host's traffic. All the hosts of an experiment have theirs at the same times."""

    at_s: float
    length_s: float
    sent_gbps: float
    received_gbps: float
    worst_second_sent_gbps: Optional[float] = None  # These two only where it is longer than a second.
    worst_second_received_gbps: Optional[float] = None


@dataclass(frozen=True)
class Thread:
    """One thread of a host's engine."""

    entry: str
    rail: int
    cpu: Optional[int]
    cpu_limited: bool


@dataclass(frozen=True)
class HostResult:
    """A host's part in an experiment. Operations and latency are those that it posted."""

    name: str
    status: Status
    sent_gbps: Optional[float] = None
    received_gbps: Optional[float] = None
    ops_per_s: Optional[float] = None
    latency_us: Optional[Latency] = None
    other_latency_us: tuple[Latency, ...] = ()  # Kinds never merge: `latency_us` is of its first entry's.
    errors: dict[str, int] = field(default_factory=dict)
    errors_by_peer: dict[str, dict[str, int]] = field(default_factory=dict)
    cpu_limited: bool = False
    threads: tuple[Thread, ...] = ()
    series: tuple[HostInterval, ...] = ()
    registrations: tuple[GpuRegistration, ...] = ()


@dataclass(frozen=True)
class Event:
    """One of the first errors."""

    host: str
    peer: Optional[str]
    entry: Optional[str]
    error: ErrorClass
    at_s: float  # Since the start.
    time: Optional[float]  # Unix time on the control node.
    message: str


@dataclass(frozen=True)
class Check:
    """How one item of `expect` came out."""

    name: str
    status: Status
    message: str


@dataclass(frozen=True)
class CounterChange:
    """One counter of one port, over all of an experiment's trials."""

    host: str
    rail: int
    device: Optional[str]
    counter: str
    change: Optional[int]  # None: unknown. When `state` is not `counted`, the true change may be larger.
    state: Literal["counted", "stuck", "reset"]
    points_to: PointsTo
    meaning: str  # In words, with the number.
    # The first few flows that used the port while the counter rose, from the trials in which it rose most.
    flows: tuple[str, ...] = ()

    def __str__(self) -> str:
        during = f", during {listed(self.flows, 2)}" if self.flows else ""
        return f"{self.host} rail {self.rail} {self.counter}: {self.meaning}{during}"


@dataclass(frozen=True)
class ExperimentResult:
    """One sweep point and repeat, or one rate that a search tried."""

    name: str
    point: dict[str, Any]
    repeat: int
    status: Status
    partial: bool = False
    transport: Optional[Transport] = None
    measured_s: Optional[float] = None
    seed: int = 1
    started_at: Optional[float] = None
    start_spread_s: Optional[float] = None
    hosts: tuple[HostResult, ...] = ()
    traffic: tuple[EntryResult, ...] = ()
    checks: tuple[Check, ...] = ()
    failures: tuple[Failure, ...] = ()
    events: tuple[Event, ...] = ()
    decisions: tuple[Decision, ...] = ()
    notes: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()
    crowded: tuple[str, ...] = ()
    counters: tuple[CounterChange, ...] = ()
    scan: Optional[ScanSummary] = None
    outages: tuple[Outage, ...] = ()  # This and the next two only with `on_error: reconnect`.
    timelines: tuple[PortTimeline, ...] = ()
    absences: tuple[HostAbsence, ...] = ()
    elapsed_s: Optional[float] = (
        None  # From the start of its first trial to the end of its last one's window.
    )


@dataclass(frozen=True)
class SearchStep:
    """One rate that a search tried."""

    experiment: int  # Its place in Results.experiments.
    rate: float
    value_us: Optional[float]
    rejected: Optional[str]  # None if the rate passed.


@dataclass(frozen=True)
class SearchResult:
    """The highest rate that kept a latency under its limit, in the unit of `search.low`."""

    name: str
    point: dict[str, Any]
    repeat: int
    search: Search
    found: Optional[float]
    complete: bool
    steps: tuple[SearchStep, ...]


@dataclass(frozen=True)
class Change:
    """One metric against the baseline. `low_percent` and `high_percent` bound it, given repeats."""

    name: str
    point: dict[str, Any]
    entry: str
    metric: str
    host: Optional[str]  # None: the entry's total.
    rail: Optional[int]
    baseline: float
    value: float
    percent: float
    low_percent: Optional[float]
    high_percent: Optional[float]
    verdict: Literal["regression", "improvement", "unchanged", "unclear"]


@dataclass(frozen=True)
class Difference:
    """Something that is not as it was in the baseline, and might explain a change."""

    what: str
    baseline: str
    value: str
    where: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    """This run against an earlier one."""

    baseline: Optional[str]
    tolerance_percent: float
    changes: tuple[Change, ...] = ()
    differences: tuple[Difference, ...] = ()
    refused: tuple[str, ...] = ()


@dataclass(frozen=True)
class Results:
    """One run of rdmalab.bench. With no experiments, it was a preflight."""

    format: int
    status: Status
    name: str
    started_at: float
    experiments: tuple[ExperimentResult, ...]
    findings: tuple[Finding, ...]
    version: str = ""
    transports: tuple[Transport, ...] = ()
    followers: tuple[str, ...] = ()  # All that were selected. `fleet` has those that joined.
    fleet: tuple[Host, ...] = ()
    searches: tuple[SearchResult, ...] = ()
    comparison: Optional[Comparison] = None
    run_dir: Optional[str] = None
    ended_at: Optional[float] = None
    criteria: Optional[Criteria] = None
    coverage: Optional[Coverage] = None
    verdicts: tuple[HostVerdict, ...] = ()
    retest_of: Optional[RetestOf] = None
    switches: tuple[MappedSwitch, ...] = ()  # Only where the run had a topology.
    impacts: tuple[Impact, ...] = ()  # One for each entry that ran both alone and beside other traffic.
    user: Optional[str] = None  # Who ran it, on the control node.
    # These three are of the whole results folder, as it was when this run ended.
    open_faults: Optional[int] = None
    repairs: tuple[Repair, ...] = ()
    damaged_runs: tuple[str, ...] = ()
    is_inspection: bool = False  # It judged a saved topology. `fleet` has only what that says of the hosts.
    cables: tuple[CableResult, ...] = ()  # Only where the ends of links were read.
