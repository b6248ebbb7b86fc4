"""metrics.prom while a run is going.

All that is kept is a few numbers for each port, and each follower's latest totals, which are read only when the
file is written. To export something more of a port, give `_Port` a field and add a row to `Metric`.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from ..errors import RdmalabError
from ..model.fleet import Endpoint, Host
from ..model.plan import Credits, Plan
from ..model.record import RunRecord
from ..report.metrics_file import METRICS_FILE, copy_metrics, replace_metrics
from ..report.prometheus import ENDS, Exposition, Metric
from ..store.journal_format import Absent, JournalLine
from ..wire import control_pb2 as pb
from .incidents import Incidents

INTERVAL_S = 5
# A large fleet's file is written less often, so that it takes little of the leader's time.
_PORTS_PER_S = 250
_STALE_S = 15  # A follower that has reported nothing for this long has no rate.


@dataclass(eq=False)
class _Port:
    """By `ENDS`."""

    payload_bytes: list[int] = field(default_factory=lambda: [0, 0])
    bytes_per_s: list[int] = field(default_factory=lambda: [0, 0])
    errors: int = 0


@dataclass
class _Trial:
    plan: Callable[[], Plan]
    credits: Credits
    latest: dict[str, tuple[pb.Totals, float]] = field(
        default_factory=dict
    )  # By host, with when it was heard.


_Ports = dict[tuple[str, int], _Port]


class LiveMetrics:
    def __init__(
        self,
        run_dir: Path,
        second: str | None,
        record: RunRecord,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.incidents = Incidents()
        self._second = second
        self._run_dir = run_dir
        self._run = record.run
        self._clock = clock
        self._absent = {failure.host for failure in record.absent}
        self._fleet: dict[str, Host] = {}
        self._over_verbs = record.run.transports[0] == "verbs"
        self._ports: _Ports = defaultdict(_Port)  # What followers have finished.
        self._trials: dict[int, _Trial] = {}
        self._finished: list[tuple[Callable[[], Plan], pb.Totals, Credits]] = []  # Not yet in `_ports`.
        # Bytes move from a trial to its ports. A snapshot that missed them would make a counter fall.
        self._lock = threading.Lock()

    def note(self, line: JournalLine) -> None:
        self.incidents.note(line)
        if isinstance(line, Host):
            self._fleet[line.name] = line
        elif isinstance(line, Absent):
            self._absent.add(line.failure.host)

    def note_return(self, host: str) -> None:
        self._absent.discard(host)

    def begin(self, trial_id: int, plan: Callable[[], Plan], credits: Credits, over_verbs: bool) -> None:
        self._over_verbs = over_verbs
        with self._lock:
            self._trials[trial_id] = _Trial(plan, credits)

    def hear(self, trial_id: int, host: str, totals: pb.Totals, final: bool = False) -> None:
        if (trial := self._trials.get(trial_id)) is None:
            return
        with self._lock:
            if final:
                trial.latest.pop(host, None)
                self._finished.append((trial.plan, totals, ()))
            else:
                trial.latest[host] = totals, self._clock()

    def end(self, trial_id: int) -> None:
        with self._lock:
            if trial := self._trials.pop(trial_id, None):
                for totals, _ in trial.latest.values():
                    self._finished.append((trial.plan, totals, trial.credits))

    def snapshot(self, progress: float) -> Exposition:
        """Runs on a thread, so that a large fleet's file delays no barrier."""
        page = Exposition(self._run.benchmark.name, "running", self._run.started_at, time.time())
        page.add(Metric.RUN_PROGRESS_RATIO, progress)
        page.add_repairs(self._run.open_repairs)
        for name in self._run.hosts:
            # A host that may yet join is neither up nor down.
            if name in self._fleet or name in self._absent:
                page.add(Metric.HOST_UP, name not in self._absent, host=name)
        if self._over_verbs:
            page.add_devices(self._fleet.copy().values())
        ports: _Ports = defaultdict(_Port)
        with self._lock:
            finished, self._finished = self._finished, []
            running = [(trial, list(trial.latest.values())) for trial in self._trials.values()]
        for plan, totals, credits in finished:
            _add(self._ports, plan(), totals, credits, moving=False)
        for key, port in self._ports.items():
            ports[key] = _Port([*port.payload_bytes], errors=port.errors)
        recently = self._clock() - _STALE_S
        for trial, latest in running:
            for totals, heard_at in latest:
                _add(ports, trial.plan(), totals, trial.credits, moving=heard_at >= recently)
        for (host, rail), port in ports.items():
            end = Endpoint(host, rail)
            page.add_ends(Metric.PORT_PAYLOAD_BYTES_TOTAL, end, dict(zip(ENDS, port.payload_bytes)))
            page.add_ends(Metric.PORT_RATE_BYTES_PER_SECOND, end, dict(zip(ENDS, port.bytes_per_s)))
            page.add(Metric.PORT_ERRORS_TOTAL, port.errors, end)
        for end, outages in dict(self.incidents.port_outages).items():
            page.add(Metric.PORT_OUTAGES_TOTAL, outages, end)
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
                await asyncio.wait_for(over.wait(), max(INTERVAL_S, self._port_count() / _PORTS_PER_S))

    def _port_count(self) -> int:
        return sum(len(host.ports) for host in self._fleet.values())

    def _write(self, progress: float) -> None:
        replace_metrics(self._run_dir / METRICS_FILE, self.snapshot(progress).render())
        copy_metrics(self._run_dir, self._second)


def _add(ports: _Ports, plan: Plan, totals: pb.Totals, credits: Credits, moving: bool) -> None:
    credited = {flows[0][0]: flows for flows in credits}
    rates = totals.bytes_per_s if moving else itertools.repeat(0)
    errors = totals.errors or itertools.repeat(0)
    for counted, size, rate, failed in zip(totals.flows, totals.bytes, rates, errors):
        for flow_id, blocks in credited.get(counted) or ((counted, 1),):
            flow = plan.flows[flow_id]
            source, target = ports[flow.from_.host, flow.from_.rail], ports[flow.to.host, flow.to.rail]
            source.payload_bytes[0] += size * blocks
            target.payload_bytes[1] += size * blocks
            if rate:
                source.bytes_per_s[0] += rate * blocks
                target.bytes_per_s[1] += rate * blocks
            if failed:
                for port in {source, target}:
                    port.errors += failed
