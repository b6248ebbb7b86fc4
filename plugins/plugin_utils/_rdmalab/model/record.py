"""The raw record of a run, as the journal keeps it. Results are a pure function of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, Optional, Union

from .benchmark import Benchmark, Transport
from .findings import Finding
from .fleet import Host
from .link_limits import LinkLimits
from .measurement import Measurement
from .open_faults import Location, OpenFault, Repair
from .plan import Decision, Plan, Trial
from .topology import Topology

Phase = Literal["deploy", "quorum", "plan", "ready", "exchange", "start", "traffic", "finish"]


@dataclass(frozen=True)
class Failure:
    phase: Phase
    message: str
    host: Optional[str] = None
    cancelled: bool = False  # Somebody asked for it to stop; nothing broke.

    def __str__(self) -> str:
        return f"{self.host + ', ' if self.host else ''}in phase {self.phase}: {self.message}"


@dataclass(frozen=True)
class Outcome:
    """How one trial ended."""

    trial: Trial
    plan: Optional[Plan] = None  # None if planning refused it.
    measurements: dict[str, Measurement] = field(default_factory=dict)  # By host.
    failure: Optional[Failure] = None
    started_at: Optional[float] = None  # Unix time on the control node.
    start_spread_s: Optional[float] = None  # Between the first and last follower, with clock uncertainty.


@dataclass(frozen=True)
class ExperimentRecord:
    index: int  # Its place in Benchmark.experiments.
    outcomes: tuple[Outcome, ...] = ()
    decisions: tuple[Decision, ...] = ()  # Those made for all its trials, such as the transport.
    failure: Optional[Failure] = None  # Why it ended early or never began, beyond any one trial's failure.
    ended: bool = False


@dataclass(frozen=True)
class Run:
    """What was asked for."""

    benchmark: Benchmark
    hosts: tuple[str, ...]  # Every selected follower, in inventory order, deployed or not.
    transports: tuple[Transport, ...]
    started_at: float
    version: str = ""
    baseline: Optional[str] = None  # An earlier run's folder.
    tolerance: float = 0.05
    retest: Optional[tuple[Finding, ...]] = None  # Scans keep to these. None: they run whole.
    retest_of: Optional[str] = None  # The folder that rdmalab_retest named.
    retest_faults: Optional[tuple[OpenFault, ...]] = None  # What a retest must clear.
    passed_over: Optional[str] = (
        None  # The run that `latest` named, when `baseline` is that run's own baseline.
    )
    strict: bool = False  # Any warning about the fabric fails the run.
    topology: Optional[Topology] = None
    link_limits: LinkLimits = field(default_factory=LinkLimits)
    is_inspection: bool = False  # Its hosts are what the topology says of them. None was asked.
    # The launch.Holder of the process that submitted it, which lives until the run has its results.
    submitter: Optional[tuple[int, int]] = None
    resumed_from: Optional[str] = None  # The folder of the run that this one goes on from.
    user: Optional[str] = None
    locations: dict[str, Location] = field(default_factory=dict)  # Of hosts and switches, from the inventory.
    open_repairs: tuple[Repair, ...] = ()  # As they were at its start, for its metrics while it goes.
    metrics_file: Optional[str] = None  # A second place for metrics.prom.


@dataclass(frozen=True)
class RunRecord:
    run: Run
    fleet: dict[str, Host] = field(default_factory=dict)  # The followers that joined.
    absent: tuple[Failure, ...] = ()  # Those that did not, or were lost.
    probes: tuple[Outcome, ...] = ()  # Preflight's trials.
    experiments: tuple[ExperimentRecord, ...] = ()  # Those that began or were refused; the rest were not run.
    failure: Optional[Failure] = None  # Why the run as a whole ended early.
    ended_at: Optional[float] = None  # Unix time on the control node. None if the leader died first.


@dataclass(frozen=True)
class Absence:
    failure: Failure


@dataclass(frozen=True)
class TrialRecord:
    experiment: Optional[int]  # None: a preflight probe.
    outcome: Outcome


@dataclass(frozen=True)
class RunEnd:
    failure: Optional[Failure]
    ended_at: Optional[float]


# A RunRecord as a stream. Run is first and RunEnd last. Each experiment's trials come in the order in which they
# were asked for, and then comes its ExperimentRecord, without outcomes.
RunEvent = Union[Run, Host, Absence, TrialRecord, ExperimentRecord, RunEnd]
