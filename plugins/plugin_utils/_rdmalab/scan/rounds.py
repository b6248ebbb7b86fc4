"""Which pairs of hosts a scan tests, and which of them at the same time."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations, islice, zip_longest

from ..blame.scan_hosts import ScanHosts

Pair = tuple[str, str]
Round = list[Pair]

QUICK_PARTNERS = 3


def full_rounds(hosts: ScanHosts) -> list[Round]:
    """Every allowed pair once: n-1 rounds, or n when n is odd and one host sits out of each."""
    groups = hosts.by_rack() if hosts.scope == "within_rack" else [hosts.in_rack_order()]
    rounds = (
        [pair for pairs in together for pair in pairs if hosts.allows(*pair)]
        for together in zip_longest(*map(_round_robin, groups), fillvalue=())
    )
    return [pairs for pairs in rounds if pairs]


def quick_rounds(hosts: ScanHosts) -> list[Round]:
    """Three partners for each host: one near it and two far off, which tells a port from an uplink."""
    return partner_rounds(hosts, hosts.racks, [])


def flagged_rounds(hosts: ScanHosts, flagged: Collection[str], paths: Iterable[Pair]) -> list[Round]:
    """Three partners for each of `flagged`, the pairs of `paths`, and a few other pairs to compare with."""
    rounds = partner_rounds(hosts, flagged, _pack(pair for pair in paths if hosts.allows(*pair)))
    others = [host for host in hosts.in_rack_order() if host not in flagged]
    used = {host for pairs in rounds for pair in pairs for host in pair}
    others.sort(key=lambda host: host not in used)
    # A quarter of all pairs is then healthy, which is enough to show what a healthy pair gets.
    wanted = math.ceil(sum(map(len, rounds)) / 3)
    controls = islice((pair for pair in combinations(others, 2) if hosts.allows(*pair)), wanted)
    return rounds + _pack(controls)


def spread_pairs(hosts: ScanHosts, draw: random.Random) -> Round:
    """One round of random pairs, on different leaves or racks where that is possible."""
    pairs = []
    waiting = draw.sample(list(hosts.racks), len(hosts.racks))
    while waiting:
        host = waiting.pop()
        allowed = (other for other in reversed(waiting) if hosts.allows(host, other))
        nearest = list(islice(allowed, 32))
        partner = min(nearest, key=lambda other: hosts.group(other) == hosts.group(host), default=None)
        if partner is not None:
            waiting.remove(partner)
            pairs.append((host, partner))
    return pairs


def facing_one_way(hosts: ScanHosts, pairs: Round) -> Round:
    """Turn the pairs so that a rack's hosts all send or all receive, which fills its uplink."""
    neighbours: dict[str | None, list[str | None]] = defaultdict(list)
    for a, b in pairs:
        neighbours[hosts.racks[a]].append(hosts.racks[b])
        neighbours[hosts.racks[b]].append(hosts.racks[a])
    sends: dict[str | None, bool] = {}
    for first in neighbours:
        reached = [(first, True)]
        while reached:
            rack, side = reached.pop()
            if rack not in sends:
                sends[rack] = side
                reached += [(other, not side) for other in neighbours[rack]]
    return [(b, a) if sends[hosts.racks[b]] > sends[hosts.racks[a]] else (a, b) for a, b in pairs]


def _round_robin(hosts: Sequence[str]) -> list[Round]:
    seats = len(hosts) - 1 + len(hosts) % 2
    rounds = []
    for turn in range(seats):
        # Seats whose numbers add up to `turn` meet. The one that would meet itself takes the last host.
        places = [(seat, (turn - seat) % seats) for seat in range(seats)]
        pairs = [(a, b if a < b else seats) for a, b in places if a <= b]
        rounds.append([(hosts[a], hosts[b]) for a, b in pairs if b < len(hosts)])
    return rounds


def partner_rounds(hosts: ScanHosts, needy: Collection[str], rounds: list[Round]) -> list[Round]:
    partners: dict[str, set[str]] = {host: set() for host in hosts.in_rack_order()}
    number = 0
    pending = list(rounds)
    while True:
        for a, b in (pair for pairs in pending for pair in pairs):
            partners[a].add(b)
            partners[b].add(a)
        pending = [_next_round(hosts, needy, partners, number)]
        if not pending[0]:
            return rounds
        rounds, number = rounds + pending, number + 1


def _next_round(
    hosts: ScanHosts, needy: Collection[str], partners: Mapping[str, set[str]], number: int
) -> Round:
    """The first round pairs neighbours. Later ones reach a half, then a third of the way along the inventory."""
    place = {host: index for index, host in enumerate(partners)}
    inside, stride = number == 0, len(partners) // (number + 1) if number else 0
    free = dict.fromkeys(partners)
    wanting = {host for host in needy if len(partners[host]) < QUICK_PARTNERS}
    met = {host: Counter(map(hosts.group, partners[host])) for host in partners}

    def drawbacks(host: str, other: str) -> tuple[bool, bool, int, bool]:
        return (
            (hosts.group(host) == hosts.group(other)) != inside,
            other in needy and other not in wanting,
            met[host][hosts.group(other)],
            other in needy,
        )

    pairs = []
    # Those with the fewest partners in other racks choose first, so that no rack is always left over.
    for host in sorted(
        wanting, key=lambda host: (len(partners[host]) - met[host][hosts.group(host)], place[host])
    ):
        choices = [other for other in free if other not in partners[host] and hosts.allows(host, other)]
        if host in free and choices:
            other = min(
                choices,
                key=lambda one: (drawbacks(host, one), (place[one] - place[host] - stride) % len(place)),
            )
            del free[host], free[other]
            pairs.append((host, other))
    return pairs


def _pack(pairs: Iterable[Pair]) -> list[Round]:
    rounds: list[tuple[Round, set[str]]] = []
    for pair in {frozenset(pair): pair for pair in pairs}.values():
        room = next((each for each in rounds if each[1].isdisjoint(pair)), None)
        if room is None:
            rounds.append(room := ([], set()))
        room[0].append(pair)
        room[1].update(pair)
    return [pairs for pairs, _ in rounds]
