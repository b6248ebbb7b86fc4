"""Which verbs ports a run will use, and how it will address them: what preflight has to check."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Optional

from ..benchmark.flow_ends import involved_hosts
from ..errors import RdmalabError
from ..model.benchmark import Entry, Experiment
from ..model.fleet import Endpoint, Host, Port
from ..model.plan import Path
from ..model.record import Run
from ..planning.addressing import choose_path
from ..planning.agreement import choose_transport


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
        return choose_path(a, b, mtu=self.mtu, gid_index=self.gid_index, gid_subnet=self.gid_subnet)


@dataclass(frozen=True)
class PortUsage:
    """Hosts that talk to each other over verbs."""

    hosts: tuple[str, ...]
    rails: tuple[int, ...]
    addressing: Addressing = field(default_factory=Addressing)

    def ring(self, rail: int, fleet: Mapping[str, Host]) -> list[tuple[Endpoint, Endpoint]]:
        """Each working port of a rail, and the next."""
        ends = [
            Endpoint(host, rail)
            for host in self.hosts
            if rail < len(fleet[host].ports) and not fleet[host].ports[rail].problem
        ]
        return list(zip(ends, ends[1:] + ends[:1])) if len(ends) > 1 else []


def verbs_uses(run: Run, fleet: Mapping[str, Host]) -> list[PortUsage]:
    """Empty if the run keeps to tcp. A run with no experiments is a preflight of every host and rail."""
    if not run.benchmark.experiments:
        hosts = tuple(host for host in run.hosts if host in fleet)
        return [PortUsage(hosts, _every_rail(hosts, fleet))] if _takes_verbs((), hosts, run, fleet) else []
    # A sweep's thousands of points mostly differ in ways that do not matter here.
    distinct = {_shape(experiment): experiment for experiment in run.benchmark.experiments}
    return list(
        dict.fromkeys(use for experiment in distinct.values() for use in _uses(experiment, run, fleet))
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
            e.connection,
            Addressing.of(e),
            e.ops[0].op,
        )
        for e in experiment.traffic
    )
    return experiment.placement, entries


def _uses(experiment: Experiment, run: Run, fleet: Mapping[str, Host]) -> Iterator[PortUsage]:
    teams = [(entry, _team(entry, experiment, fleet)) for entry in experiment.traffic]
    members = dict.fromkeys(host for _, team in teams for host in team)
    if not _takes_verbs(experiment.traffic, members, run, fleet):
        return
    for entry, team in teams:
        rails = _rails(entry, team, fleet)
        within_racks = entry.traits.is_scan and entry.scope == "within_rack"
        groups: dict[str | None, list[str]] = {}
        for host in team:
            groups.setdefault(fleet[host].rack if within_racks else None, []).append(host)
        for hosts in groups.values():
            yield PortUsage(tuple(hosts), rails, Addressing.of(entry))


def _team(entry: Entry, experiment: Experiment, fleet: Mapping[str, Host]) -> tuple[str, ...]:
    hosts = experiment.placement.hosts
    if experiment.placement.count is None and not entry.traits.is_scan:
        try:
            hosts = involved_hosts((entry,), hosts)
        except RdmalabError:
            return ()  # The experiment will say why.
    return tuple(host for host in hosts if host in fleet)


def _takes_verbs(traffic: Sequence[Entry], hosts: Iterable[str], run: Run, fleet: Mapping[str, Host]) -> bool:
    members = [fleet[host] for host in hosts]
    try:
        return bool(members) and choose_transport(traffic, run.transports, members)[0] == "verbs"
    except RdmalabError:
        return False  # The run reports that by itself.


def _rails(entry: Entry, hosts: Sequence[str], fleet: Mapping[str, Host]) -> tuple[int, ...]:
    named = {rail for flow in entry.flows for rail in (flow.rail, flow.to_rail) if rail is not None}
    if not entry.flows or any(flow.rail is None for flow in entry.flows):
        named.update(entry.rails or _every_rail(hosts, fleet), entry.to_rails or ())
    return tuple(sorted(named))


def _every_rail(hosts: Sequence[str], fleet: Mapping[str, Host]) -> tuple[int, ...]:
    return tuple(range(max((len(fleet[host].ports) for host in hosts), default=0)))
