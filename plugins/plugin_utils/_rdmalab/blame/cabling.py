"""The faults that a cabling plan shows in a topology."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..fabric.locator import Locator
from ..fabric.plan.built import NamedPort
from ..fabric.plan.comparison import AbsentDevice, Cabling, WrongRate
from ..fabric.plan.moves import Cable, Recabling
from ..fabric.routes import Fabric
from ..model.faults import Fault, Place, in_run
from ..model.findings import Symptom
from ..model.fleet import Endpoint
from ..model.port_names import port_ref
from ..model.topology import Link

_FEWEST_ALIKE = 4  # With fewer slow cables than this, each is a fault of its own.


@dataclass(frozen=True)
class Unplugged:
    cable: Cable


@dataclass(frozen=True)
class Unplanned:
    cable: Cable


@dataclass(frozen=True)
class WrongRates:
    """Those of one cable, or of all on a switch, or of nearly all in the fabric."""

    cables: Sequence[WrongRate]


@dataclass(frozen=True)
class AgainstThePlan:
    what: Recabling | Unplugged | Unplanned | AbsentDevice | WrongRates
    is_elsewhere: bool  # The run's hosts do not need these cables.


@dataclass(frozen=True)
class Contested:
    ends: Sequence[NamedPort]


@dataclass(frozen=True)
class PlanLimits:
    sentences: Sequence[str]


def cabling_faults(fabric: Fabric, locator: Locator, *, whole_fabric: bool) -> Iterator[Fault]:
    """A fault is a warning if the run's hosts do not need its cables, unless the `whole_fabric` is being judged."""
    if cabling := fabric.cabling:
        yield from _Judge(fabric, cabling, locator, whole_fabric).faults()


class _Judge:
    def __init__(self, fabric: Fabric, cabling: Cabling, locator: Locator, whole_fabric: bool) -> None:
        self._fleet, self._cabling, self._locator, self._whole_fabric = (
            fabric.fleet,
            cabling,
            locator,
            whole_fabric,
        )
        self._rails = cabling.built.rails
        self._own_leaves = {cable.switch_end.switch for cable in fabric.host_cables.values()}
        self._other_leaves = {
            cable.switch_end.switch for cable in fabric.topology.host_cables
        } - self._own_leaves
        self._has_gaps = any(switch.guid and not switch.fully_known for switch in fabric.topology.switches)

    def faults(self) -> Iterator[Fault]:
        cabling = self._cabling
        for absent in cabling.absent:
            behind = [end for name in (absent.device, *absent.cut_off) for end in cabling.planned_ends(name)]
            rails = dict.fromkeys(self._rails_at([*behind, *(far for _, far in absent.cables)]))
            find = self._locator.switch if cabling.is_switch(absent.device) else self._locator.host
            fault = self._fault(find(absent.device, rails), "missing", absent, absent.cables, bool(rails))
            yield self._unless_unseen(fault)
        for cable in cabling.missing:
            place = replace(self._place([cable]), links=self._links([cable]))
            yield self._unless_unseen(
                self._fault(place, "down" if place.ports else "missing", Unplugged(cable), [cable])
            )
        for cable in cabling.extra:
            yield self._fault(self._place([cable]), "miscabled", Unplanned(cable), [cable])
        for repair in cabling.repairs:
            cables = [(move.from_, move.other_end) for move in repair.moves]
            if len(cables) == 2 and repair.moves[0].to == repair.moves[1].other_end:
                del cables[1]  # Both ends of one cable move.
            yield self._fault(self._place(cables), "miscabled", repair, cables)
        yield from self._rate_faults()
        if cabling.contested:
            yield Fault(in_run("contested ports"), "unsettled", Contested(cabling.contested))
        if (
            cabling.problems or cabling.matches_nothing
        ):  # The hosts' own names have shown what a topology could not.
            problems = cabling.problems or ["None of its cables joins two devices of the topology"]
            said = [f"{cabling.plan.file}: {problem}." for problem in problems[:4]]
            yield Fault(in_run("plan"), "unsettled", PlanLimits(said))
        elif limits := cabling.limits():
            yield Fault(in_run("plan"), "untested", PlanLimits(limits), "warning")

    def _rate_faults(self) -> Iterator[Fault]:
        low = [each for each in self._cabling.wrong_rates if each.gbps < each.planned_gbps]
        high = [each for each in self._cabling.wrong_rates if each.gbps > each.planned_gbps]
        if high:
            yield Fault(
                in_run("planned rates"), "misconfigured", AgainstThePlan(WrongRates(high), False), "warning"
            )
        groups: dict[Place, list[WrongRate]] = defaultdict(list)
        rated = Counter(device for cable in self._cabling.rated for device, _ in cable)
        slow = Counter(device for each in low for device, _ in each.cable)
        is_everywhere = len(low) >= max(_FEWEST_ALIKE, 0.9 * len(self._cabling.rated))
        for each in low:
            if self._rails_at(each.cable) and not self._whole_fabric:
                continue  # Preflight holds the run's own ports to the plan.
            switches = (device for device, _ in each.cable if self._cabling.is_switch(device))
            switch = next((name for name in switches if slow[name] == rated[name] >= _FEWEST_ALIKE), None)
            if is_everywhere:
                groups[self._locator.everywhere()].append(each)
            else:
                groups[self._locator.switch(switch) if switch else self._place([each.cable])].append(each)
        for place, its in groups.items():
            yield self._fault(place, "trained_low", WrongRates(its), [each.cable for each in its])

    def _fault(
        self,
        place: Place,
        symptom: Symptom,
        what: Recabling | Unplugged | Unplanned | AbsentDevice | WrongRates,
        cables: Iterable[Cable],
        is_needed: bool = False,
    ) -> Fault:
        is_elsewhere = not (self._whole_fabric or is_needed or any(map(self._is_needed, cables)))
        return Fault(
            place, symptom, AgainstThePlan(what, is_elsewhere), "warning" if is_elsewhere else "error"
        )

    def _unless_unseen(self, fault: Fault) -> Fault:
        """Where a switch did not answer ibnetdiscover, a cable may be there and not be listed."""
        return replace(fault, certainty="suspected") if self._has_gaps else fault

    def _is_needed(self, cable: Cable) -> bool:
        devices = [device for device, _ in cable]
        if all(map(self._cabling.is_switch, devices)):
            return len(self._own_leaves) > 1 and self._other_leaves.isdisjoint(devices)
        return any(end in self._rails for end in cable) or any(
            device in self._fleet and not self._fleet[device].ports for device in devices
        )

    def _rails_at(self, ends: Iterable[NamedPort]) -> list[Endpoint]:
        return [self._rails[end] for end in ends if end in self._rails]

    def _place(self, cables: Sequence[Cable]) -> Place:
        """Cables of one host are a place in that host, as they are for every other witness."""
        rails = self._rails_at(end for cable in cables for end in cable)
        if len(rails) == len(cables) and len({rail.host for rail in rails}) == 1:
            return self._locator.part("port", dict.fromkeys(rails))
        return replace(
            self._locator.cable(self._links(cables)),
            hosts=tuple(dict.fromkeys(rail.host for rail in rails)),
            ports=tuple(port_ref(self._fleet, rail) for rail in rails),
        )

    def _links(self, cables: Sequence[Cable]) -> tuple[Link, ...]:
        links = (Link(*map(self._cabling.link_end, cable)) for cable in cables)
        return tuple(each for link in links for each in (link, link.reverse))
