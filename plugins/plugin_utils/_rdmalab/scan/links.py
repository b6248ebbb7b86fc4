"""Each direction between two ports, judged against the fleet's healthy level."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..model.fleet import Endpoint
from .ceiling import payload_ceiling_gbps
from .levels import Level, healthy_level
from .samples import Sample, Survey

Metric = Literal["bandwidth", "latency"]
# Between good and bad lies `unsure`, which counts for neither side.
State = Literal["good", "unsure", "bad"]

# The smallest shortfall that is suspect, however quiet the fleet.
_ON_HARDWARE = -math.log(1 - 0.045)
_WITHOUT_LINK_RATE = -math.log(1 - 0.25)  # tcp and Soft-RoCE go as fast as each host's kernel.
_ON_SHARED_CPUS = -math.log(1 - 0.6)  # Two pairs at once halve each other's rate.
_LATENCY = math.log(2.1)
_LATENCY_ON_SHARED_CPUS = math.log(8)
_LOSSY_GAPS_PER_PACKET = 1e-3
_FEWEST_FOR_A_LEVEL = 8


@dataclass
class Reading:
    """A sample, and how far it fell short of the healthy level: infinitely, if it failed."""

    sample: Sample
    shortfall: float
    symptom: bool  # Loss or a dip, which make it bad at any average rate.
    excused: bool  # A CPU may have set its pace, so being slow says nothing about the fabric.


@dataclass(eq=False)
class ScanPath:
    from_: Endpoint
    to: Endpoint
    threshold: float
    loaded: Reading | None = None  # In its round, beside the other pairs.
    alone: list[Reading] = field(default_factory=list)
    is_control: bool = False  # It was healthy in its round, before anything was allowed for.
    # The causes found so far that it runs through, and the shortfall that they account for.
    causes: int = 0
    allowance: float = 0
    allowance_alone: float = 0  # Less, where a cause shows only under load.
    # What is left after that allowance, in its round and by its last word.
    in_round: State = "unsure"
    at_last: State = "unsure"

    @property
    def hosts(self) -> tuple[str, str]:
        return self.from_.host, self.to.host

    def look(self, loaded: bool) -> Reading | None:
        """Its round's look, or else the last word: the middle retest, if there are any."""
        if loaded or not self.alone:
            return self.loaded
        return sorted(self.alone, key=lambda look: (look.symptom, look.shortfall))[(len(self.alone) - 1) // 2]

    def settle(self) -> None:
        self.in_round = self._state(self.loaded)
        self.at_last = self._state(self.look(loaded=False)) if self.alone else self.in_round

    def allow_for(self, shortfall: float, shortfall_alone: float, threshold: float) -> None:
        self.causes += 1
        self.allowance += max(0, shortfall)
        self.allowance_alone += max(0, shortfall_alone)
        self.threshold = max(self.threshold, threshold)
        self.settle()

    def recheck_states(self) -> list[State]:
        return [self._state(look) for look in self.alone]

    def _state(self, look: Reading | None) -> State:
        if look is None or self.allowance == math.inf:
            return "unsure"
        if look.shortfall == math.inf or (look.symptom and not self.causes):
            return "bad"
        unexplained = look.shortfall - (self.allowance_alone if look.sample.is_recheck else self.allowance)
        if unexplained < self.threshold / 2:
            return "good"
        return "bad" if unexplained > self.threshold and not look.excused else "unsure"


@dataclass(frozen=True)
class GradedPaths:
    metric: Metric
    links: list[ScanPath]
    level: Level
    shared_cpus: bool  # The hosts compete for cores, so a round's load is theirs and not the fabric's.
    ceilings_gbps: dict[int, float]  # By rail, where scores are relative to the link. Else empty.


def judge_bandwidth(survey: Survey) -> GradedPaths:
    samples, shared = survey.bandwidth, _shares_cpus(survey)
    ceilings = _rail_ceilings(survey)

    def score(sample: Sample) -> float:
        return math.log(sample.value / ceilings.get(sample.from_.rail, 1)) if sample.value else -math.inf

    rounds = [sample for sample in samples if not sample.is_recheck]
    # Flows within a rack may be the only healthy ones, and too few to set the level by their number.
    inside = [score(sample) for sample in rounds if sample.value and sample.in_one_rack]
    at_least = statistics.median(inside) if len(inside) >= _FEWEST_FOR_A_LEVEL else -math.inf
    least = _ON_SHARED_CPUS if shared else _ON_HARDWARE if ceilings else _WITHOUT_LINK_RATE
    level = healthy_level([score(sample) for sample in rounds if sample.value], least, at_least)

    gaps = sorted(sample.gaps_per_packet for sample in rounds)
    lossy = max(_LOSSY_GAPS_PER_PACKET, 10 * gaps[len(gaps) // 5] if gaps else 0)

    def look(sample: Sample, healthy: float) -> Reading:
        excused = sample.cpu_limited or (sample.crowded and not shared)
        symptom = sample.gaps_per_packet > lossy or (sample.dipped and not (shared or excused))
        return Reading(sample, healthy - score(sample), symptom, excused)

    return GradedPaths("bandwidth", _links(samples, level, look), level, shared, ceilings)


def judge_latency(survey: Survey, samples: Sequence[Sample]) -> GradedPaths:
    shared = _shares_cpus(survey)
    least = _LATENCY_ON_SHARED_CPUS if shared else _LATENCY
    # Each switch adds to it, so pairs within a rack and pairs across racks have their own levels.
    groups = defaultdict(list)
    for sample in samples:
        if sample.value and not sample.is_recheck:
            groups[sample.in_one_rack].append(-math.log(sample.value))
    usual = {inside: healthy_level(scores, least).score for inside, scores in groups.items()}
    level = healthy_level([score - usual[inside] for inside in groups for score in groups[inside]], least)

    def look(sample: Sample, healthy: float) -> Reading:
        if not sample.value:
            return Reading(sample, math.inf, False, False)
        group = usual.get(sample.in_one_rack)
        shortfall = 0 if group is None else healthy + group + math.log(sample.value)
        return Reading(sample, shortfall, False, sample.crowded and not shared)

    # Latency is mostly fine, and then its links are not worth building.
    suspect = any(look(sample, level.score).shortfall > level.threshold for sample in samples)
    return GradedPaths("latency", _links(samples, level, look) if suspect else [], level, shared, {})


def _links(
    samples: Sequence[Sample], level: Level, look: Callable[[Sample, float], Reading]
) -> list[ScanPath]:
    links: dict[tuple[str, int, str, int], ScanPath] = {}
    rechecks = []
    for sample in samples:
        key = (sample.from_.host, sample.from_.rail, sample.to.host, sample.to.rail)
        link = links.get(key) or links.setdefault(key, ScanPath(sample.from_, sample.to, level.threshold))
        if sample.is_recheck:
            rechecks.append((link, sample))
        else:
            link.loaded = look(sample, level.score)
            link.settle()
            link.is_control = link.in_round == "good"
    # Retests are compared with healthy pairs that ran alone too.
    controls = [
        look(sample, level.score).shortfall for link, sample in rechecks if link.is_control and sample.value
    ]
    alone = level.score - (statistics.median(controls) if controls else 0)
    for link, sample in rechecks:
        link.alone.append(look(sample, alone))
        link.settle()
    return list(links.values())


def _shares_cpus(survey: Survey) -> bool:
    machines = {survey.fleet[host].machine or host for host in survey.racks}
    crowded = sum(sample.crowded for sample in survey.bandwidth)
    return 2 * crowded > len(survey.bandwidth) or (len(machines) == 1 and len(survey.racks) > 1)


def _rail_ceilings(survey: Survey) -> dict[int, float]:
    """What most ports of each rail can carry. Empty unless every rail has a link rate."""
    if not survey.uses_verbs:
        return {}
    by_rail: dict[int, list[float]] = {sample.from_.rail: [] for sample in survey.bandwidth}
    for host in survey.racks:
        for rail, port in enumerate(survey.fleet[host].ports):
            ceiling = payload_ceiling_gbps(port, survey.entry.mtu, survey.message_bytes)
            if ceiling and rail in by_rail:
                by_rail[rail].append(ceiling)
    if not all(by_rail.values()):
        return {}
    return {rail: statistics.median_high(ceilings) for rail, ceilings in by_rail.items()}
