"""Which verbs ports a run will use, and how it will address them: what preflight has to check."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Optional

from ..errors import RdmalabError
from ..model.benchmark import Entry, Experiment, Op, Placement
from ..model.fleet import Endpoint, Host, Port
from ..model.plan import Path
from ..model.record import Run
from ..planning.addressing import choose_path
from ..planning.agreement import choose_transport
from .hops import ProbedPath, ports_and_hops

_ANY_SCAN = Entry("scan", (Op("write", 4096, 4096),), "scan")


@dataclass(frozen=True)
class Addressing:
    """The keys of an entry that decide whether its packets get through."""

    gid_index: Optional[int] = None
    gid_subnet: Optional[str] = None
    pkey: Optional[int] = None
    traffic_class: int = 0
    service_level: int = 0
    mtu: Optional[int] = None

    @classmethod
    def of(cls, entry: Entry) -> Addressing:
        return cls(
            entry.gid_index, entry.gid_subnet, entry.pkey, entry.traffic_class, entry.service_level, entry.mtu
        )

    def path(self, a: Port, b: Port) -> Path:
        return choose_path(
            a, b, mtu=self.mtu, gid_index=self.gid_index, gid_subnet=self.gid_subnet, pkey=self.pkey
        )


@dataclass(frozen=True)
class PortUsage:
    """Ports that talk to each other over verbs, and some of the paths that they use."""

    ports: tuple[Endpoint, ...]  # With those that cannot carry traffic.
    hops: tuple[ProbedPath, ...]
    addressing: Addressing
    in_default_class: bool = False  # rdma_cm chooses the traffic class, as the site has set it.


def verbs_uses(run: Run, fleet: Mapping[str, Host]) -> list[PortUsage]:
    """Empty if the run keeps to tcp. A run with no experiments is a preflight for a scan of every host."""
    experiments = run.benchmark.experiments or (Experiment("preflight", (_ANY_SCAN,), Placement(run.hosts)),)
    # A sweep's thousands of points mostly differ in ways that do not matter here.
    distinct = {_shape(experiment): experiment for experiment in experiments}
    return list(
        dict.fromkeys(use for experiment in distinct.values() for use in _uses(experiment, run, fleet))
    )


def ports_in_use(run: Run, uses: Iterable[PortUsage]) -> list[Endpoint]:
    order = {host: place for place, host in enumerate(run.hosts)}
    return sorted(
        {end for use in uses for end in use.ports}, key=lambda end: (order.get(end.host, 0), end.rail)
    )


def _shape(experiment: Experiment) -> object:
    entries = tuple(
        (
            e.pattern,
            e.from_,
            e.to,
            e.flows,
            e.rails,
            e.to_rails,
            e.scope,
            e.bidirectional,
            e.connection,
            Addressing.of(e),
            _in_default_class(e),
            tuple((op.op, op.hosts) for op in e.ops),
        )
        for e in experiment.traffic
    )
    return experiment.placement, entries


def _uses(experiment: Experiment, run: Run, fleet: Mapping[str, Host]) -> Iterator[PortUsage]:
    uses = []
    for entry in experiment.traffic:
        with contextlib.suppress(RdmalabError):  # The experiment will say why.
            ports, hops = ports_and_hops(entry, experiment.placement, fleet)
            uses.append(PortUsage(tuple(ports), tuple(hops), Addressing.of(entry), _in_default_class(entry)))
    members = dict.fromkeys(end.host for use in uses for end in use.ports)
    if _takes_verbs(experiment.traffic, members, run, fleet):
        yield from uses


def _in_default_class(entry: Entry) -> bool:
    return entry.setup == "rdma_cm" and not (entry.traffic_class or entry.insists_on_class_0)


def _takes_verbs(traffic: Sequence[Entry], hosts: Iterable[str], run: Run, fleet: Mapping[str, Host]) -> bool:
    members = [fleet[host] for host in hosts]
    try:
        return bool(members) and choose_transport(traffic, run.transports, members)[0] == "verbs"
    except RdmalabError:
        return False  # The run reports that by itself.
