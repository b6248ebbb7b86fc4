"""What followers tell of a running trial, as lines for the operator and as counts. It keeps no history."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, field

from ..model.counter_names import counter_kind
from ..model.fleet import Endpoint
from ..model.plan import Flow, Plan
from ..model.sightings import Break, PortRise
from ..results.outages import OutageNumbers
from ..store.journal_format import JournalLine, PhaseBegan, Sighted, TrialEnded
from ..text import counted

_MOST_LINES = 40  # At one time. A switch that dies breaks hundreds of flows.


@dataclass
class _Trial:
    plan: Plan
    started_at: float = 0
    numbers: OutageNumbers = field(default_factory=OutageNumbers)
    out: set[int] = field(default_factory=set)  # The flows that are out now.
    latest: dict[Endpoint, int] = field(default_factory=dict)  # The number of each port's latest outage.


class Incidents:
    def __init__(self) -> None:
        self.port_outages: Counter[Endpoint] = Counter()
        self._outages = 0
        self._trials: dict[int, _Trial] = {}
        self._lines: list[tuple[float, str]] = []
        self._dropped = 0

    def begin(self, trial_id: int, plan: Plan) -> None:
        if any(entry.on_error == "reconnect" for entry in plan.traffic):
            self._trials[trial_id] = _Trial(plan)
            # A counter must be there at 0, or Prometheus misses its first rise.
            self.port_outages.update({end: 0 for flow in plan.flows for end in (flow.from_, flow.to)})

    def note(self, line: JournalLine) -> None:
        if not isinstance(line, (PhaseBegan, Sighted, TrialEnded)) or line.id not in self._trials:
            return
        trial = self._trials[line.id]
        if isinstance(line, PhaseBegan):
            trial.started_at = line.started_at or 0
        elif isinstance(line, TrialEnded):
            del self._trials[line.id]
        else:
            for outage in line.sightings.breaks:
                self._take_break(trial, outage)
            for one in line.sightings.errors:
                errors = counted(one.count, f"{one.error} error")
                self._say(trial, one.at_s, f"{_name(trial.plan.flows[one.flow])}: {errors}")
            for rise in line.sightings.rises:
                self._say(trial, rise.at_s, f"{Endpoint(line.host, rise.rail)}: {_describe(rise)}")

    def say(self, text: str) -> None:
        self._lines.append((time.time(), text))

    def take_lines(self) -> list[str]:
        lines = [
            f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(at))}  {text}"
            for at, text in sorted(self._lines)
        ]
        if self._dropped:
            lines.append(f"and {self._dropped:,} more. The report playbook shows them all.")
        self._lines, self._dropped = [], 0
        return lines

    def summary(self) -> str:
        if not self._outages:
            return ""
        out = sum(len(trial.out) for trial in self._trials.values())
        return f"{counted(self._outages, 'outage')} so far" + (
            f", {counted(out, 'flow')} out now" if out else ""
        )

    def _take_break(self, trial: _Trial, outage: Break) -> None:
        flow = trial.plan.flows[outage.flow]
        if flow.id not in trial.out:  # A short outage may be over by the time that it is first told.
            trial.out.add(flow.id)
            before, number = trial.numbers.count, trial.numbers.number_of(flow, outage.start_s)
            self._outages += trial.numbers.count - before
            for end in {flow.from_, flow.to}:
                self.port_outages[end] += trial.latest.get(end) != number
                trial.latest[end] = number
            self._say(trial, outage.start_s, f"{_name(flow)} is out: {outage.cause}")
        if outage.length_s is not None:
            trial.out.remove(flow.id)
            self._say(
                trial,
                outage.start_s + outage.length_s,
                f"{_name(flow)} is back after {outage.length_s:.1f} s",
            )

    def _say(self, trial: _Trial, at_s: float, text: str) -> None:
        if len(self._lines) < _MOST_LINES:
            self._lines.append((trial.started_at + at_s, text))
        else:
            self._dropped += 1


def _name(flow: Flow) -> str:
    return f"{flow.from_} -> {flow.to}"


def _describe(rise: PortRise) -> str:
    if kind := counter_kind(rise.name):
        return f"{rise.name} rose by {rise.count:,} ({kind.meaning})"
    return rise.name if rise.count == 1 else f"{rise.name}, {rise.count:,} times"
