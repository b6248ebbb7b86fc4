"""Short trials that only trace many flow labels, to learn which label takes a flow over which switch links."""

from __future__ import annotations

import random
from collections.abc import Iterator

from ..model.fleet import Endpoint
from .packing import PlannedStep
from .places import Transfer
from .rounds import spread_pairs
from .survey import Survey

LABELS_FOR_EACH_FLOW = 16
MOST_TRACING_ROUNDS = 12  # Within rails, and again across them.
_BARREN_ROUNDS = 2  # After so many in a row that found no new link, the rest are out of reach.


def tracing_steps(survey: Survey, draw: random.Random, across_rails: bool) -> Iterator[PlannedStep]:
    """Go on until every link has been seen. With `across_rails`, cross them once even if no link needs that."""
    routing, rails = survey.routing, survey.capacities.rails
    assert routing.fabric
    for crossing in (False, True)[: len(rails)]:
        barren = 0
        for number in range(MOST_TRACING_ROUNDS):
            seen = routing.traced_links
            if barren >= _BARREN_ROUNDS or (
                seen == len(routing.fabric.links) and (number or not (crossing and across_rails))
            ):
                break
            shift = 1 + number % (len(rails) - 1) if crossing else 0
            pairs = spread_pairs(survey.hosts, draw)
            for directed in (pairs, [(b, a) for a, b in pairs]):
                wanted = (
                    Transfer(Endpoint(a, rail), Endpoint(b, rails[(place + shift) % len(rails)]))
                    for a, b in directed
                    for place, rail in enumerate(rails)
                )
                step = PlannedStep(purpose="trace").add(one for one in wanted if _is_joined(survey, one))
                if step.transfers:
                    yield step
            barren = 0 if routing.traced_links > seen else barren + 1


def _is_joined(survey: Survey, transfer: Transfer) -> bool:
    """Whether both ports work, and switch cables lead from the one's leaf to the other's."""
    fabric, ports = survey.routing.fabric, survey.capacities.ports
    ends = [fabric.switch_port(end) if fabric and end in ports else None for end in transfer[:2]]
    first, last = (end.switch if end else None for end in ends)
    return bool(
        first and last and first != last and survey.routing.island(first) == survey.routing.island(last)
    )
