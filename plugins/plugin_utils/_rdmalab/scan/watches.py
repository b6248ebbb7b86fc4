"""Long steps that watch ports for stalls. blame/scan_stalls.py judges them."""

from __future__ import annotations

import itertools
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from ..blame.crossings import Crossing
from ..blame.grading import Grading
from ..blame.scan_readings import Reading
from ..blame.scan_stalls import collapsing_too_often, unsettled_stallers
from ..blame.survey import Survey
from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from .packing import PlannedStep, on_rails

WATCH_S = 11
_ENOUGH_READINGS = 40  # Among so many short ones, a collapse in every ten seconds would show.
_MOST_WATCHES = 10
_PARTNERS_TRIED = 32


def first_watch_steps(survey: Survey, draw: random.Random) -> Iterator[PlannedStep]:
    ports = [
        place
        for place, readings in survey.through.items()
        if place.kind == "port" and needs_watching(survey.entry, len(readings))
    ]
    yield from _watch(survey, ports, draw)


def needs_watching(entry: Entry, readings: int) -> bool:
    """A scan with a `duration` under a second is meant to be brief, and is not watched."""
    return 1 <= (entry.duration_s or 0) < WATCH_S - 1 and readings < _ENOUGH_READINGS


def watch_steps(
    survey: Survey, grading: Grading, blamed: Collection[Reading], draw: random.Random
) -> Iterator[PlannedStep]:
    """The caller adds each step's outcomes to the survey before it asks for the next."""
    grading.update()
    blamed_ports = {
        port
        for port in survey.through
        if port.kind == "port" and all(one in blamed for one in survey.through[port])
    }
    unlikely = (
        collapsing_too_often(survey, grading.marks, blamed) if (survey.entry.duration_s or 0) >= 1 else []
    )
    for number in range(_MOST_WATCHES):
        stalling = unsettled_stallers(survey, blamed)
        watched = [
            port for port in dict.fromkeys(stalling + unlikely * (number == 0)) if port not in blamed_ports
        ]
        steps = _watch(survey, watched, draw, avoid={port.ports[0] for port in (*watched, *blamed_ports)})
        if not steps:
            return
        yield from steps


def _watch(
    survey: Survey, ports: Iterable[Crossing], draw: random.Random, avoid: Collection[Endpoint] = ()
) -> list[PlannedStep]:
    """Long steps for these ports. Collisions do no harm, since a stall is a change within one reading."""
    wanted: dict[tuple[str, bool, tuple[int, ...]], set[int]] = defaultdict(set)
    for port in ports:
        end = port.ports[0]
        wanted[end.host, port.sends, survey.turn_of(end.rail)].add(end.rail)
    hosts = [host for host in survey.hosts.racks if host in survey.fleet and host not in survey.broken_off]
    steps: list[PlannedStep] = []
    while wanted:
        step = PlannedStep(duration_s=WATCH_S)
        free = dict.fromkeys(draw.sample(hosts, len(hosts)))
        for host, sends, turn in list(wanted):
            rails = wanted.get((host, sends, turn))
            if not rails or step.is_busy(host):
                continue
            partner = _partner(survey, host, sends, rails, free, avoid, wanted)
            if partner is None and step.transfers:
                continue
            del wanted[host, sends, turn]
            if partner is not None:
                del free[host], free[partner]
                rails |= set() if avoid else wanted.pop((partner, not sends, turn), set())
                pair = (host, partner) if sends else (partner, host)
                step.add(on_rails(*pair, sorted(rails), survey))
        if step.transfers:
            steps.append(step)
    return steps


def _partner(
    survey: Survey,
    host: str,
    sends: bool,
    rails: Collection[int],
    free: Collection[str],
    avoid: Collection[Endpoint],
    wanted: Collection[tuple[str, bool, tuple[int, ...]]],
) -> str | None:
    """For a suspect, a near one. Otherwise one that needs this watch too, and was its partner in the rounds."""
    rail = min(rails)
    readings = survey.through[survey.port(Endpoint(host, rail), sends)]
    watched_with = [one.hosts[sends] for one in readings if one.measured_s >= 2]
    met = [one.hosts[sends] for one in readings[:_PARTNERS_TRIED]]
    near = [end.host for end in survey.neighbours(Endpoint(host, rail))[:_PARTNERS_TRIED]] if avoid else []
    choices = (
        other
        for other in itertools.chain(near, met, free)
        if other in free and survey.hosts.allows(host, other)
    )

    def drawbacks(other: str) -> tuple[object, ...]:
        unfit = sum(
            Endpoint(other, one) in avoid or Endpoint(other, one) not in survey.capacities.ports
            for one in rails
        )
        return (
            unfit,
            survey.capacities.has_rates and other not in near,
            watched_with.count(other),
            not avoid and (other, not sends, survey.turn_of(rail)) not in wanted,
        )

    return (
        min(itertools.islice(choices, 2 * _PARTNERS_TRIED), key=drawbacks, default=None)
        if host in free
        else None
    )
