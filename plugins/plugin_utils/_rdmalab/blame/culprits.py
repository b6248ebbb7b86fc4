"""The ports, hosts and cables that errors have named, for asking which single flows they account for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..fabric.routes import Fabric
from ..model.faults import IN_A_HOST, Fault
from ..model.fleet import Endpoint
from ..model.plan import Flow
from ..model.record import Outcome, Phase
from .explaining import EXPLAINS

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
    def of(cls, faults: Iterable[Fault], absent: Iterable[str], fabric: Fabric | None) -> Culprits:
        errors = [fault for fault in faults if fault.severity == "error"]
        places = [fault.place for fault in errors]
        at_fault = (
            fault.place
            for fault in errors
            if fault.place.kind in (*IN_A_HOST, "switch")
            and fault.certainty == "confirmed"
            and fault.symptom in EXPLAINS
        )
        return cls(
            frozenset(end for place in places for end in place.ends),
            frozenset(end for place in at_fault for end in place.ends),
            frozenset(host for one in places if not one.ports and one.kind != "fleet" for host in one.hosts),
            frozenset(absent),
            _cut_off([set(place.switches) for place in places if place.kind in ("cable", "uplinks")], fabric),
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


def _cut_off(switches: Sequence[set[str]], fabric: Fabric | None) -> tuple[frozenset[Endpoint], ...]:
    """A cable at a leaf lies on that leaf's routes. One between higher tiers may lie on any leaf's."""
    leaves: dict[str | None, set[Endpoint]] = defaultdict(set)
    for end, cable in fabric.host_cables.items() if switches and fabric else ():
        leaves[cable.switch_end.switch].add(end)
    behind = {leaf for its in switches if its for leaf in leaves.keys() & its or leaves}
    return tuple(frozenset(leaves[leaf]) for leaf in behind)
