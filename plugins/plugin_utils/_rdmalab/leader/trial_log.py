"""What becomes of one trial's news: it goes to the journal unread, and is kept only if it steers later trials."""

from __future__ import annotations

import functools
from typing import Callable

from .. import codec
from ..model.measurement import Measurement
from ..model.plan import Credits, Plan, Trial
from ..model.record import Failure, Outcome, Phase
from ..model.sightings import Sightings
from ..store.journal_format import (
    Measured,
    PhaseBegan,
    Planned,
    SecondsReported,
    Sighted,
    TrialEnded,
    encode_around,
)
from ..store.seconds import JoinedSeconds
from ..wire import control_pb2 as pb
from .live_metrics import LiveMetrics
from .recorder import Recorder


class TrialLog:
    def __init__(
        self,
        trial_id: int,
        trial: Trial,
        plan: Plan | None,
        credits: Credits,
        recorder: Recorder,
        metrics: LiveMetrics,
    ) -> None:
        self.failure: Failure | None = None
        self._id = trial_id
        self.trial = trial
        self._plan: Callable[[], Plan] | None = (lambda: plan) if plan else None
        self._credits = credits
        self._recorder = recorder
        self._metrics = metrics
        self._bytes_per_s: dict[str, int] = {}  # This and the next two are by host.
        self._measurements: dict[str, bytes] = {}
        self._seconds: dict[str, list[bytes]] = {}
        self._batches: dict[str, int] = {}  # The number of each host's latest sightings.
        self._started_at: float | None = None
        self._start_spread_s: float | None = None
        self._members_plan = b""
        self._begin_metrics()
        if plan:
            metrics.incidents.begin(trial_id, plan)

    @property
    def gbps(self) -> float:
        """The sum of each living flow's last whole second."""
        return sum(self._bytes_per_s.values()) * 8 / 1e9

    def take_plan(self, plan_json: bytes) -> bool:
        """Take a member's own plan. Return whether it agrees with any other's."""
        if not self._members_plan:
            # It is read only when it is needed, which is on another thread.
            self._plan, self._members_plan = functools.cache(lambda: codec.loads(Plan, plan_json)), plan_json
            self._recorder.write_encoded(encode_around(Planned, "plan", plan_json, id=self._id))
            self._begin_metrics()
        return plan_json == self._members_plan

    def joins(self, flow_id: int, host: str, peer: str) -> bool:
        """Whether that flow runs between these two hosts."""
        flows = self._plan().flows[flow_id : flow_id + 1] if self._plan else ()
        return any({flow.from_.host, flow.to.host} == {host, peer} for flow in flows)

    def phase_began(self, phase: Phase, started_at: float | None) -> None:
        self._recorder.write(PhaseBegan(self._id, phase, started_at))

    def progress(self, host: str, progress: pb.Progress) -> None:
        self._take_seconds(host, progress.seconds)
        self._take_sightings(host, progress)
        self._bytes_per_s[host] = progress.bytes_per_s
        self._metrics.hear(self._id, host, progress.totals)

    def finished(self, host: str, measurement_json: bytes, progress: pb.Progress) -> None:
        self._take_seconds(host, progress.seconds)
        self._take_sightings(host, progress)
        self._bytes_per_s.pop(host, None)
        if measurement_json:
            self._recorder.write_encoded(
                encode_around(Measured, "measurement", measurement_json, id=self._id, host=host)
            )
            self._metrics.hear(self._id, host, progress.totals, final=True)
            if self.trial.steers:
                self._measurements[host] = measurement_json

    def save_log(self, host: str, text: str) -> None:
        self._recorder.save_log(host, text)

    def end(
        self, failure: Failure | None, started_at: float | None = None, start_spread_s: float | None = None
    ) -> TrialLog:
        self.failure, self._started_at, self._start_spread_s = failure, started_at, start_spread_s
        self._recorder.write(TrialEnded(self._id, failure, started_at, start_spread_s))
        self._metrics.end(self._id)
        return self

    def outcome(self) -> Outcome:
        """This reads the measurements, so keep it off the event loop."""
        measurements = {}
        for host in self.trial.hosts:
            text = self._measurements.get(host)
            measured = codec.loads(Measurement, text) if text else None
            if host in self._seconds:
                joined = JoinedSeconds()
                for piece in self._seconds[host]:
                    joined.add(piece)
                measured = joined.measurement(measured, self._credits)
            if measured:
                measurements[host] = measured
        return Outcome(
            self.trial,
            self._plan() if self._plan else None,
            measurements,
            self.failure,
            self._started_at,
            self._start_spread_s,
        )

    def _begin_metrics(self) -> None:
        if self._plan and self.trial.purpose != "probe":
            self._metrics.begin(self._id, self._plan, self._credits, self.trial.transport == "verbs")

    def _take_sightings(self, host: str, progress: pb.Progress) -> None:
        for batch in progress.sightings:
            if batch.number > self._batches.get(host, 0):
                self._batches[host] = batch.number
                self._recorder.write(Sighted(self._id, host, codec.loads(Sightings, batch.sightings)))

    def _take_seconds(self, host: str, piece: bytes) -> None:
        if piece:
            self._recorder.write(SecondsReported.of(self._id, host, piece))
            if self.trial.steers:
                self._seconds.setdefault(host, []).append(piece)
