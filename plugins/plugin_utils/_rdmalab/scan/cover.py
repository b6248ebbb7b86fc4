"""`mode: cover`: few steps that load every port and every switch link in both directions.

No two flows of a step share a link, so each should get its full rate. While many links are left, each host takes
the best of a few random partners. The last links are then aimed at one by one, across rails if nothing else
reaches them.
"""

from __future__ import annotations

import itertools
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ..blame.crossings import Transfer
from ..blame.routing import SwitchLinks
from ..blame.survey import Survey
from ..model.fleet import Endpoint
from ..model.topology import Link
from .packing import PlannedStep

_PARTNERS_TRIED = 5
_FLOWS_TRIED = 96  # For one link in one step.
_PARTNERS_FOR_EACH_PORT = 2  # With one, a slow port could not be told from its partner without a recheck.


class Cover:
    def __init__(
        self,
        survey: Survey,
        links: Sequence[Link],
        ports: Collection[Endpoint],
        draw: random.Random,
        avoided: Collection[Endpoint] = (),
    ) -> None:
        self._avoided = avoided  # Ports that no flow may use.
        self._survey = survey
        self._routing = survey.routing
        self._draw = draw
        self._links = dict.fromkeys(draw.sample(links, len(links)))  # Those still to be loaded.
        self._ports = Counter(
            {(end, sends): _PARTNERS_FOR_EACH_PORT for end in ports for sends in (True, False)}
        )
        self._hosts = list(dict.fromkeys(end.host for end in survey.capacities.ports))
        self._step = PlannedStep()
        self._loaded: set[Link] = set()  # In that step.

    def steps(self) -> Iterator[PlannedStep]:
        """Ends when all is loaded, or when what is left cannot be reached."""
        aiming = False
        while self._hosts and (self._links or self._ports) and self._routing.trusted:
            self._step, self._loaded = PlannedStep(purpose="scan"), set()
            before = len(self._links)
            aiming = aiming or before <= len(self._hosts)
            if aiming:
                self._aim_at_links()
            self._pair_the_rest()
            if self._step.transfers:
                yield self._step
            elif aiming:
                return
            aiming = aiming or before - len(self._links) < len(self._hosts)

    def _aim_at_links(self) -> None:
        for link in list(self._links):
            if sum(map(self._step.is_busy, self._hosts[:64])) > 0.9 * min(64, len(self._hosts)):
                return
            if link not in self._links:
                continue
            allowed = (one for one in self._routing.transfers_over(link, self._draw) if self._is_allowed(one))
            choices = list(itertools.islice(allowed, _FLOWS_TRIED))
            if not choices:
                del self._links[link]
                continue
            same_rail = [one for one in choices if one.from_.rail == one.to.rail]
            chosen = next(
                (one for one in same_rail or choices if self._free_route(one, self._loaded) is not None), None
            )
            if chosen:
                self._take([(chosen, self._routing.route(chosen) or ())])
                self._take(self._flows(chosen.from_.host, chosen.to.host, chosen.to.rail - chosen.from_.rail))

    def _pair_the_rest(self) -> None:
        free = [host for host in self._hosts if not self._step.is_busy(host)]
        self._draw.shuffle(free)
        for host in free:
            if self._step.is_busy(host):
                continue
            partners = [
                *self._routing.traced_partners(host),
                *self._draw.sample(free, min(len(free), 8 * _PARTNERS_TRIED)),
            ]
            usable = (
                one
                for one in dict.fromkeys(partners)
                if not self._step.is_busy(one) and self._survey.hosts.allows(host, one)
            )
            options = [
                self._flows(*(pair if number % 2 else pair[::-1]), 0)
                for number, other in enumerate(itertools.islice(usable, _PARTNERS_TRIED))
                for pair in ((host, other), (other, host))[: 2 if len(self._hosts) < 64 else 1]
            ]
            best = max(options, key=self._gain, default=[])
            if self._gain(best):
                self._take(best)

    def _flows(self, sender: str, receiver: str, shift: int) -> list[tuple[Transfer, SwitchLinks]]:
        """What this pair can add to the step, with the payload going `shift` rails further at the receiver."""
        rails = self._survey.capacities.rails
        options = []
        for turn in self._survey.capacities.turns:
            flows: list[tuple[Transfer, SwitchLinks]] = []
            loaded: set[Link] = set()
            for rail in turn:
                to_rail = rails[(rails.index(rail) + shift) % len(rails)]
                if flows and to_rail not in self._survey.turn_of(flows[0][0].to.rail):
                    continue
                if flow := self._best_flow(Endpoint(sender, rail), Endpoint(receiver, to_rail), loaded):
                    flows.append(flow)
                    loaded.update(flow[1])
            options.append(flows)
        return max(options, key=self._gain)

    def _best_flow(
        self, from_: Endpoint, to: Endpoint, also_loaded: set[Link]
    ) -> tuple[Transfer, SwitchLinks] | None:
        ports = self._survey.capacities.ports
        if any(end not in ports or end in self._avoided for end in (from_, to)):
            return None
        free = [
            (transfer, route)
            for transfer in self._routing.transfers_between(from_, to)
            if (route := self._free_route(transfer, also_loaded)) is not None
        ]
        return (
            max(free, key=lambda flow: sum(link in self._links for link in flow[1]), default=None)
            if free[1:]
            else next(iter(free), None)
        )

    def _free_route(self, transfer: Transfer, also_loaded: set[Link]) -> SwitchLinks | None:
        if not self._step.has_room_for(transfer, self._survey):
            return None
        route = self._routing.route(transfer)
        return (
            route
            if route is not None and self._loaded.isdisjoint(route) and also_loaded.isdisjoint(route)
            else None
        )

    def _is_allowed(self, transfer: Transfer) -> bool:
        if transfer.from_ in self._avoided or transfer.to in self._avoided:
            return False
        return self._survey.hosts.allows(transfer.from_.host, transfer.to.host)

    def _gain(self, flows: Sequence[tuple[Transfer, SwitchLinks]]) -> int:
        links = sum(link in self._links for _, route in flows for link in route)
        return links + sum(
            ((one.from_, True) in self._ports) + ((one.to, False) in self._ports) for one, _ in flows
        )

    def _take(self, flows: Sequence[tuple[Transfer, SwitchLinks]]) -> None:
        for transfer, route in flows:
            self._step.add([transfer])
            self._loaded.update(route)
            for link in route:
                self._links.pop(link, None)
            for port in ((transfer.from_, True), (transfer.to, False)):
                self._ports[port] -= 1
                if self._ports[port] <= 0:
                    del self._ports[port]
