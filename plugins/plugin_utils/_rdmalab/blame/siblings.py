"""Names one cable among a switch's uplinks under adaptive routing, where no flow between hosts can.

Adaptive routing sends each packet by the shortest queue, and spraying deals packets out in turn. Either way, the
uplinks of one switch are siblings that should count alike. A slow one stands out in one of two ways:

- Its sender's queue backs up, so that it waits, marks or discards far more than its siblings do, without carrying
  more than they do.
- It carries fewer bytes, as counted at both of its ends.

But one slow link casts shadows. Say that spine2's link down to leaf3 is slow. Every other leaf then sends less by
spine2, and waits for it. The shadows fall within one *plane*: the switches that are connected above the leaves,
such as one spine of two tiers. Two rules tell the cause from its shadows.

1. Queues back up against the flow of traffic. So a link that waits is the cause only if the switch that it leads to
   does not wait as well, and has not paused it.
2. Bytes are conserved. The bytes that the slow cable lacks are shared out among its shadows, so it is the cable in
   its plane that lacks the most. If another lacks as much, the counters cannot tell the two apart.

A plane with a missing or slower cable is expected to carry less. Other tenants can cause all of this on a healthy
fabric, so where they were seen no cable is blamed.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from ..fabric.locator import Locator
from ..fabric.signals.load import FabricLoad, Siblings
from ..model.faults import Fault, in_run
from ..model.link_signals import LinkSignal
from ..model.topology import Link, LinkEnd
from .bundles import WeakBundle

# A link lacks bytes if it is this many standard deviations under its siblings' median.
_SIGMAS = 6
# It must also lack this share of that median, or the larger share where there are too few siblings for a deviation.
_LEAST_LACK, _LEAST_LACK_OF_FEW = 0.08, 0.35
_FEW = 8
# A queue stands out if it counted this many times as much as any sibling's.
_QUEUE_FACTOR = 4
# A queue grows steeply near a full load, so a link that carried about as much as its siblings needs this many
# times their median.
_QUEUE_FACTOR_IF_BUSY = 16
# A link that carried this much more than its siblings, and so many standard deviations more, is only congested.
_MOST_EXCESS, _EXCESS_SIGMAS = 0.05, 3
# The least that is worth notice, for each byte carried. InfiniBand's waits are in ticks of a few nanoseconds, and
# the others in packets of about 4 KiB: one in 2,500 marked, and one in 100,000 discarded.
_LEAST_PER_BYTE: Mapping[LinkSignal, float] = {
    "waits": 1e-5,
    "marks": 1e-7,
    "pauses": 1e-8,
    "send_discards": 2.5e-9,
    "receive_discards": 2.5e-9,
}
_LEAST_COUNT = 20
# The next switch accounts for a link's queue if one of its own ports counted this share as much.
_PASSED_BACK = 0.5
# Two cables cannot be told apart if one lacks this share of what the other does.
_TIE = 0.85
# Other traffic matters once it comes to this share of what one link carried.
_LEAST_FOREIGN = 0.1
# It accounts for slow uplinks if its mean rate is this share of what they lacked of a healthy bundle's share of
# its capacity. Its rate while they were measured is not known.
_TENANT_SHARE, _HEALTHY_BUNDLE = 0.5, 0.93
_MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Outlier:
    count: int
    typical: float  # The siblings' median.


@dataclass(frozen=True)
class BesideSiblings:
    """One link beside its siblings."""

    link: Link
    siblings: Siblings
    carried: int
    typical: float
    is_short: bool  # It lacks bytes beyond doubt, at both ends.
    is_busier: bool
    queues: Mapping[LinkSignal, Outlier]

    @property
    def lack(self) -> float:
        return max(0, self.typical - self.carried)


@dataclass(frozen=True)
class UnlikeSiblings:
    comparisons: Sequence[BesideSiblings]


@dataclass(frozen=True)
class OtherTenant:
    foreign_bytes: Mapping[str, int]  # By switch, the most first.
    uneven: Sequence[BesideSiblings]  # The links that would have been blamed.


@dataclass(frozen=True)
class SharedUplinks:
    weak: WeakBundle


def sibling_faults(load: FabricLoad, known_bad: Collection[LinkEnd], locator: Locator) -> Iterator[Fault]:
    """`known_bad` has the ends of the cables that their own errors have condemned."""
    typical = {group: median(load.carried(link) or 0 for link in group.links) for group in load.siblings}
    busy = {group: count for group, count in typical.items() if count >= load.least_load}
    shared = {
        group for group, count in busy.items() if load.foreign_near(group.switch) > _LEAST_FOREIGN * count
    }
    withheld: list[BesideSiblings] = []
    is_adaptive = load.fabric.topology.adaptive_routing
    spread = [group for group in busy if is_adaptive or load.sprayed(group)]
    for suspects in _Planes(load, spread, known_bad).suspects() if spread else ():
        if any(one.siblings in shared for one in suspects):
            withheld += suspects
            continue
        is_lossy = any(signal.endswith("discards") for one in suspects for signal in one.queues)
        place = locator.cable([one.link for one in suspects])
        yield Fault(place, "lossy" if is_lossy else "slow", UnlikeSiblings(suspects))
    if shared:
        foreign = {switch: count for switch, count in load.foreign.most_common() if count}
        yield Fault(in_run("other traffic"), "congested", OtherTenant(foreign, withheld), "warning")


def beside_tenants(fault: Fault, load: FabricLoad) -> Fault:
    """Uplinks that a scan found slow are only a warning if another tenant's bytes account for what they lacked."""
    weak = fault.evidence
    if not isinstance(weak, WeakBundle) or fault.severity != "error":
        return fault
    foreign_gbps = max(map(load.foreign_gbps, fault.place.switches), default=0)
    if foreign_gbps < _TENANT_SHARE * max(
        _HEALTHY_BUNDLE * weak.expected_gbps - weak.gbps, 0.01 * weak.expected_gbps
    ):
        return fault
    return Fault(fault.place, "congested", SharedUplinks(weak), "warning", in_doubt=True)


