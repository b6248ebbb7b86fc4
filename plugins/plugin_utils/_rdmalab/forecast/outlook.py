"""How much of a run is done, and how long the rest will take. No I/O.

A step takes its planned traffic and some overhead, which is taken to be the mean of the steps so far. So the
estimate also learns how long an entry needs that ends at a count.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Callable

from ..model.benchmark import Experiment
from ..model.plan import Trial, traffic_s
from ..text import counted, rough_time

# A step that is this late may be stuck, so no time is promised.
_OVERDUE_S = 30
_LOADS: dict[str | None, str] = {"duplex": "loading ports both ways at once", "fill": "filling the uplinks"}


@dataclass
class _Course:
    """One experiment that has not ended."""

    steps: int | None
    step_s: float  # Planned traffic.
    timed: bool
    done: int = 0
    recheck: Trial | None = None  # One of the latest step, once a scan is past its rounds.
    step_began_at: float | None = None


class Outlook:
    def __init__(
        self, experiments: Sequence[Experiment], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._experiments = experiments
        self._clock = clock
        self._courses: dict[int | None, _Course] = {}
        self._began_at: float | None = None
        self._overhead_s = 0.0
        self._steps_run = 0
        self._carried_s = 0.0  # What an earlier run has done for this one.

    def expect(self, steps: Mapping[int, int | None]) -> None:
        """`steps` has the forecast's known steps, for each experiment that is still to run."""
        self._began_at = self._clock()
        for index, experiment in enumerate(self._experiments):
            step_s = traffic_s(experiment.traffic)
            if index in steps:
                timed = all(entry.duration_s is not None for entry in experiment.traffic)
                self._courses[index] = _Course(steps[index], step_s, timed)
            else:
                self._carried_s += step_s

    def begin_step(self, experiment: int | None, trials: Sequence[Trial]) -> None:
        if (course := self._courses.get(experiment)) and trials:
            if trials[0].purpose == "traffic":  # A burn-in may go on in a further leg, or have been resumed.
                self._carried_s += 0 if course.done else course.step_s - trials[0].traffic_s
                course.steps = course.done + 1
            course.step_s, course.step_began_at = trials[0].traffic_s, self._clock()
            course.recheck = trials[0] if trials[0].purpose == "recheck" else course.recheck

    def end_step(self, experiment: int | None) -> None:
        if (course := self._courses.get(experiment)) and course.step_began_at is not None:
            self._overhead_s += max(0, self._clock() - course.step_began_at - course.step_s)
            self._steps_run += 1
            course.done, course.step_began_at = course.done + 1, None

    def carry_step(self, experiment: int | None) -> None:
        if course := self._courses.get(experiment):
            course.done += 1
            self._carried_s += course.step_s

    def end(self, experiment: int) -> None:
        self._courses.pop(experiment, None)

    def step_text(self, experiment: int) -> str:
        course, asked = self._courses.get(experiment), self._experiments[experiment]
        if course is None or not (asked.is_scan or asked.search):
            return ""
        if course.recheck:
            return self._recheck_text(course, course.recheck)
        if course.steps is None:
            return f"step {course.done + 1:,}"
        return f"step {min(course.done + 1, course.steps):,} of {'at most ' if asked.search else ''}{course.steps:,}"

    def _recheck_text(self, course: _Course, trial: Trial) -> str:
        """What it finds may bring more rechecks, so the time is only that of those now planned."""
        if trial.suspects:
            what = f"rechecking {counted(trial.suspects, 'suspect')}"
        else:
            what = _LOADS.get(trial.load, "watching ports for longer")
        spent_s = 0 if course.step_began_at is None else self._clock() - course.step_began_at
        step_s = course.step_s + self._overhead_s / max(1, self._steps_run)
        left_s = trial.steps_after * step_s + max(1, step_s - spent_s)
        return f"{what}, about {rough_time(math.ceil(left_s))} left for that"

    def left_s(self) -> float | None:
        """None while some experiment's length cannot be known. A scan's rechecks count only once they begin."""
        courses = self._courses.values()
        if any(one.steps is None or one.recheck or not (one.timed or self._steps_run) for one in courses):
            return None
        overhead_s, now = self._overhead_s / max(1, self._steps_run), self._clock()
        each_s = []
        for course in courses:
            step_s = course.step_s + overhead_s
            spent_s = 0 if course.step_began_at is None else now - course.step_began_at
            if spent_s > step_s + _OVERDUE_S:
                return None
            each_s.append(max(0, ((course.steps or 0) - course.done) * step_s - min(step_s, spent_s)))
        at_once = sum(course.step_began_at is not None for course in courses)
        return max(sum(each_s) / max(1, at_once), *each_s, 0)

    def share_done(self) -> float:
        """Of the time, where that is known, and otherwise of the experiments."""
        if self._began_at is None:
            return 0
        left_s, spent_s = self.left_s(), self._clock() - self._began_at + self._carried_s
        if left_s is None or not spent_s + left_s:
            return 1 - len(self._courses) / max(1, len(self._experiments))
        return spent_s / (spent_s + left_s)

    def text(self) -> str:
        left_s = self.left_s()
        if not left_s:
            return ""
        return f"{math.floor(100 * self.share_done())}% done, about {rough_time(math.ceil(left_s))} left"
