"""Max-min fair shares: what each flow gets when every resource is divided evenly among those that want it."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

R = TypeVar("R", bound=Hashable)


def fair_shares(chains: Sequence[Sequence[R]], capacities: Mapping[R, float]) -> list[float]:
    """The rate of each flow, given the resources that it crosses. One that nothing limits gets infinity."""
    users: dict[R, list[int]] = defaultdict(list)
    for flow, chain in enumerate(chains):
        for resource in chain:
            users[resource].append(flow)
    left = {resource: capacities[resource] for resource in users}
    waiting = {resource: len(flows) for resource, flows in users.items()}
    # The resource with the least for each of its flows fills first. An entry goes stale only by being too low.
    queue = [
        (left[one] / waiting[one], order, one) for order, one in enumerate(users) if left[one] < math.inf
    ]
    heapq.heapify(queue)
    shares = [math.inf] * len(chains)
    while queue:
        share, order, resource = heapq.heappop(queue)
        if not waiting[resource]:
            continue
        if (now := left[resource] / waiting[resource]) > share:
            heapq.heappush(queue, (now, order, resource))
            continue
        for flow in users[resource]:
            if shares[flow] == math.inf:
                shares[flow] = share
                for crossed in chains[flow]:
                    left[crossed] -= share
                    waiting[crossed] -= 1
    return shares
