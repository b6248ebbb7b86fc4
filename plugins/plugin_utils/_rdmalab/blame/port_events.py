"""What the ports told of themselves during a run: links that went down, and other events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..fabric.locator import Locator
from ..model.counter_names import LINK_DOWN
from ..model.faults import Fault
from ..model.fleet import Endpoint
from ..model.results import CounterChange
from ..results.counters import CounterTallies
from ..results.observations import PortLog

DOWN_EVENTS = ("IBV_EVENT_PORT_ERR", "IBV_EVENT_DEVICE_FATAL")
# These can disturb traffic, and are no fault of the port's.
_CHANGE_EVENTS = (
    "IBV_EVENT_PORT_ACTIVE",
    "IBV_EVENT_LID_CHANGE",
    "IBV_EVENT_PKEY_CHANGE",
    "IBV_EVENT_SM_CHANGE",
)


@dataclass(frozen=True)
class LinkDown:
    counters: Sequence[CounterChange]
    events: Sequence[str]


@dataclass(frozen=True)
class PortChanged:
    event: str


def links_down(logs: Sequence[PortLog], locator: Locator) -> dict[Endpoint, Fault]:
    counters, events = defaultdict(list), defaultdict(list)
    readings = (port for log in logs for port in log.readings)
    for change in CounterTallies().add(readings, lambda _, name: name in LINK_DOWN).changes(locator.fleet):
        if change.change:
            counters[Endpoint(change.host, change.rail)].append(change)
    for end, name in dict.fromkeys(event for log in logs for event in log.events):
        if name in DOWN_EVENTS:
            events[end].append(name)
    return {
        end: Fault(locator.cable_of(end, "both"), "flapping", LinkDown(counters[end], events[end]))
        for end in dict.fromkeys([*counters, *events])
    }


def port_changes(log: PortLog, faulty: Iterable[Endpoint], locator: Locator) -> Iterator[Fault]:
    """Leaves out the `faulty` ports, which have an error already."""
    ends, skipped = defaultdict(list), set(faulty)
    for end, name in log.events:
        if name in _CHANGE_EVENTS and end not in skipped:
            ends[name].append(end)
    for name, same in ends.items():
        yield Fault(locator.around(sorted(same)).about(name), "unsettled", PortChanged(name), "warning")
