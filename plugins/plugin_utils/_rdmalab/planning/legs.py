"""A burn-in that goes on after a host is lost or has come back, or after the run was interrupted.

A trial cannot change its team. So the experiment goes on in a new trial, a leg, with the hosts that are there and for
the seconds that are left. A leg counts only until its lost host was last heard, since that host's partners stood idle
from then on. results/legs.py joins the legs again, and tells the length of each from the duration of the next.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from ..model.benchmark import Experiment
from ..model.plan import Trial
from ..model.record import Failure, Outcome
from ..model.steps import Steps

# What ends a leg so that a host can rejoin.
REGROUPING = Failure("traffic", "the traffic was stopped so that a host could rejoin", cancelled=True)


@dataclass
class Attendance:
    """The leader keeps it up to date. Times are Unix times."""

    last_heard: dict[str, float] = field(default_factory=dict)  # Of each host that is absent.
    regrouped_at: float = 0


def can_run_in_legs(experiment: Experiment) -> bool:
    """All its flows must reconnect, and be measured over the same time."""
    windows = {(entry.delay_s, entry.warmup_s, entry.duration_s) for entry in experiment.traffic}
    reconnects = all(entry.on_error == "reconnect" for entry in experiment.traffic)
    return reconnects and len(windows) == 1 and not experiment.search


def leg_steps(whole: Trial, attendance: Attendance, interrupted: Outcome | None) -> Steps:
    trial: Trial | None = whole
    unfit: set[str] = set()
    if interrupted:
        trial = _next_leg(whole, interrupted, _seconds_counted(interrupted), {*attendance.last_heard})
    while trial:
        (outcome,) = yield [trial]
        failure, absent = outcome.failure, attendance.last_heard.copy()
        if failure == REGROUPING:
            stopped_at = attendance.regrouped_at
        elif failure is None or failure.cancelled or failure.host is None:
            return
        elif failure.host in absent:
            stopped_at = absent[failure.host]
        elif trial is whole or outcome.started_at is not None or failure.host in unfit:
            return
        else:
            # A port that has gone down since the first leg cannot be set up, and must not end the others' night.
            unfit.add(failure.host)
            stopped_at = 0
        entry = trial.traffic[0]
        done_s = stopped_at - outcome.started_at - entry.delay_s - entry.warmup_s if outcome.started_at else 0
        trial = _next_leg(whole, outcome, done_s, {*absent, *unfit})


def _seconds_counted(outcome: Outcome) -> float:
    """Those that the journal has of every flow."""
    counted = {flow.id: 0.0 for flow in outcome.plan.flows if not flow.untested} if outcome.plan else {}
    for count in (count for measured in outcome.measurements.values() for count in measured.flows):
        counted[count.flow] = max(counted[count.flow], count.measured_s)
    return min(counted.values(), default=0)


def _next_leg(whole: Trial, last: Outcome, done_s: float, without: set[str]) -> Trial | None:
    duration_s = last.trial.traffic[0].duration_s or 0
    # Whole seconds, so that the legs' series line up. At least one is left, so that the experiment ends well.
    left_s = duration_s - max(0, math.floor(min(done_s, duration_s - 1)))
    hosts = tuple(host for host in whole.hosts if host not in without)
    if len(hosts) < 2:
        return None
    # A ring closes round the gap. Other patterns choose by position, and so keep their pairs.
    closes = all(entry.traits.pairing == "ring" for entry in whole.traffic)
    traffic = tuple(replace(entry, delay_s=0, duration_s=left_s) for entry in whole.traffic)
    return replace(whole, traffic=traffic, hosts=hosts if closes else whole.hosts)
