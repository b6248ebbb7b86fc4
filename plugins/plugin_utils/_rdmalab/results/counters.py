"""What the ports' counters did during an experiment, in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Callable, Literal, NamedTuple

from ..model.counter_names import CounterKind, counter_kind
from ..model.fleet import Endpoint, Host
from ..model.ops import needs_receives
from ..model.port_names import port_of
from ..model.record import Outcome
from ..model.results import CounterChange

_MOST_FLOWS = 8
_Flows = Sequence[tuple[Endpoint, Endpoint]]


class PortReading(NamedTuple):
    """One port's counters over one trial."""

    end: Endpoint
    values: Sequence[tuple[str, int, int]]  # Each counter's name, and its value before and after.
    flows: _Flows  # Those that used the port.
    troubled: bool  # One of its flows did not pass.
    needs_receives: bool


@dataclass
class _Tally:
    kind: CounterKind
    state: Literal["counted", "stuck", "reset"] = "counted"
    total: int = 0
    rises: list[tuple[int, _Flows]] = field(default_factory=list)  # The largest, in falling order.

    def add(self, before: int, after: int, flows: _Flows) -> None:
        if after > before:
            self.total += after - before
        if after > before and self.kind.points_to != "traffic":
            self.rises.append((after - before, flows[:_MOST_FLOWS]))
            self.rises.sort(key=lambda rise: -rise[0])
            del self.rises[_MOST_FLOWS:]
        if after < before:
            self.state = "reset"
        elif self.kind.is_stuck(after):
            self.state = "stuck"


class CounterTallies:
    def __init__(self) -> None:
        self._tallies: dict[tuple[str, int, str], _Tally] = {}

    def add(
        self, readings: Iterable[PortReading], wanted: Callable[[PortReading, str], bool] | None = None
    ) -> CounterTallies:
        """`wanted` chooses among a reading's counters, by their names."""
        for port in readings:
            for name, before, after in port.values:
                key = port.end.host, port.end.rail, name
                if (wanted is None or wanted(port, name)) and (kind := counter_kind(name)):
                    tally = self._tallies.get(key) or self._tallies.setdefault(key, _Tally(kind))
                    tally.add(before, after, port.flows)
        return self

    def changes(self, fleet: Mapping[str, Host]) -> tuple[CounterChange, ...]:
        return tuple(
            _explain(Endpoint(host, rail), name, tally, fleet)
            for (host, rail, name), tally in sorted(self._tallies.items())
            if tally.total or tally.state != "counted"
        )


def explain_counters(outcomes: Iterable[Outcome], fleet: Mapping[str, Host]) -> tuple[CounterChange, ...]:
    return (
        CounterTallies().add(port for outcome in outcomes for port in port_readings(outcome)).changes(fleet)
    )


def port_readings(
    outcome: Outcome, points_to: Collection[str] | None = None, troubled: Collection[Endpoint] = ()
) -> Iterator[PortReading]:
    """With `points_to`, only the counters that point to one of those, and only the ports where any moved."""
    moved = []
    for host, measurement in outcome.measurements.items():
        for port in measurement.counters:
            values = [
                (name, port.before[name], after)
                for name, after in port.after.items()
                if name in port.before
                and (kind := counter_kind(name))
                and (points_to is None or kind.points_to in points_to)
            ]
            if values:
                moved.append((Endpoint(host, port.rail), values))
    if not moved:
        return
    users: dict[Endpoint, dict[tuple[Endpoint, Endpoint], None]] = defaultdict(dict)
    for flow in outcome.plan.flows if outcome.plan else ():
        if flow.untested is None:
            users[flow.from_][flow.from_, flow.to] = users[flow.to][flow.from_, flow.to] = None
    receives = outcome.plan is not None and any(map(needs_receives, outcome.plan.traffic))
    for end, values in moved:
        yield PortReading(end, values, tuple(users[end]), end in troubled, receives)


def _explain(endpoint: Endpoint, name: str, tally: _Tally, fleet: Mapping[str, Host]) -> CounterChange:
    kind, port = tally.kind, port_of(fleet, endpoint)
    total = tally.total * kind.scale
    meaning = f"{total:,} {kind.meaning}"
    if tally.state != "counted":
        why = "it is stuck at its maximum" if tally.state == "stuck" else "it was reset"
        meaning = f"at least {meaning} ({why})" if total else f"an unknown number of {kind.meaning} ({why})"
    elif total == 1:
        meaning = f"rose by 1 ({kind.meaning})"
    names = (f"{from_.host} -> {to.host}" for _, flows in tally.rises for from_, to in flows)
    return CounterChange(
        host=endpoint.host,
        rail=endpoint.rail,
        device=port.device if port else None,
        counter=name,
        change=total or None,
        state=tally.state,
        points_to=kind.points_to,
        meaning=meaning,
        flows=tuple(dict.fromkeys(names))[:_MOST_FLOWS],
    )
