"""Switch links that are faster than a host's port, and so are full only while several flows cross them."""

from __future__ import annotations

import itertools
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ..blame.crossings import Crossing, Transfer
from ..blame.gaps import was_filled, was_loaded
from ..blame.survey import Survey
from ..model.topology import Link
from .packing import Batch, PlannedStep
from .tracing import suspect_tracing_steps

_FLOWS_TRIED = 96  # For one link in one step.
_MOST_TRIES = 3  # Steps in which a link could have its pick of the hosts, and was still not filled.
_ROUNDING = 1.001


def can_carry(link: Crossing, gbps: float) -> bool:
    return gbps <= link.capacity_gbps * _ROUNDING


def fast_link_steps(survey: Survey, links: Sequence[Link], draw: random.Random) -> Iterator[PlannedStep]:
    """The caller adds each step's outcomes to the survey before it asks for the next."""
    places = [place for place in map(survey.link_place, links) if survey.capacities.has_rates]
    wanted = [place for place in places if was_loaded(survey, place) and not was_filled(survey, place)]
    if wanted and survey.routing.by_traces:
        yield from suspect_tracing_steps(survey, [place.link for place in wanted if place.link], draw)
    tries: Counter[Crossing] = Counter()
    while wanted and survey.routing.trusted:
        loading = _Loading(survey, PlannedStep(purpose="scan"), draw)
        for place in wanted:
            is_first = not loading.step.transfers
            if loading.fill(place, in_part=is_first) or is_first:
                tries[place] += 1
        if loading.step.transfers:
            yield loading.step
        wanted = [place for place in wanted if tries[place] < _MOST_TRIES and not was_filled(survey, place)]


def filling_flows(
    survey: Survey, place: Crossing, suspects: Collection[Crossing], draw: random.Random
) -> Batch:
    """As many flows as the link has room for, by ways that avoid the other suspects where there are any."""
    loading = _Loading(survey, PlannedStep(), draw, suspects)
    loading.fill(place, in_part=True)
    return tuple(loading.step.transfers)


class _Loading:
    """One step, in which no switch link is given more than it can carry."""

    def __init__(
        self, survey: Survey, step: PlannedStep, draw: random.Random, avoided: Collection[Crossing] = ()
    ) -> None:
        self.step = step
        self._survey, self._draw, self._avoided = survey, draw, avoided
        self._loads_gbps: dict[Crossing, float] = {}

    def fill(self, place: Crossing, *, in_part: bool) -> bool:
        """Return whether flows were added. Without `in_part`, they are added only if they leave no room."""
        assert place.link
        survey, step, loads = self._survey, self.step.copy(), dict(self._loads_gbps)
        possible = (
            one for one in survey.routing.transfers_over(place.link, self._draw) if self._is_possible(one)
        )
        choices = [(one, self._links(one)) for one in itertools.islice(possible, _FLOWS_TRIED)]
        gbps = 0.0
        for transfer, links in sorted(
            choices, key=lambda choice: sum(it in self._avoided for it in choice[1])
        ):
            gbps = min(
                survey.capacities.alone_gbps(transfer.from_), survey.capacities.alone_gbps(transfer.to, False)
            )
            fits = all(can_carry(link, loads.get(link, 0) + gbps) for link in links)
            if fits and step.has_room_for(transfer, survey):
                step.add([transfer])
                loads.update({link: loads.get(link, 0) + gbps for link in links})
        is_full = not can_carry(place, loads.get(place, 0) + gbps)
        if len(step.transfers) == len(self.step.transfers) or not (is_full or in_part):
            return False
        self.step, self._loads_gbps = step, loads
        return True

    def _is_possible(self, transfer: Transfer) -> bool:
        survey, hosts = self._survey, (transfer.from_.host, transfer.to.host)
        is_free = self.step.has_room_for(transfer, survey)
        return is_free and survey.hosts.allows(*hosts) and survey.broken_off.isdisjoint(hosts)

    def _links(self, transfer: Transfer) -> list[Crossing]:
        return [self._survey.link_place(link) for link in self._survey.routing.route(transfer) or ()]
