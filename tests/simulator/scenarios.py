"""Families of sites and faults. A seed picks one member, the same every time."""

from __future__ import annotations

import dataclasses
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .design import CROWDED, Design
from .faults import Fault, long_fibre
from .planting import LINK_KINDS, plant, possible_kinds
from .scanning import ScanResult, scan
from .scoring import Score, judge
from .site import Site


def _hosts(draw: random.Random, hosts: int | None) -> Design:
    """One switch, and every kind of host."""
    rails = draw.choice((1, 2, 4, 8))
    sharing = draw.choice(("nothing", "nothing", "card", "bridge", "cable")) if rails > 1 else "nothing"
    bonded = sharing == "nothing" and draw.random() < 0.25
    return Design(
        hosts=hosts or draw.choice((6, 8, 13, 16, 32, 64)),
        rails=rails,
        gbps=draw.choice(((100,), (200,), (400,), (400,), (400, 200), (200, 100), (400, 200, 100))),
        mixed_by=draw.choice(("host", "rail")),
        sharing=sharing,
        bond_members=2 if bonded else 1,
        routing="hashed" if bonded else draw.choice(("hashed", "static")),
        racks=draw.random() < 0.5,
    )


def _fabric(*routings: str, **fixed) -> Callable[[random.Random, int | None], Design]:
    def design(draw: random.Random, hosts: int | None) -> Design:
        hosts = hosts or 64
        return Design(
            hosts=hosts,
            rails=8,
            gbps=(draw.choice((200, 400)),),
            tiers=3 if hosts > 256 else draw.choice((2, 2, 3)),
            layout=draw.choice(("rail_optimised", "top_of_rack")),
            leaf_cables=32 if hosts > 64 else draw.choice((16, 32)) if hosts > 32 else 8,
            oversubscription=draw.choice((1, 1, 2)),
            routing=draw.choice(routings),
            racks=draw.random() < 0.5,
            **fixed,
        )

    return design


def _small_fabric(routing: str) -> Callable[[random.Random, int | None], Design]:
    """Quick enough to scan by the hundred."""

    def design(draw: random.Random, hosts: int | None) -> Design:
        return Design(
            hosts=hosts or draw.choice((24, 32, 48)),
            rails=draw.choice((1, 2)),
            gbps=(draw.choice((200, 400)),),
            tiers=draw.choice((2, 2, 3)),
            layout=draw.choice(("rail_optimised", "top_of_rack")),
            leaf_cables=8,
            oversubscription=draw.choice((1, 1, 2)),
            routing=routing,
            racks=draw.random() < 0.5,
            topology=True,
            uplink_factor=draw.choice((1, 1, 1, 2)),
        )

    return design


def _soft(draw: random.Random, hosts: int | None) -> Design:
    return Design(hosts=hosts or draw.choice((4, 6)), rails=draw.choice((1, 2)), soft=True, noise=CROWDED)


SCENARIOS = {
    "hosts": _hosts,
    "no-topology": _fabric("hashed", "static"),
    "hashed": _fabric("hashed", topology=True),
    "static": _fabric("static", topology=True),
    "adaptive": _fabric("adaptive", topology=True),
    "sprayed": _fabric("sprayed", topology=True),
    "misleading-traces": _fabric("hashed", topology=True, misleading_traces=True),
    **{f"small-{routing}": _small_fabric(routing) for routing in ("static", "hashed", "adaptive", "sprayed")},
    "soft": _soft,
}


@dataclass(frozen=True)
class Attempt:
    seed: int
    design: Design
    faults: tuple[Fault, ...]
    result: ScanResult
    score: Score

    def mistakes(self) -> list[str]:
        return [
            *(f"seed {self.seed}: missed {fault}" for fault in self.score.missed),
            *(f"seed {self.seed}: false {e.kind} error: {e.message}" for e in self.score.false_accusations),
        ]


def attempt(
    scenario: str,
    seed: int,
    kinds: Sequence[str] = (),
    mode: str = "quick",
    hosts: int | None = None,
    op: str = "write",
) -> Attempt:
    """Builds a site that can have these faults, plants them, and scores a scan.

    The kind `any` stands for a fault of the hosts or of a path, and so never for a switch link.
    """
    draw = random.Random(f"{scenario} {seed}")
    designs = (SCENARIOS[scenario](draw, hosts) for _ in range(200))
    design = next((each for each in designs if {*kinds} <= {"any", *possible_kinds(each)}), None)
    if design is None:
        raise ValueError(f"no site of the scenario '{scenario}' can have the faults {', '.join(kinds)}")
    chosen = [kind for kind in kinds if kind != "any"]
    for _ in range(len(kinds) - len(chosen)):
        # Two faults that each slow a whole rail or more could not be told from one.
        wide = ("fleet", "rail") if {"fleet", "rail"} & {*chosen} else ()
        chosen.append(draw.choice([k for k in possible_kinds(design) if k not in (*LINK_KINDS, *wide)]))
    site = Site(design, seed)
    if design.tiers > 1 and draw.random() < 0.3:
        long_fibre(site, draw.choice(("leaf", "leaf1", "spine")), draw.choice((100, 500)))
    faults = plant(site, chosen, mode, op)
    result = scan(site, mode, op=op)
    return Attempt(seed, design, tuple(faults), result, judge(faults, result.findings))


@dataclass
class Tally:
    """The totals of many attempts, which are too large to keep."""

    runs: int = 0
    failed_runs: int = 0  # With any error, right or wrong.
    planted: int = 0
    named: int = 0
    with_twins: int = 0  # Of those named: together with a link that no traffic can tell from it.
    false_accusations: int = 0
    steps: int = 0
    longest_traffic_s: float = 0
    mistakes: list[str] = dataclasses.field(default_factory=list)

    def add(self, one: Attempt) -> None:
        self.runs += 1
        self.failed_runs += bool(one.result.errors)
        self.planted += len(one.faults)
        self.named += len(one.faults) - len(one.score.missed)
        listed = {link for error in one.result.errors for link in error.links}
        self.with_twins += sum(
            not listed.isdisjoint(fault.twins) for fault in one.faults if fault not in one.score.missed
        )
        self.false_accusations += len(one.score.false_accusations)
        self.steps += one.result.steps
        self.longest_traffic_s = max(self.longest_traffic_s, one.result.traffic_s)
        self.mistakes += one.mistakes()

    def __str__(self) -> str:
        return (
            f"{self.named} of {self.planted} faults named rightly ({self.with_twins} beside an inseparable link), "
            f"{self.false_accusations} false accusations, "
            f"{self.failed_runs} of {self.runs} runs failed, {self.steps / self.runs:.0f} steps on average, "
            f"at most {self.longest_traffic_s:.0f} s of traffic"
        )
