"""The cables whose switch ports counted errors during a run. Other traffic crosses the same switches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ..fabric.locator import Locator
from ..fabric.routes import Fabric
from ..model.faults import Fault, Figure, Figures, Place, in_run
from ..model.topology import LinkEnd, SwitchCounters


@dataclass(frozen=True)
class UnreadSwitchCounters:
    problem: str  # As the reader gave it.


@dataclass(frozen=True)
class StuckSwitchCounters:
    ends: tuple[LinkEnd, ...]


def switch_counter_faults(fabric: Fabric, read: SwitchCounters, locator: Locator) -> Iterator[Fault]:
    names = {switch.guid: switch.name for switch in fabric.topology.switches}
    rises: dict[LinkEnd, list[Figure]] = defaultdict(list)
    stuck = []
    for counter in sorted(read.counters, key=lambda counter: counter.before - counter.after):
        end = LinkEnd(counter.port, names.get(counter.switch_guid, counter.switch_guid))
        if counter.after > counter.before:
            rises[end].append(Figure(f"the rise of {counter.name} at {end}", counter.after - counter.before))
        else:
            stuck.append(end)
    # A port counts the errors in what it receives.
    senders = {cable.switch_end: end for end, cable in fabric.host_cables.items()}
    arriving = {link.to: link for link in fabric.links}
    for end, figures in rises.items():
        if end in senders:
            place = locator.port(senders[end], "send")
        elif end in arriving:
            place = locator.cable([arriving[end]])
        else:
            place = Place("cable", f"cable:{end.switch}/{end.port}", name=str(end))
        yield Fault(place, "damaged", Figures(tuple(figures)), "warning")
    for problem in read.problems:
        yield Fault(in_run(problem), "untested", UnreadSwitchCounters(problem), "warning")
    if stuck:
        yield Fault(in_run("stuck switch counters"), "untested", StuckSwitchCounters(tuple(stuck)), "warning")
