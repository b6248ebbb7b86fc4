"""A checked benchmark: units converted, host patterns resolved, sweeps and repeats unrolled.

None stands for a choice left to planning, which fills it in once the team's devices are known.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, Optional

from .connections import CONNECTION_TRAITS, Connection, ConnectionTraits
from .patterns import TRAITS, Pattern, Traits

Transport = Literal["verbs", "tcp"]
Memory = Literal["host", "cuda", "rocm"]
OpName = Literal["write", "write_imm", "read", "send", "send_imm", "fetch_add", "compare_swap"]

ATOMICS: tuple[OpName, ...] = ("fetch_add", "compare_swap")


@dataclass(frozen=True)
class Op:
    """One kind of operation. A weighted list of sizes becomes one Op for each size."""

    op: OpName
    min_bytes: int
    max_bytes: int  # Sizes are drawn evenly from the range.
    weight: float = 1
    hosts: Optional[tuple[str, ...]] = None  # Only these issue it.


@dataclass(frozen=True)
class ExplicitFlow:
    from_: str
    to: str
    rail: Optional[int] = None  # None: each of the entry's rails.
    to_rail: Optional[int] = None  # None: the same rail.
    queue_pairs: Optional[int] = None  # None: the entry's.
    flow_labels: tuple[int, ...] = ()  # Set by a scan that chooses this flow's route. Empty: the entry's.


@dataclass(frozen=True)
class Rate:
    value: float
    unit: Literal["gbps", "ops_per_s"]


@dataclass(frozen=True)
class Burst:
    """Synchronised incast: `degree` sources deliver `ops` operations each, then everyone rests."""

    degree: Optional[int] = None  # None: all sources.
    rest_s: float = 0
    ops: int = 1


@dataclass(frozen=True)
class Floor:
    """The least that a healthy flow of a scan gets: a rate, or a percentage of what its path can carry."""

    value: float
    unit: Literal["gbps", "percent"]


@dataclass(frozen=True)
class Entry:
    """One item of `traffic`. Amounts (`rate`, `count`, `outstanding`) are per sending endpoint."""

    name: str
    ops: tuple[Op, ...]

    # Who talks.
    pattern: Pattern = "pairs"
    from_: Optional[tuple[str, ...]] = None
    to: Optional[tuple[str, ...]] = None
    flows: tuple[ExplicitFlow, ...] = ()
    groups: tuple[tuple[str, ...], ...] = ()  # Set by `probe_share`. If any, a flow stays within one of them.
    rails: Optional[tuple[int, ...]] = None  # None: all.
    to_rails: Optional[tuple[int, ...]] = None  # The n-th of `rails` sends to the n-th of these.
    bidirectional: bool = False
    burst: Optional[Burst] = None
    mode: Literal["quick", "full", "cover", "auto"] = "full"
    scope: Literal["all", "within_rack", "across_racks"] = "all"
    floor: Optional[Floor] = None
    sensitivity_percent: Optional[float] = None
    algorithm: tuple[str, ...] = ()  # In order of preference. Empty: the best that is available.

    # When, and how fast. With both a count and a duration, whichever comes first ends the entry.
    delay_s: float = 0
    warmup_s: float = 0
    duration_s: Optional[float] = None
    cooldown_s: float = 0
    count: Optional[int] = None  # Operations, round trips, bursts or iterations, after the warm-up.
    rate: Optional[Rate] = None  # None: closed loop.
    arrivals: Literal["fixed", "uniform", "poisson"] = "fixed"
    outstanding: Optional[int] = None

    # What to do about faults.
    validate: bool = False
    on_error: Literal["stop", "continue", "reconnect"] = "stop"
    op_timeout_s: float = 10

    # How the engine runs.
    queue_pairs: int = 1
    threads: int = 1
    batch: Optional[int] = None
    signal_every: Optional[int] = None
    pinning: Literal["auto", "none"] = "auto"
    cpus: dict[str, tuple[int, ...]] = field(default_factory=dict)  # By host. Overrides `pinning`.
    strict_pinning: bool = False
    huge_pages: bool = False
    events: bool = False  # Ping-pong sleeps until a completion, rather than poll.

    # Where the buffers are.
    memory: Memory = "host"
    to_memory: Optional[Memory] = None  # At each flow's `to` end. None: as `memory`.
    gpus: Optional[tuple[int, ...]] = None  # The index of each rail's GPU, by rail. None: the nearest.

    # Verbs only.
    setup: Literal["leader", "rdma_cm"] = "leader"
    connection: Connection = "rc"
    queue_depth: Optional[int] = None
    inline_bytes: Optional[int] = None
    receives: Optional[int] = None  # Preposted, for each queue pair or SRQ.
    cq: Literal["shared", "private"] = "shared"
    srq: bool = False
    pd: Literal["queue_pair", "entry", "follower"] = "entry"
    mr: Literal["shared", "dedicated"] = "shared"
    mr_count: int = 1  # Regions over the same bytes; operations rotate through their keys.
    relaxed_ordering: Optional[bool] = None
    mtu: Optional[int] = None
    gid_index: Optional[int] = None
    gid_subnet: Optional[str] = None
    pkey: Optional[int] = None  # The key itself, not its index.
    service_level: int = 0
    traffic_class: int = 0  # `dscp` is stored here, times four.
    insists_on_class_0: bool = False  # With rdma_cm, which otherwise leaves the class to the site's default.
    flow_labels: Optional[tuple[int, ...]] = None  # Used in turn. None: drawn from the seed for each QP.
    timeout: int = 14
    retries: int = 6  # Soft-RoCE takes 7 to mean for ever.
    rnr_retries: int = 7  # For ever, which op_timeout bounds.
    rnr_timer: int = 12
    read_depth: Optional[int] = None

    @property
    def traits(self) -> Traits:
        return TRAITS[self.pattern]

    @property
    def connection_traits(self) -> ConnectionTraits:
        return CONNECTION_TRAITS[self.connection]

    @property
    def memories(self) -> tuple[Memory, Memory]:
        """At each flow's `from` end, and at its `to` end."""
        return self.memory, self.to_memory or self.memory

    @property
    def uses_gpu(self) -> bool:
        return self.memories != ("host", "host")


