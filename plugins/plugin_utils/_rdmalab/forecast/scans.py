"""The size of a scan on a healthy fleet, worked out before any traffic."""

from __future__ import annotations

import random
from dataclasses import dataclass, replace

from ..blame.survey import Survey
from ..model.benchmark import Entry
from ..model.plan import traffic_s
from ..scan.cover import Cover
from ..scan.packing import PlannedStep
from ..scan.rounds import QUICK_PARTNERS
from ..scan.steps import pair_traffic, plain_rounds
from ..scan.watches import WATCH_S, needs_watching

# Making the rounds costs the square of the number of hosts, so those of a larger fleet are only counted.
_MOST_PAIRED_HOSTS = 128
_USUAL_COVER_STEPS = 12  # For routes that are not known in advance.


@dataclass(frozen=True)
class ScanSize:
    """What a scan's hosts, ports and mode decide. The times come from its entry."""

    steps: int
    flows: int  # One for each direction of each pair, on each rail.
    round_steps: int  # Each round takes a step for each direction and each turn of the ports.
    round_flows: int
    links_covered: int | None = None  # None unless it covers switch links by routes that are already known.

    def watches(self, entry: Entry) -> bool:
        """Whether one long round follows the others, since each port has had too few readings."""
        return needs_watching(entry, self.steps // self.round_steps)

    def traffic_s(self, entry: Entry) -> float:
        step_s = traffic_s(pair_traffic(entry, PlannedStep()))
        watch_s = (
            traffic_s(pair_traffic(entry, PlannedStep(duration_s=WATCH_S))) if self.watches(entry) else 0
        )
        return self.steps * step_s + self.round_steps * watch_s


def scan_size(survey: Survey) -> ScanSize:
    """With forwarding tables in the survey, `cover` is really planned, which is slow on a large fabric."""
    capacities, routing, hosts = survey.capacities, survey.routing, len(survey.hosts.racks)
    rails, round_steps = len(capacities.rails), 2 * len(capacities.turns)
    one_round = ScanSize(round_steps, 2 * rails * (hosts // 2), round_steps, 2 * rails * (hosts // 2))
    if survey.entry.mode != "cover" or (routing.fabric and not routing.trusted):
        rounds, pairs = _rounds_and_pairs(survey)
        return replace(one_round, steps=rounds * round_steps, flows=2 * rails * pairs)
    if not (routing.fabric and routing.by_tables):
        return replace(
            one_round, steps=_USUAL_COVER_STEPS, flows=one_round.flows * _USUAL_COVER_STEPS // round_steps
        )
    steps = list(Cover(survey, routing.fabric.links, list(capacities.ports), random.Random(1)).steps())
    transfers = [one for step in steps for one in step.transfers]
    links = {link for one in transfers for link in routing.route(one) or ()}
    return replace(
        one_round,
        steps=round_steps + len(steps),
        flows=one_round.flows + len(transfers),
        links_covered=len(links),
    )


def _rounds_and_pairs(survey: Survey) -> tuple[int, int]:
    count, racks = len(survey.hosts.racks), survey.hosts.rack_sizes.values()
    if 1 < count <= _MOST_PAIRED_HOSTS:
        rounds = plain_rounds(survey)
        return len(rounds), sum(map(len, rounds))
    everyone, within = count * (count - 1) // 2, sum(size * (size - 1) // 2 for size in racks)
    pairs = {"all": everyone, "within_rack": within, "across_racks": everyone - within}[survey.hosts.scope]
    if survey.entry.mode != "full":
        return QUICK_PARTNERS, min(pairs, QUICK_PARTNERS * (count // 2))
    group = max(racks, default=0) if survey.hosts.scope == "within_rack" else count
    return group - 1 + group % 2, pairs
