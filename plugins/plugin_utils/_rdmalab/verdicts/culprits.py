"""The ports, hosts and cables that an error has named, and the trouble that they account for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..fabric.attachment import attach
from ..model.findings import Finding
from ..model.fleet import Endpoint, Host
from ..model.plan import Flow
from ..model.record import Outcome, Phase
from ..model.topology import Link, Topology
from .port_faults import AT_FAULT, ends_named

_PHASES_ON_THE_WIRE: tuple[Phase, ...] = ("ready", "exchange", "start", "traffic")


@dataclass(frozen=True)
class Culprits:
    ports: frozenset[Endpoint]  # Named by any error.
    faulty: frozenset[Endpoint]  # Those of them that are at fault themselves, and not one end of a bad path.
    hosts: frozenset[str]  # Named by an error that names no port.
    absent: frozenset[str]
    # Each is the ports of one leaf, whose traffic with other leaves may cross a blamed cable between switches.
    cut_off: tuple[frozenset[Endpoint], ...] = ()

    @classmethod
    def of(
        cls,
        findings: Iterable[Finding],
        absent: Iterable[str],
        topology: Topology | None,
        fleet: Mapping[str, Host],
    ) -> Culprits:
        errors = [finding for finding in findings if finding.severity == "error"]
        whole_hosts = [one for one in errors if not one.ports and one.kind not in ("fleet", "rails")]
        return cls(
            frozenset(end for one in errors for end in ends_named(one)),
            frozenset(end for one in errors if one.kind in AT_FAULT for end in ends_named(one)),
            frozenset(host for one in whole_hosts for host in one.hosts),
            frozenset(absent),
            _cut_off([link for one in errors if one.kind == "link" for link in one.links], topology, fleet),
        )

    def names(self, end: Endpoint) -> bool:
        return end in self.ports or end.host in self.hosts or end.host in self.absent

    def explain(self, flow: Flow) -> bool:
        return self.names(flow.from_) or self.names(flow.to) or self.lie_between(flow.from_, flow.to)

    def lie_between(self, a: Endpoint, b: Endpoint) -> bool:
        """Acknowledgements take their own routes, so a bad switch link can also break flows the other way."""
        return any((a in ports) != (b in ports) for ports in self.cut_off)

    def faulty_end(self, flow: Flow) -> Endpoint | None:
        return next((end for end in (flow.from_, flow.to) if end in self.faulty), None)

    def cause_of_failure(self, outcome: Outcome) -> Endpoint | None:
        """The faulty port that stopped a trial. Its own host may have reported that, or a partner."""
        failure = outcome.failure
        if not failure or failure.cancelled or failure.phase not in _PHASES_ON_THE_WIRE:
            return None
        if failure.host in self.absent or outcome.plan is None:
            return None
        flows = (flow for flow in outcome.plan.flows if failure.host in (flow.from_.host, flow.to.host))
        return next(filter(None, (self.faulty_end(flow) for flow in flows if not flow.untested)), None)


def _cut_off(
    links: Sequence[Link], topology: Topology | None, fleet: Mapping[str, Host]
) -> tuple[frozenset[Endpoint], ...]:
    """A cable at a leaf lies on that leaf's routes. One between higher tiers may lie on any leaf's."""
    leaves: dict[str | None, set[Endpoint]] = defaultdict(set)
    for end, cable in attach(topology.host_cables, fleet).items() if links and topology else ():
        leaves[cable.switch_end.switch].add(end)
    behind = {
        leaf for link in links for leaf in {link.from_.switch, link.to.switch} & leaves.keys() or leaves
    }
    return tuple(frozenset(leaves[leaf]) for leaf in behind)
