"""Short trials that only trace many flow labels, to learn which label takes a flow over which switch links."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Iterator

from ..blame.crossings import Transfer
from ..blame.survey import Survey
from ..model.fleet import Endpoint
from ..model.topology import Link
from .packing import PlannedStep
from .rounds import spread_pairs

LABELS_FOR_EACH_FLOW = 16
MOST_TRACING_ROUNDS = 12  # Within rails, and again across them.
_BARREN_ROUNDS = 2  # After so many in a row that found no new link, the rest are out of reach.
_PAIRS_FOR_A_SUSPECT = 6


def tracing_steps(survey: Survey, draw: random.Random) -> Iterator[PlannedStep]:
    """Go on until every link has been seen, across rails if that is needed."""
    routing = survey.routing
    assert routing.fabric
    links = len(routing.fabric.links)
    for crossing in (False, True)[: len(survey.capacities.rails)]:
        yield from _rounds(survey, lambda: links - routing.traced_links, crossing, _BARREN_ROUNDS, draw)


def suspect_tracing_steps(
    survey: Survey, links: Collection[Link], draw: random.Random
) -> Iterator[PlannedStep]:
    """A link is told from its neighbours, and then named, by flows between several pairs of ports."""

    def wanted() -> int:
        return sum(max(0, _PAIRS_FOR_A_SUSPECT - survey.routing.pairs_traced_over(link)) for link in links)

    if survey.capacities.rails[1:]:
        yield from _round(survey, 1, draw)
    yield from _rounds(survey, wanted, False, 2 * _BARREN_ROUNDS, draw)


def _rounds(
    survey: Survey, wanted: Callable[[], int], crossing: bool, most_barren: int, draw: random.Random
) -> Iterator[PlannedStep]:
    barren = 0
    for number in range(MOST_TRACING_ROUNDS):
        before = wanted()
        if not before or barren >= most_barren:
            return
        yield from _round(survey, 1 + number % (len(survey.capacities.rails) - 1) if crossing else 0, draw)
        barren = 0 if wanted() < before else barren + 1


def _round(survey: Survey, shift: int, draw: random.Random) -> Iterator[PlannedStep]:
    """Random pairs in both directions, with the receiver `shift` rails further."""
    rails, pairs = survey.capacities.rails, spread_pairs(survey.hosts, draw)
    for directed in (pairs, [(b, a) for a, b in pairs]):
        wanted = (
            Transfer(Endpoint(a, rail), Endpoint(b, rails[(place + shift) % len(rails)]))
            for a, b in directed
            for place, rail in enumerate(rails)
        )
        step = PlannedStep(purpose="trace").add(one for one in wanted if _is_joined(survey, one))
        if step.transfers:
            yield step


def _is_joined(survey: Survey, transfer: Transfer) -> bool:
    """Whether both ports work, and switch cables lead from the one's leaf to the other's."""
    fabric, ports = survey.routing.fabric, survey.capacities.ports
    ends = [fabric.switch_port(end) if fabric and end in ports else None for end in transfer[:2]]
    first, last = (end.switch if end else None for end in ends)
    return bool(
        first and last and first != last and survey.routing.island(first) == survey.routing.island(last)
    )
