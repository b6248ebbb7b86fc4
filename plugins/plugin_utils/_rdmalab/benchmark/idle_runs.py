"""An entry's idle run: an earlier experiment in which the same entry ran alone.

A benchmark may have such an experiment itself. Where `probes` or a limit `of idle` needs one that it lacks, one
is added. The loader and the verdicts both use IdleRuns, so they agree on which experiment that is.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import RdmalabError
from ..model.benchmark import Entry, Expectation, Experiment
from .problems import Problems


class Probed(NamedTuple):
    experiment: Experiment
    probes: tuple[str, ...]  # The entries that `probes` names.
    place: str  # Of what asks for idle runs.


class IdleRuns:
    """Is told of a run's experiments in order, and remembers those in which an entry had the fabric to itself."""

    def __init__(self) -> None:
        self._places: dict[object, int] = {}

    def add(self, experiment: Experiment, place: int) -> None:
        if _is_alone(experiment) and not _obstacle(experiment, experiment.traffic[0]):
            self._places[_identity(experiment, experiment.traffic[0])] = place

    def of(self, experiment: Experiment) -> dict[str, int]:
        """The place of each entry's latest idle run, for those that have one."""
        if _is_alone(experiment):
            return {}
        return {
            entry.name: place
            for entry in experiment.traffic
            if not _obstacle(experiment, entry)
            and (place := self._places.get(_identity(experiment, entry))) is not None
        }


def with_idle_runs(asked: Sequence[Probed], problems: Problems) -> list[Experiment]:
    """Return the experiments, with each idle run that is missing before the first one that needs it."""
    compared = {
        comparison
        for one in asked
        if not _is_alone(one.experiment)
        for entry in _compared(one)
        for comparison in _comparisons(one.experiment, entry)
    }
    idle = IdleRuns()
    experiments: list[Experiment] = []
    together: list[Experiment] = []  # These overlap, and an idle run among them would keep them apart.
    for one in asked:
        experiment = one.experiment
        if not experiment.overlap:
            experiments += together
            together = []
        for entry in _compared(one):
            with problems.at(one.place):
                _check(one, entry, _comparisons(experiment, entry) <= compared, problems)
                if _is_alone(experiment):
                    # A limit that all experiments share says nothing of the idle run itself.
                    experiment = dataclasses.replace(
                        experiment, expect=tuple(_not_of_idle(experiment.expect))
                    )
                elif entry.name not in idle.of(experiment):
                    experiments.append(_alone(experiment, entry))
                    idle.add(experiments[-1], len(experiments) - 1)
        idle.add(experiment, len(experiments))
        (together if experiment.overlap else experiments).append(experiment)
    return [*experiments, *together]


def covered_s(spans: Sequence[tuple[float, float]], start_s: float, end_s: float) -> float:
    """How much of the time from `start_s` to `end_s` lies within any of the spans."""
    total_s, reached_s = 0.0, start_s
    for first, last in sorted(spans):
        total_s += max(0, min(last, end_s) - max(first, reached_s))
        reached_s = max(reached_s, min(last, end_s))
    return total_s


def _is_alone(experiment: Experiment) -> bool:
    return len(experiment.traffic) == 1 and not experiment.overlap


def _identity(experiment: Experiment, entry: Entry) -> object:
    """The seed counts, because it draws the flow labels and so chooses the routes."""
    return repr(entry), experiment.placement.hosts, experiment.seed


def _not_of_idle(expect: Sequence[Expectation]) -> Iterator[Expectation]:
    for one in expect:
        least, most = (
            None if limit and limit.percent_of == "idle" else limit for limit in (one.min, one.max)
        )
        if least or most:
            yield dataclasses.replace(one, min=least, max=most)


def _comparisons(experiment: Experiment, entry: Entry) -> set[object]:
    """The entry, and each of its limits of idle."""
    identity = _identity(experiment, entry)
    return {
        identity,
        *(
            (identity, one)
            for one in experiment.expect
            if one.entry == entry.name and one.is_relative_to("idle")
        ),
    }


def _compared(one: Probed) -> Iterator[Entry]:
    names = {*one.probes, *(limit.entry for limit in one.experiment.expect if limit.is_relative_to("idle"))}
    return (entry for entry in one.experiment.traffic if entry.name in names)


def _obstacle(experiment: Experiment, entry: Entry) -> str | None:
    if entry.traits.is_scan:
        return "it is a scan, which has no load beside it. Use `floor`, or a percentage of link or median"
    if experiment.search and experiment.search.entry == entry.name:
        return "`search` varies its rate. Compare another entry, or sweep the rate"
    if experiment.placement.count not in (None, len(experiment.placement.hosts)):
        return "with `count`, the two runs could get different hosts. Name the hosts in `hosts`"
    return None


def _check(one: Probed, entry: Entry, is_compared_elsewhere: bool, problems: Problems) -> None:
    experiment = one.experiment
    obstacle = _obstacle(experiment, entry)
    if not obstacle and _is_alone(experiment) and not is_compared_elsewhere:
        obstacle = "nothing runs beside it. Add an entry for the load"
    loads = [_sending_s(other) for other in experiment.traffic if other is not entry]
    start_s = entry.delay_s + entry.warmup_s
    end_s = start_s + (entry.duration_s or math.inf)
    if not obstacle and loads and not any(first < end_s and last > start_s for first, last in loads):
        obstacle = "no other entry runs while it is measured. Change `delay` or `duration`"
    if obstacle:
        raise RdmalabError(f"{entry.name!r} cannot be compared with idle, because {obstacle}")
    if loads and entry.duration_s and covered_s(loads, start_s, end_s) < entry.duration_s - 1e-6:
        problems.warn(
            one.place,
            f"{entry.name!r} is measured for a while with no load beside it, so the load's impact will look "
            "smaller than it is: check `delay` and `duration`",
        )


def _sending_s(entry: Entry) -> tuple[float, float]:
    """When it begins to send, and the latest that it can end."""
    return entry.delay_s, entry.delay_s + entry.warmup_s + (entry.duration_s or math.inf) + entry.cooldown_s


def _alone(experiment: Experiment, entry: Entry) -> Experiment:
    others = tuple(f"{other.name}." for other in experiment.traffic if other is not entry)
    return dataclasses.replace(
        experiment,
        name=f"{experiment.name} ({entry.name} alone)",
        traffic=(entry,),
        point={
            key: value
            for key, value in experiment.point.items()
            if key.startswith(f"{entry.name}.") or not key.startswith(others)
        },
        overlap=False,
        expect=(),
        search=None,
    )