class _Planes:
    def __init__(
        self, load: FabricLoad, groups: Collection[Siblings], known_bad: Collection[LinkEnd]
    ) -> None:
        self._load, topology = load, load.fabric.topology
        self._is_declared = topology.adaptive_routing and not topology.adaptive_assumed
        self._planes = load.parts({switch: None for switch, tier in load.tiers.items() if tier > 1})
        self._explained = {self._planes[end.switch] for end in known_bad if end.switch in self._planes}
        self._capacity: Counter[str] = Counter()
        self._plane_capacity: Counter[str] = Counter()
        for link in (link for group in load.siblings for link in group.links):
            record = load.records.get(link.from_)
            gbps = (
                0 if record and (record.is_down or record.state == "moved") else load.fabric.gbps(link) or 1
            )
            self._capacity[str(link.from_.switch)] += round(gbps)
            self._plane_capacity[self._plane(link)] += round(gbps)
        spreads = [_spread([load.carried(link) or 0 for link in group.links]) for group in groups]
        self._members: dict[str, list[BesideSiblings]] = defaultdict(list)
        for group in groups:
            for one in self._compare(group, median(spreads)):
                self._members[self._plane(one.link)].append(one)

    def suspects(self) -> Iterator[list[BesideSiblings]]:
        """Each list is the links of one cable, or of several that cannot be told apart."""
        for plane, members in self._members.items():
            queued = [one for one in members if one.queues and self._has_own_queue(one, members)]
            if queued:
                yield from _by_cable(queued).values()
            elif plane not in self._explained and self._is_declared:
                yield from self._shortest(members)

    def _shortest(self, members: Sequence[BesideSiblings]) -> Iterator[list[BesideSiblings]]:
        if not any(one.is_short for one in members):
            return
        cables = sorted(_by_cable(members).values(), key=_lack, reverse=True)
        tied = [cable for cable in cables if _lack(cable) >= _TIE * _lack(cables[0])]
        short = [one for cable in tied for one in cable if one.is_short]
        is_proven = any(one.is_short for one in cables[0])
        if is_proven and all(self._should_match(one) and not one.queues for one in short):
            yield [
                one for cable in tied for one in cable if one.is_short or not any(it.is_short for it in cable)
            ]

    def _has_own_queue(self, one: BesideSiblings, members: Sequence[BesideSiblings]) -> bool:
        load, far = self._load, one.link.to
        # Packets that are sent again add to a lossy link's bytes.
        discards = self._is_declared and any(signal.endswith("discards") for signal in one.queues)
        if (
            (one.is_busier and not discards)
            or "pauses" in one.queues
            or load.count(far, "received_bytes") is None
        ):
            return False
        is_spread = self._is_declared or one.link in load.sprayed(one.siblings)
        if not (is_spread or load.fabric.topology.adaptive_routing):
            return False
        for signal, outlier in one.queues.items():
            is_busy = one.lack < _MOST_EXCESS * one.typical
            if is_busy and outlier.count < _QUEUE_FACTOR_IF_BUSY * outlier.typical:
                continue
            if signal == "receive_discards":
                # A switch also discards what arrives while the way out is blocked.
                exits = (it.link.from_ for it in members if it.queues)
                is_passed_back = any(end.switch == far.switch and end != far for end in exits)
            else:
                is_passed_back = signal != "send_discards" and self._is_passed_back(one, signal, is_spread)
            if not is_passed_back:
                return self._should_match(one)
        return False

    def _is_passed_back(self, one: BesideSiblings, signal: LinkSignal, is_spread: bool) -> bool:
        """Whether a queue in the next switch accounts for this link's."""

        def longest(entry: LinkEnd, *, to_switches: bool) -> int:
            exits = (
                it for it in self._load.ends_of[entry.switch] if bool(it.far and it.far.switch) == to_switches
            )
            return max((it.rise.get(signal, 0) for it in exits if it.end != entry), default=0)

        least = _PASSED_BACK * one.queues[signal].count
        # A static route leads to a slow host by one link. Where packets are spread, it holds back all alike.
        if not is_spread and longest(one.link.to, to_switches=False) >= least:
            return True
        # So does a queue in a switch that other siblings lead to as well, or one that is as long beyond them all.
        parallel = [link for link in one.siblings.links if link.to.switch == one.link.to.switch]
        if (
            is_spread
            and min(self._counts(parallel, signal).values()) * _QUEUE_FACTOR < one.queues[signal].count
        ):
            return False
        beyond = {link: longest(link.to, to_switches=True) for link in one.siblings.links}
        return beyond[one.link] >= least and _PASSED_BACK * beyond[one.link] > min(beyond.values())

    def _should_match(self, one: BesideSiblings) -> bool:
        """Whether it leads to as much capacity as its siblings do, and lies between the run's hosts."""
        load, links = self._load, one.siblings.links
        uppers = {link: self._upper(link) for link in links}
        capacities = (
            {link: load.fabric.gbps(link) or 0 for link in links},
            {link: self._capacity[upper] for link, upper in uppers.items()},
            {link: self._plane_capacity[self._planes[upper]] for link, upper in uppers.items()},
        )
        # Where a switch has more cables to one spine than to another, those share that spine's onward links.
        parallel = Counter(uppers.values())
        return (
            all(each[one.link] >= median(each.values()) for each in capacities)
            and parallel[uppers[one.link]] == min(parallel.values())
            and load.wiring.would_carry(one.siblings.switch, uppers[one.link], load.leaves)
        )

    def _compare(self, group: Siblings, usual_spread: float) -> Iterator[BesideSiblings]:
        load = self._load
        carried = {link: count for link in group.links if (count := load.carried(link)) is not None}
        if len(carried) < 2:
            return
        least_lack = _LEAST_LACK if len(carried) >= _FEW else _LEAST_LACK_OF_FEW
        # Where links are uneven anyway, as under static routes, the allowance for excess must not grow with that.
        spread = max(usual_spread, _spread(list(carried.values())))
        lack = max(least_lack, _SIGMAS * spread)
        excess = _MOST_EXCESS + _EXCESS_SIGMAS * min(spread, _MOST_EXCESS)
        # Each end is compared with its like, since one switch's counters may be older than another's.
        short_at = [
            _under(self._counts(carried, signal), 1 - lack) for signal in ("sent_bytes", "received_bytes")
        ]
        typical = _typical(carried.values())
        queues: dict[Link, dict[LinkSignal, Outlier]] = defaultdict(dict)
        for signal, per_byte in _LEAST_PER_BYTE.items():
            for link, outlier in _over(self._counts(carried, signal), max(_LEAST_COUNT, per_byte * typical)):
                queues[link][signal] = outlier
        for link, count in carried.items():
            is_short, is_busier = all(link in one for one in short_at), count > (1 + excess) * typical
            yield BesideSiblings(link, group, count, typical, is_short, is_busier, queues.get(link, {}))

    def _counts(self, links: Collection[Link], signal: LinkSignal) -> dict[Link, int]:
        at_receiver = signal.startswith("receive")
        counts = ((link, self._load.count(link.to if at_receiver else link.from_, signal)) for link in links)
        return {link: count for link, count in counts if count is not None}

    def _upper(self, link: Link) -> str:
        return max(str(link.from_.switch), str(link.to.switch), key=self._load.tiers.__getitem__)

    def _plane(self, link: Link) -> str:
        return self._planes[self._upper(link)]


