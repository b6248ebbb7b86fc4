"""A follower's ports during one run: which are its rails, and what has happened to them."""

from __future__ import annotations

import dataclasses
import logging
from collections import Counter, defaultdict

from ..host import port_counters
from ..model.assignment import Assignment
from ..model.counter_names import LINK_DOWN
from ..model.fleet import Host, HostDescription, Port
from ..model.measurement import Measurement, PortEvent
from ..transport.events import EventQueue


class Rails:
    """Every working port is watched from the description on, so that nothing between two trials is missed."""

    def __init__(self, host: HostDescription) -> None:
        self._host = host
        self._ports = {each.port.name: each.port for each in host.found}
        self._in_trial: dict[int, Port] = {}
        self._in_run: dict[int, Port] = {}
        self._before: dict[int, dict[str, int]] = {}
        self._events: dict[str, Counter[str]] = defaultdict(Counter)  # This and the next are by Port.name.
        self._link_downs: dict[str, dict[str, int]] = {}
        self._queues: dict[str, EventQueue] = {}
        for port in self._ports.values():
            if not port.problem:
                self._watch(port)

    def assign(self, assignment: Assignment) -> Host:
        """The host, with the rails that the leader chose."""
        ports = tuple(self._ports.get(name) or Port(name, missing=True) for name in assignment.rails)
        self._in_trial = {job.rail: ports[job.rail] for job in assignment.jobs} if ports else {}
        self._in_run.update(self._in_trial)
        return dataclasses.replace(self._host, ports=ports)

    def read_counters(self) -> None:
        """Just before the traffic. A link that went down since the last report counts for this trial."""
        self._before = {
            rail: port_counters.read_counters(port) for rail, port in sorted(self._in_trial.items())
        }
        for rail, before in self._before.items():
            earlier = self._link_downs.get(self._in_trial[rail].name, {})
            before.update(
                {name: min(value, before[name]) for name, value in earlier.items() if name in before}
            )

    def counters_now(self) -> dict[tuple[int, str], int]:
        """Those of the trial's rails, by rail and name."""
        ports = self._in_trial.items()
        return {
            (rail, name): value
            for rail, port in ports
            for name, value in port_counters.read_counters(port).items()
        }

    def report(self, measurement: Measurement) -> Measurement:
        """`measurement`, with what the counters did, and the events that no earlier one had."""
        changes = tuple(
            port_counters.changes(rail, before, self._read(self._in_trial[rail]))
            for rail, before in self._before.items()
        )
        events = self.unreported_events()
        for port in self._in_run.values():
            self._events.pop(port.name, None)
        return dataclasses.replace(measurement, counters=changes, port_events=events)

    def unreported_events(self) -> tuple[PortEvent, ...]:
        """Those of the rails that the run has used so far."""
        for device, queue in self._queues.items():
            for number, event in queue.take():
                for name, port in self._ports.items():
                    if port.device == device and number in (None, port.number):
                        self._events[name][event] += 1
        return tuple(
            PortEvent(rail, event, count)
            for rail, port in sorted(self._in_run.items())
            for event, count in self._events[port.name].items()
        )

    def close(self) -> None:
        while self._queues:
            self._queues.popitem()[1].close()

    def _watch(self, port: Port) -> None:
        self._read(port)
        if port.device not in self._queues:
            try:
                self._queues[port.device] = EventQueue(port.device)
            except OSError as error:  # A trial could not open it either, and will say so.
                logging.warning("no events will be seen: %s", error)

    def _read(self, port: Port) -> dict[str, int]:
        values = port_counters.read_counters(port)
        self._link_downs[port.name] = {name: values[name] for name in LINK_DOWN if name in values}
        return values