@dataclass(frozen=True)
class Limit:
    value: float
    percent_of: Optional[Literal["link", "median", "baseline", "idle"]] = None  # Then `value` is in percent.


@dataclass(frozen=True)
class Expectation:
    """Holds for the experiment that carries it: `where` has been applied."""

    entry: str
    metric: str  # As written: one of METRICS, or `counters.NAME`, which belongs to no one entry.
    min: Optional[Limit] = None
    max: Optional[Limit] = None
    per: Literal["flow", "endpoint", "host", "total"] = "flow"

    def is_relative_to(self, reference: str) -> bool:
        return any(limit and limit.percent_of == reference for limit in (self.min, self.max))

    @property
    def counter(self) -> str | None:
        return self.metric.removeprefix(COUNTERS) if self.metric.startswith(COUNTERS) else None


COUNTERS = "counters."
LATENCY_METRICS = tuple(
    f"{name}_us" for name in ("min", "mean", "p50", "p90", "p95", "p99", "p99_9", "p99_99", "max")
)
FLOW_METRICS = (
    "gbps",
    "ops_per_s",
    "ops",
    "bytes",
    "errors",
    "loss_percent",
    "worst_second_gbps",
    *LATENCY_METRICS,
)
ENTRY_METRICS = (
    "fairness",
    "algorithm_gbps",
    "bus_gbps",
    *(f"completion_{name}" for name in LATENCY_METRICS),
)
METRICS = FLOW_METRICS + ENTRY_METRICS


@dataclass(frozen=True)
class Search:
    """Find the highest rate of `entry` that keeps a latency metric of `watch` under a limit."""

    entry: str
    low: Rate
    high: Rate
    watch: str
    metric: str  # One of LATENCY_METRICS.
    max_us: float
    steps: int = 8


@dataclass(frozen=True)
class Placement:
    """Where an experiment may run: on all of `hosts`, or on any `count` of them."""

    hosts: tuple[str, ...]
    count: Optional[int] = None
    host: Optional[str] = None
    rack: Optional[str] = None
    required: bool = False  # Whether `host` or `rack` is a must, or only preferred.


@dataclass(frozen=True)
class Experiment:
    """One sweep point and repeat."""

    name: str
    traffic: tuple[Entry, ...]
    placement: Placement
    point: dict[str, Any] = field(default_factory=dict)  # Swept keys; `for_each: rack` adds `rack`.
    repeat: int = 0
    seed: int = 1
    overlap: bool = False
    expect: tuple[Expectation, ...] = ()
    search: Optional[Search] = None

    @property
    def is_scan(self) -> bool:
        return self.traffic[0].traits.is_scan


@dataclass(frozen=True)
class Benchmark:
    name: str
    experiments: tuple[Experiment, ...]
    warnings: tuple[str, ...] = ()
    equivalent_file: Optional[str] = None  # Where it came from a command line: the same, as a benchmark file.