def _typical(counts: Collection[int]) -> int:
    """The upper median, so that one of two siblings is held to the other."""
    return sorted(counts)[len(counts) // 2]


def _spread(counts: Sequence[int]) -> float:
    """A standard deviation that one outlier does not move, as a share of the median."""
    typical = _typical(counts)
    deviations = sorted(abs(count - typical) for count in counts)
    return _MAD_TO_SIGMA * deviations[(len(counts) - 1) // 2] / typical if typical else 0


def _under(counts: Mapping[Link, int], share: float) -> set[Link]:
    least = share * _typical(counts.values()) if counts else 0
    return {link for link, count in counts.items() if count < least}


def _over(counts: Mapping[Link, int], least: float) -> Iterator[tuple[Link, Outlier]]:
    """Among many siblings, up to an eighth may stand out together."""
    if len(counts) < 2 or max(counts.values()) < least:
        return
    ranked = sorted(counts.values(), reverse=True)
    least = max(least, _QUEUE_FACTOR * ranked[max(1, len(ranked) // _FEW)])
    typical = ranked[len(ranked) // 2]
    yield from ((link, Outlier(count, typical)) for link, count in counts.items() if count >= least)


def _by_cable(comparisons: Sequence[BesideSiblings]) -> dict[frozenset[LinkEnd], list[BesideSiblings]]:
    cables = defaultdict(list)
    for one in comparisons:
        cables[frozenset((one.link.from_, one.link.to))].append(one)
    return cables


def _lack(cable: Sequence[BesideSiblings]) -> float:
    return sum(one.lack for one in cable)
