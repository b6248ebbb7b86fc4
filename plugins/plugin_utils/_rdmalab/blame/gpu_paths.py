"""Tells a bad way between a card and its GPU from a bad cable, by running a slow flow again from host memory.

Both kinds of memory use the same card and the same cable. So a flow that does well from host memory was slowed on
the way to a GPU. Some servers have less bandwidth to host memory than to their GPUs, and there the question can
stay open.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from .capacity import Capacities
from .causes import Cause
from .grading import DEFAULT_FLOOR_PERCENT, Marks
from .scan_readings import Reading
from .survey import Survey

_CLEARLY = 1.05


@dataclass(frozen=True)
class HostMemoryCheck:
    at_fault: Literal["gpu_path", "network", "either"]
    from_: Endpoint
    to: Endpoint
    gbps: float


def in_host_memory(entry: Entry) -> Entry:
    return dataclasses.replace(entry, memory="host", to_memory=None, gpus=None)


class HostMemoryChecks:
    def __init__(self, survey: Survey, marks: Marks) -> None:
        self._survey, self._marks = survey, marks

    def of(self, cause: Cause) -> HostMemoryCheck | None:
        """None unless the cause was tried from host memory. If its directions disagree, the network comes first."""
        checks = [self._check(one) for one in slow_flows(cause)] if may_be_a_gpu_path(cause) else []
        order = ("network", "either", "gpu_path")
        return min(filter(None, checks), key=lambda one: order.index(one.at_fault), default=None)

    def _check(self, slow: Reading) -> HostMemoryCheck | None:
        again = [one for one in self._survey.from_host_memory if (one.from_, one.to) == (slow.from_, slow.to)]
        if not again:
            return None
        best, mark = max(one.gbps for one in again), self._marks[slow]
        # The far card refused the GPU's memory and took the host's. No cable can cause that, so the rate is moot.
        if best and "remote_access" in slow.errors:
            return HostMemoryCheck("gpu_path", slow.from_, slow.to, best)
        reachable_gbps = min(
            self._capacities.alone_gbps(slow.from_), self._capacities.alone_gbps(slow.to, False)
        )
        least_gbps = min(mark.least_gbps, reachable_gbps * DEFAULT_FLOOR_PERCENT / 100)
        if mark.lossy or not best or best < least_gbps:
            return HostMemoryCheck("network", slow.from_, slow.to, best)
        if least_gbps == mark.least_gbps or best > _CLEARLY * slow.gbps:
            return HostMemoryCheck("gpu_path", slow.from_, slow.to, best)
        return HostMemoryCheck("either", slow.from_, slow.to, best)

    @functools.cached_property
    def _capacities(self) -> Capacities:
        survey = self._survey
        return Capacities(in_host_memory(survey.entry), list(survey.hosts.racks), survey.fleet, survey.verbs)


def may_be_a_gpu_path(cause: Cause) -> bool:
    between_switches = cause.kind in ("link", "uplink", "spine")
    return cause.proven and not (between_switches or cause.by_latency or cause.cpu_limited)


def slow_flows(cause: Cause) -> Sequence[Reading]:
    """One for each direction in which it is slow. They are from the rounds, so later readings do not change them."""
    return [suspect.shorts[0] for suspect in cause.suspects[:2]]
