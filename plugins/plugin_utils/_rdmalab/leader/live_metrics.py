"""metrics.prom while a run is going, made from the lines that the leader gives its journal.

All that is kept is a few numbers for each port and for each running flow. To export something more of a port,
give `_Port` a field, set it in `note` from the line that carries it, and add a row to `Metric`.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from ..errors import RdmalabError
from ..model.fleet import Endpoint, Host
from ..model.measurement import FlowCount
from ..model.plan import Plan
from ..model.record import RunRecord
from ..report.metrics_file import METRICS_FILE, copy_metrics, replace_metrics
from ..report.prometheus import ENDS, End, Exposition, Metric
from .journal_format import Absent, JournalLine, ProgressReported, TrialBegan, TrialEnded

INTERVAL_S = 5
_PORTS_PER_S = (
    500  # A large fleet's file is written less often, so that it takes little of the leader's time.
)
_STALE_S = 15  # A flow that has reported nothing new for this long has died or ended.


@dataclass
class _Port:
    payload_bytes: dict[End, int] = field(default_factory=lambda: dict.fromkeys(ENDS, 0))
    errors: int = 0


@dataclass
class _Flow:
    """What one host has counted of one flow so far."""

    ports: tuple[Endpoint, Endpoint]
    payload_bytes: int = 0
    errors: int = 0
    measured_s: float = 0
    bytes_per_s: float = 0
    heard_at: float = 0


@dataclass
class _Trial:
    plan: Plan
    flows: dict[tuple[str, int], _Flow] = field(default_factory=dict)


class LiveMetrics:
    def __init__(
        self,
        run_dir: Path,
        second: str | None,
        record: RunRecord,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._second = second
        self._run_dir = run_dir
        self._run = record.run
        self._clock = clock
        self._absent = {failure.host for failure in record.absent}
        self._fleet: dict[str, Host] = {}
        self._over_verbs = record.run.transports[0] == "verbs"
        self._ports: dict[Endpoint, _Port] = {}
        self._trials: dict[int, _Trial] = {}

    def note(self, line: JournalLine) -> None:
        if isinstance(line, ProgressReported):
            self._count(line.id, line.host, line.progress.measurement.flows)
        elif isinstance(line, TrialBegan) and line.plan and line.experiment is not None:
            self._over_verbs = line.trial.transport == "verbs"
            self._trials[line.id] = _Trial(line.plan)
            for port in (port for flow in line.plan.flows for port in (flow.from_, flow.to)):
                if port not in self._ports:
                    self._ports[port] = _Port()
        elif isinstance(line, TrialEnded):
            for host, measurement in line.measurements.items():
                self._count(line.id, host, measurement.flows)
            self._trials.pop(line.id, None)
        elif isinstance(line, Host):
            self._fleet[line.name] = line
        elif isinstance(line, Absent):
            self._absent.add(line.failure.host)

    def snapshot(self, progress: float) -> Exposition:
        """Runs on a thread, so that a large fleet's file delays no barrier. It copies what `note` may resize."""
        page = Exposition(self._run.benchmark.name, "running", self._run.started_at, time.time())
        page.add(Metric.RUN_PROGRESS_RATIO, progress)
        for name in self._run.hosts:
            # A host that may yet join is neither up nor down.
            if name in self._fleet or name in self._absent:
                page.add(Metric.HOST_UP, name not in self._absent, host=name)
        if self._over_verbs:
            page.add_devices(self._fleet.copy().values())
        rates: dict[Endpoint, dict[End, float]] = defaultdict(lambda: dict.fromkeys(ENDS, 0))
        recently = self._clock() - _STALE_S
        for flow in (flow for trial in self._trials.copy().values() for flow in trial.flows.copy().values()):
            if flow.heard_at >= recently:
                for port, end in zip(flow.ports, ENDS):
                    rates[port][end] += flow.bytes_per_s
        for port, totals in self._ports.copy().items():
            page.add_ends(Metric.PORT_PAYLOAD_BYTES_TOTAL, port, totals.payload_bytes)
            page.add_ends(Metric.PORT_RATE_BYTES_PER_SECOND, port, rates[port])
            page.add(Metric.PORT_ERRORS_TOTAL, totals.errors, port)
        return page

    @contextlib.asynccontextmanager
    async def published(self, progress: Callable[[], float]) -> AsyncIterator[None]:
        """Keep the files fresh. No write outlasts this block, so none can replace the run's final metrics."""
        over = asyncio.Event()
        task = asyncio.create_task(self._publish_until(over, progress))
        try:
            yield
        finally:
            over.set()
            await task

    async def _publish_until(self, over: asyncio.Event, progress: Callable[[], float]) -> None:
        warned = False
        while not over.is_set():
            try:
                await asyncio.to_thread(self._write, progress())
            except (OSError, RdmalabError) as error:
                if not warned:
                    logging.warning("the run goes on, but its metrics cannot be written: %s", error)
                warned = True
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(over.wait(), max(INTERVAL_S, len(self._ports) / _PORTS_PER_S))

    def _write(self, progress: float) -> None:
        replace_metrics(self._run_dir / METRICS_FILE, self.snapshot(progress).render())
        copy_metrics(self._run_dir, self._second)

    def _count(self, trial_id: int, host: str, counts: Iterable[FlowCount]) -> None:
        """`counts` are totals since the trial began."""
        if (trial := self._trials.get(trial_id)) is None:
            return
        now = self._clock()
        for count in counts:
            if (flow := trial.flows.get((host, count.flow))) is None:
                planned = trial.plan.flows[count.flow]
                flow = trial.flows[host, count.flow] = _Flow((planned.from_, planned.to))
            # Prometheus would take any fall in a counter for a restart.
            more_bytes = max(0, count.bytes - flow.payload_bytes)
            more_errors = max(0, sum(count.errors.values()) - flow.errors)
            if count.measured_s > flow.measured_s:
                flow.bytes_per_s = more_bytes / (count.measured_s - flow.measured_s)
                flow.measured_s, flow.heard_at = count.measured_s, now
            flow.payload_bytes += more_bytes
            flow.errors += more_errors
            for port, end in zip(flow.ports, ENDS):
                self._ports[port].payload_bytes[end] += more_bytes
            if more_errors:
                for port in set(flow.ports):
                    self._ports[port].errors += more_errors
