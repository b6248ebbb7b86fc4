"""The flows and queue pairs that a step's trials ask for."""

from __future__ import annotations

import functools
import random
from collections.abc import Iterator, Sequence

import numpy as np
from _rdmalab.model.benchmark import Entry, ExplicitFlow
from _rdmalab.model.plan import Flow, Path, Plan, Trial

from .site import Site
from .switches import headers_of

_BY_LID = Path(4096)


def plan_of(site: Site, trial: Trial) -> Plan:
    flows: list[Flow] = []
    for entry in trial.traffic:
        listed = list(_listed(site, entry))
        drawn = _drawn_labels(trial.seed, entry.name, sum(count for *_, count in listed))
        used = 0
        for asked, from_, to, count in listed:
            path, labels = _BY_LID, ()
            if not site.design.is_infiniband:
                near, far = site.ports[from_], site.ports[to]
                path = Path(near.mtu, near.gids[0], far.gids[0])
                if chosen := asked.flow_labels or entry.flow_labels:
                    labels = (tuple(chosen) * count)[:count]
                else:
                    labels, used = drawn[used : used + count], used + count
            ends = site.endpoints[from_], site.endpoints[to]
            down = site.ports[from_].problem or site.ports[to].problem
            flows.append(
                Flow(len(flows), entry.name, *ends, count, path=path, flow_labels=labels, untested=down)
            )
    return Plan(trial.traffic, tuple(flows), crowded=trial.hosts if site.design.soft else ())


def _listed(site: Site, entry: Entry) -> Iterator[tuple[ExplicitFlow, int, int, int]]:
    if entry.pattern != "explicit" or entry.bidirectional:
        raise ValueError(f"entry {entry.name} is not a list of one-way flows, which is all that is simulated")
    rails = range(site.design.rails) if entry.rails is None else entry.rails
    for flow in entry.flows:
        near, far = site.ports_of[flow.from_], site.ports_of[flow.to]
        for rail, to_rail in zip(rails, entry.to_rails or rails) if flow.rail is None else [(flow.rail,) * 2]:
            to = far[to_rail if flow.to_rail is None else flow.to_rail]
            yield flow, near[rail], to, flow.queue_pairs or entry.queue_pairs


@functools.lru_cache(maxsize=256)
def _drawn_labels(seed: int, entry: str, count: int) -> tuple[int, ...]:
    source = random.Random(f"{seed} {entry}")
    return tuple(source.randrange(1, 1 << 20) for _ in range(count))


class Batch:
    """Flows that run at the same time, as arrays. Each flow's queue pairs are next to each other."""

    def __init__(self, site: Site, flows: Sequence[Flow], entries: Sequence[Entry]) -> None:
        self.flows, self.entries = flows, entries
        self.poster = np.array([site.ports_of[flow.from_.host][flow.from_.rail] for flow in flows])
        self.peer = np.array([site.ports_of[flow.to.host][flow.to.rail] for flow in flows])
        self.reads = np.array([entry.ops[0].op == "read" for entry in entries])
        self.sender = np.where(self.reads, self.peer, self.poster)
        self.receiver = np.where(self.reads, self.poster, self.peer)
        self.dead = site.dead[self.poster] | site.dead[self.peer]

        counts = np.array([flow.queue_pairs for flow in flows])
        self.first = np.cumsum(counts) - counts  # Each flow's first queue pair.
        self.flow_of = np.repeat(np.arange(len(flows)), counts)
        self.labels = np.array([x for flow in flows for x in flow.flow_labels or (0,) * flow.queue_pairs])

    def packets(self, from_: np.ndarray, to: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ends and the headers of each queue pair's packets, given the ends of each flow."""
        from_, to = from_[self.flow_of], to[self.flow_of]
        return from_, to, headers_of(from_, to, self.labels)

    def total(self, by_queue_pair: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_queue_pair, self.first)
