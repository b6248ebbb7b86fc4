"""What a run will need of the control node, worked out from its size alone.

The costs below were measured with `make bench ARGS=reports`, which also holds these forecasts against real runs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .experiments import Forecast


class Cost(NamedTuple):
    memory_bytes: float = 0
    disk_bytes: float = 0
    report_s: float = 0

    def times(self, count: float) -> Cost:
        return Cost(*(part * count for part in self))


def _added(*costs: Cost) -> Cost:
    return Cost(*map(sum, zip(*costs)))


_RUN = Cost(100e6, 1e6, 1)
_SCAN_FLOW = Cost(2200, 8000, 1.1e-3)
_FLOW = Cost(16_500, 4500, 0.35e-3)
_FLOW_SECOND = Cost(0.02, 21, 0.9e-6)  # 16 of these bytes are on the disk only while the results are made.
_PORT_SAMPLE = Cost(1000, 250, 30e-6)
_INTERVAL = Cost(360, 120, 7e-6)
_STEP_S, _STEP_FLOW_S = 0.1, 1.5e-4  # To connect the queue pairs, and to collect what they measured.
GIGABYTE = 1e9


@dataclass(frozen=True)
class Needs:
    scan_flows: int = 0  # Of all the scans: one for each direction of each pair, on each rail.
    flows: int = 0  # Of all the other experiments.
    flow_seconds: float = 0
    intervals: float = 0  # Of all the series in the results.
    port_samples: float = 0
    set_up_s: float = 0

    @property
    def parts(self) -> dict[str, Cost]:
        """By what would make each one smaller."""
        return {
            "Scan with `mode: quick`, or `mode: cover` and a topology, or scan fewer hosts at a time with --limit": (
                _SCAN_FLOW.times(self.scan_flows)
            ),
            "Use fewer sweep points, repeats or flows in one run": _added(
                _FLOW.times(self.flows),
                _INTERVAL.times(self.intervals),
                _PORT_SAMPLE.times(self.port_samples),
            ),
            "Split it into runs with a shorter `duration`, or use fewer flows": _FLOW_SECOND.times(
                self.flow_seconds
            ),
        }

    @property
    def total(self) -> Cost:
        return _added(_RUN, *self.parts.values())


def needs_of(forecasts: Sequence[Forecast]) -> Needs:
    return Needs(
        scan_flows=sum(one.flows for one in forecasts if one.experiment.is_scan),
        flows=sum(one.flows for one in forecasts if not one.experiment.is_scan),
        flow_seconds=sum(one.flow_seconds for one in forecasts),
        intervals=sum(one.intervals for one in forecasts),
        port_samples=sum(one.port_samples for one in forecasts),
        set_up_s=sum(one.steps * _STEP_S + one.flows * _STEP_FLOW_S for one in forecasts),
    )


def spell_bytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:,.1f} GB" if size_bytes >= GIGABYTE else f"{size_bytes / 1e6:,.0f} MB"
