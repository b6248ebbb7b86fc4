"""Plants faults by name, at random places where traffic could show them."""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence

import numpy as np
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.plan import LATENCY_SUFFIX

from . import faults
from .design import Design
from .faults import SMALLEST_LOSS, Fault
from .scanning import experiment_for, play
from .site import Site
from .switches import NO_LINK, headers_of

PORT_KINDS = (
    "slow",
    "cable",
    "lossy",
    "trained",
    "dead",
    "collapsing",
    "flapping",
    "late",
    "cpu",
    "pcie",
    "duplex",
    "bursts",
)
LINK_KINDS = ("link", "lossy_link", "uplinks", "link_bursts", "leaf")
# In the order of planting, so that a port's loss is of what it carries once the wider faults are there.
KINDS = ("fleet", "rail", "host", "bridge", *PORT_KINDS, "path", *LINK_KINDS)
_NEED_HARDWARE = ("fleet", "rail", "bridge", "trained", "cpu", "pcie", "duplex", "bursts", *LINK_KINDS)


def possible_kinds(design: Design) -> list[str]:
    impossible = set(_NEED_HARDWARE if design.soft else ())
    impossible.update(("host", "rail") if design.rails == 1 else ())
    impossible.update(() if design.sharing == "bridge" else ("bridge",))
    impossible.update(() if design.tiers > 1 else LINK_KINDS)
    impossible.update(() if design.spreads_packets else ("uplinks",))
    return [kind for kind in KINDS if kind not in impossible]


def plant(site: Site, kinds: Sequence[str], mode: str = "quick", op: str = "write") -> list[Fault]:
    """No two faults are on one host or one switch cable, and none is on a slow rail."""
    for kind in kinds:
        if kind not in possible_kinds(site.design):
            raise ValueError(f"this site cannot have the fault '{kind}'")
    planter = _Planter(site, mode, op)
    return [planter.plant(kind) for kind in sorted(kinds, key=KINDS.index)]


class _Planter:
    def __init__(self, site: Site, mode: str, op: str) -> None:
        self._site, self._mode, self._op = site, mode, op
        self._random = random.Random(f"faults {site.seed}")
        self._hosts = self._random.sample(site.names, len(site.names))  # Those that are still healthy.
        self._rails = list(range(site.design.rails))
        self._bad_cables: set[int] = set()

    def plant(self, kind: str) -> Fault:
        site, draw = self._site, self._random
        # On crowded CPUs, only a deep loss stands out from the noise.
        loss = draw.uniform(0.8, 0.98) if site.design.soft else draw.uniform(SMALLEST_LOSS, 0.5)
        direction, both_ways = draw.choice(("send", "receive", "both")), draw.random() < 0.5
        extra_us = draw.uniform(5, 30) * (100 if site.design.soft else 1)
        link_loss = draw.uniform(0.25, 0.75)
        return {
            "fleet": lambda: faults.slow_fleet(site, loss),
            "rail": lambda: faults.slow_rail(site, self._rails.pop(draw.randrange(len(self._rails))), loss),
            "host": lambda: faults.slow_host(site, self._hosts.pop(), loss, direction),
            "bridge": lambda: faults.narrow_pcie(site, self._port(), bridge=True),
            "slow": lambda: faults.slow_port(site, self._port(), loss, direction),
            "cable": lambda: faults.slow_cable(site, self._port(), loss, direction),
            "lossy": lambda: faults.lossy_port(site, self._port(), loss, direction),
            "trained": lambda: faults.trained_low(site, self._port()),
            "dead": lambda: faults.dead_port(site, self._port()),
            "collapsing": lambda: faults.collapsing_port(site, self._port()),
            "flapping": lambda: faults.collapsing_port(site, self._port(), link_drops=True),
            "late": lambda: faults.late_port(site, self._port(), extra_us),
            "cpu": lambda: faults.cpu_limited_port(site, self._port(), loss, self._op),
            "pcie": lambda: faults.narrow_pcie(site, self._port()),
            "duplex": lambda: faults.slow_both_ways(site, self._port(), max(0.3, loss)),
            "bursts": lambda: faults.bursts_of_loss(site, self._port(), direction),
            "uplinks": lambda: faults.weak_bundle(site, self._link(), max(0.12, loss), both_ways),
            "link_bursts": lambda: faults.bursts_of_loss(site, self._link()),
            "leaf": lambda: faults.flapping_leaf(
                site, int(site.switches.leaf[draw.randrange(len(site.ports))])
            ),
            "path": lambda: faults.slow_path(site, *self._tested_pair(), loss, both_ways),
            "link": lambda: faults.bad_link(site, self._link(), link_loss, both_ways),
            "lossy_link": lambda: faults.bad_link(site, self._link(), link_loss, both_ways, lossy=True),
        }[kind]()

    def _port(self) -> Endpoint:
        return Endpoint(self._hosts.pop(), self._random.choice(self._rails))

    def _tested_pair(self) -> tuple[Endpoint, Endpoint]:
        """The sender and receiver of a flow in the first rounds of a dry run on a healthy twin."""
        twin = Site(self._site.design, self._site.seed)
        steps = play(twin, experiment_for(twin, self._mode, self._op))
        healthy = set(self._hosts)
        pairs = [
            (flow.to, flow.from_) if self._op == "read" else (flow.from_, flow.to)
            for outcomes, _ in itertools.islice(steps, 6)
            for outcome in outcomes
            if outcome.trial.purpose == "scan" and healthy.issuperset(outcome.trial.hosts)
            for flow in outcome.plan.flows
            if not flow.entry.endswith(LATENCY_SUFFIX) and {flow.from_.rail, flow.to.rail} <= {*self._rails}
        ]
        pair = self._random.choice(pairs)
        for end in pair:
            self._hosts.remove(end.host)
        return pair

    def _link(self) -> int:
        """One on a route between two hosts. Only `cover` crosses rails."""
        site, rails, count = self._site, self._site.design.rails, 1000
        draw = np.random.default_rng(self._random.getrandbits(64))
        from_, to = draw.integers(len(site.ports), size=(2, count))
        if self._mode != "cover":
            to += from_ % rails - to % rails
        routes = site.switches.routes(from_, to, headers_of(from_, to, draw.integers(1 << 20, size=count)))
        used = routes[:, from_ // rails != to // rails].ravel().tolist()
        links = [link for link in used if link != NO_LINK and link // 2 not in self._bad_cables]
        if not links:
            raise ValueError(f"no flow of a {self._mode} scan crosses a switch link on this site")
        link = self._random.choice(links)
        self._bad_cables.add(link // 2)
        return link
