"""What a scan will take on a healthy fleet, worked out before any traffic."""

from __future__ import annotations

import random
from dataclasses import dataclass

from ..blame.survey import Survey
from ..model.benchmark import Transport
from ..model.plan import Trial
from .cover import Cover
from .rounds import QUICK_PARTNERS, full_rounds
from .steps import round_steps, trials_of
from .watches import WATCH_S, needs_watching

_TRACED_COVER_STEPS = 12  # Routes that need a trace are not known in advance. This is a usual number.


@dataclass(frozen=True)
class Forecast:
    trial: Trial  # Every pair's is like this one.
    trials: int
    steps: int
    traffic_s: float
    links_covered: int | None  # None unless it covers switch links by routes that are already known.


def forecast(survey: Survey, transport: Transport) -> Forecast:
    entry, hosts, routing, draw = survey.entry, survey.hosts, survey.routing, random.Random(1)
    trial = next(trials_of(next(round_steps(survey, None, draw)), 0, survey, transport, draw))
    turns, pairs, covered = 2 * len(survey.capacities.turns), len(hosts.racks) // 2, None
    if entry.mode == "full":
        rounds = full_rounds(hosts)
        steps, trials = turns * len(rounds), turns * sum(map(len, rounds))
    elif entry.mode == "cover" and routing.fabric and routing.by_tables:
        planned = list(Cover(survey, routing.fabric.links, list(survey.capacities.ports), draw).steps())
        covered = len(
            {link for step in planned for one in step.transfers for link in routing.route(one) or ()}
        )
        steps = turns + len(planned)
        trials = steps * pairs
    else:
        traced = entry.mode == "cover" and routing.by_traces
        steps = _TRACED_COVER_STEPS if traced else turns * min(QUICK_PARTNERS, len(hosts.racks) - 1)
        trials = steps * pairs
    step_s = max(one.delay_s + one.warmup_s + (one.duration_s or 0) + one.cooldown_s for one in trial.traffic)
    traffic_s = steps * step_s
    if needs_watching(entry, steps // turns):
        traffic_s += turns * (step_s - (entry.duration_s or 0) + WATCH_S)
        steps, trials = steps + turns, trials + turns * pairs
    return Forecast(trial, trials, steps, traffic_s, covered)
