"""The evidence behind a scan's fault, reduced to a few numbers so that the scan's readings can be let go."""

from __future__ import annotations

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..model.benchmark import Entry
from ..model.fleet import Endpoint, Gpu
from ..model.port_names import Direction
from ..model.results import CounterChange
from ..planning.gpus import GpuPath
from ..results.counters import explain_counters
from ..results.readings import add_errors
from .gpu_paths import HostMemoryCheck
from .grading import Marks
from .scan_readings import FlowSetup, Reading, counter_outcomes
from .survey import Survey

_MOST_COUNTERS = 6
_MOST_REPLAYS = 16
_COUNTER_ORDER = ("cable", "loss", "receiver", "congestion")


@dataclass(frozen=True)
class Sample:
    """Some flows: the middle one's value beside the expected one, and the errors of them all."""

    flows: int
    idle: int  # Those that moved nothing.
    gbps: float
    expected_gbps: float
    latency_us: float | None
    errors: Mapping[str, int]
    lossy: bool

    @property
    def share(self) -> float:
        return self.gbps / (self.expected_gbps or 1)


@dataclass(frozen=True)
class OneFlow:
    from_: Endpoint
    to: Endpoint
    is_recheck: bool
    alone: bool
    sample: Sample


@dataclass(frozen=True)
class Replay:
    """What another tool needs in order to run a flow again. Each pair has the end that posts first."""

    entry: Entry
    by_latency: bool
    ends: tuple[Endpoint, Endpoint]
    gpus: tuple[Gpu | None, Gpu | None]
    setup: FlowSetup


@dataclass(frozen=True)
class Shortfall:
    """Flows through one place fell short."""

    telling: Sample  # Those that other flows can have slowed least.
    under_mark: bool  # Their rate was too low, whatever else was wrong.
    has_rates: bool
    direction: Direction | None  # None where the place is not at one end of its flows.
    has_rivals: bool  # Another place explains them as well.
    in_rounds: Sample | None
    round_flows: int  # All that crossed it in the rounds.
    rechecks: Sequence[OneFlow]
    check: HostMemoryCheck | None
    gpu_paths: Mapping[Endpoint, GpuPath]
    best_mtu: int
    counters: Sequence[CounterChange]
    replays: Sequence[Replay]


def share_of(readings: Sequence[Reading], marks: Marks) -> float:
    """Their usual share of the expected rate."""
    return statistics.median(one.gbps / (marks[one].expected_gbps or 1) for one in readings)


def sample_of(readings: Sequence[Reading], marks: Marks) -> Sample:
    working = sorted((one for one in readings if one.gbps), key=lambda one: share_of([one], marks))
    middle = working[len(working) // 2] if working else readings[0]
    return Sample(
        len(readings),
        len(readings) - len(working),
        middle.gbps,
        marks[middle].expected_gbps,
        middle.latency_us,
        add_errors(one.errors for one in readings),
        any(marks[one].lossy for one in readings),
    )


def one_flow(reading: Reading, marks: Marks) -> OneFlow:
    step = reading.step
    return OneFlow(
        reading.from_, reading.to, step.is_recheck, step.is_undisturbed, sample_of([reading], marks)
    )


def counters_of(
    survey: Survey, readings: Sequence[Reading], own: Collection[Endpoint]
) -> list[CounterChange]:
    """What moved at either end of these flows while they ran. The suspect's own ports come first."""
    ends = {end for one in readings for end in (one.from_, one.to)}
    changes = [
        change
        for change in explain_counters(counter_outcomes(readings), survey.fleet)
        if change.points_to in _COUNTER_ORDER and Endpoint(change.host, change.rail) in ends
    ]
    changes.sort(
        key=lambda change: (
            _COUNTER_ORDER.index(change.points_to),
            Endpoint(change.host, change.rail) not in own,
            -(change.change or 0),
        )
    )
    return changes[:_MOST_COUNTERS]


def replays_of(survey: Survey, readings: Sequence[Reading], by_latency: bool = False) -> list[Replay]:
    """The last flows between different ports, the latest first. There are none for tcp."""
    replays = []
    for one in list({(one.from_, one.to): one for one in readings}.values())[::-1][:_MOST_REPLAYS]:
        poster, target = (one.to, one.from_) if survey.pulls else (one.from_, one.to)
        near, far = (survey.capacities.gpu_path(end, sends=end == one.from_) for end in (poster, target))
        if one.setup:
            gpus = near.gpu if near else None, far.gpu if far else None
            replays.append(
                Replay(survey.traffic[0 if by_latency else -1], by_latency, (poster, target), gpus, one.setup)
            )
    return replays
