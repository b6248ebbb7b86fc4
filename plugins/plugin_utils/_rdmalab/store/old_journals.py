"""Brings the lines of an older journal up to date, while they are still plain JSON values.

Format 1: a scan's trials have no step number, a recheck is called `retest`, and a run's end has no time.
Formats 1 and 2: an `Interval` line holds a measurement so far, without the seconds that earlier ones held.
`TrialEnded` holds the final measurements.
Format 3 lacks only some kinds of line.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

_Plain = dict[str, Any]


class Migration:
    """Takes the lines of one journal, in order."""

    def __init__(self, format_number: int) -> None:
        self._format = format_number
        self._steps: dict[int, _StepCounter] = defaultdict(_StepCounter)  # By experiment.
        self._seconds: dict[
            int, dict[tuple[str, int], list[Any]]
        ] = {}  # By trial, and then by host and flow.

    def lines(self, name: str, plain: _Plain) -> Iterator[tuple[str, _Plain]]:
        """The lines of today's format that stand for this one, each with the name of its kind."""
        if self._format <= 1:
            self._from_format_1(name, plain)
        if self._format <= 2:
            yield from self._from_format_2(name, plain)
        else:
            yield name, plain

    def _from_format_1(self, name: str, plain: _Plain) -> None:
        if name == "TrialBegan" and (trial := plain["trial"])["purpose"] in ("scan", "retest"):
            trial["purpose"] = "scan" if trial["purpose"] == "scan" else "recheck"
            trial["step"] = self._steps[plain["experiment"]].step_of(plain["id"], trial)
        elif name == "RunEnded":
            plain["ended_at"] = None

    def _from_format_2(self, name: str, plain: _Plain) -> Iterator[tuple[str, _Plain]]:
        if name == "Interval":
            host, measurement = plain["host"], plain["progress"]["measurement"]
            known = self._seconds.setdefault(plain["id"], {})
            for count, skipped in zip(measurement["flows"], plain["progress"]["skipped"]):
                earlier = known.get((host, count["flow"]), [])
                count["seconds"] = known[host, count["flow"]] = earlier[:skipped] + count["seconds"]
            yield "Measured", {"id": plain["id"], "host": host, "measurement": measurement}
            return
        if name == "TrialEnded":
            self._seconds.pop(plain["id"], None)
            for host, measurement in plain["measurements"].items():
                yield "Measured", {"id": plain["id"], "host": host, "measurement": measurement}
        yield name, plain


class _StepCounter:
    """No host was in two trials of one step, and each recheck ran alone."""

    def __init__(self) -> None:
        self._step = -1
        self._trial_ids: set[int] = set()
        self._busy: set[str] = set()

    def step_of(self, trial_id: int, trial: _Plain) -> int:
        if trial_id not in self._trial_ids:  # Otherwise it is another attempt at the same trial.
            if not self._busy or trial["purpose"] == "recheck" or self._busy.intersection(trial["hosts"]):
                self._step, self._trial_ids, self._busy = self._step + 1, set(), set()
            self._trial_ids.add(trial_id)
            self._busy.update(trial["hosts"])
        return self._step
