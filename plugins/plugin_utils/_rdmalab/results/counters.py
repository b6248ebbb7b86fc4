"""What the ports' counters did during an experiment, in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Callable, Literal

from ..model.counter_names import CounterKind, counter_kind
from ..model.fleet import Endpoint, Host
from ..model.port_names import port_of
from ..model.record import Outcome
from ..model.results import CounterChange

_MOST_FLOWS = 8


@dataclass
class _CounterTally:
    kind: CounterKind
    state: Literal["counted", "stuck", "reset"] = "counted"
    rises: list[tuple[int, Outcome]] = field(default_factory=list)


def explain_counters(
    outcomes: Sequence[Outcome],
    fleet: Mapping[str, Host],
    wanted: Callable[[Outcome, Endpoint, str], bool] | None = None,
) -> tuple[CounterChange, ...]:
    """`wanted` chooses among the readings, by their trial, their port and the counter's name."""
    tallies: dict[tuple[str, int, str], _CounterTally] = {}
    for outcome in outcomes:
        for key, kind, before, after in _readings(outcome):
            if wanted and not wanted(outcome, Endpoint(key[0], key[1]), key[2]):
                continue
            tally = tallies.get(key) or tallies.setdefault(key, _CounterTally(kind))
            if after > before:
                tally.rises.append((after - before, outcome))
            if after < before:
                tally.state = "reset"
            elif kind.is_stuck(after):
                tally.state = "stuck"
    return tuple(
        _explain(Endpoint(host, rail), name, tally, fleet)
        for (host, rail, name), tally in sorted(tallies.items())
        if tally.rises or tally.state != "counted"
    )


def _readings(outcome: Outcome) -> Iterator[tuple[tuple[str, int, str], CounterKind, int, int]]:
    for host, measurement in outcome.measurements.items():
        for port in measurement.counters:
            for name, after in port.after.items():
                kind = counter_kind(name)
                if kind is not None and name in port.before:
                    yield (host, port.rail, name), kind, port.before[name], after


def _explain(endpoint: Endpoint, name: str, tally: _CounterTally, fleet: Mapping[str, Host]) -> CounterChange:
    kind, port = tally.kind, port_of(fleet, endpoint)
    total = sum(rise for rise, _ in tally.rises) * kind.scale
    meaning = f"{total:,} {kind.meaning}"
    if tally.state != "counted":
        why = "it is stuck at its maximum" if tally.state == "stuck" else "it was reset"
        meaning = f"at least {meaning} ({why})" if total else f"an unknown number of {kind.meaning} ({why})"
    return CounterChange(
        host=endpoint.host,
        rail=endpoint.rail,
        device=port.device if port else None,
        counter=name,
        change=total or None,
        state=tally.state,
        points_to=kind.points_to,
        meaning=meaning,
        flows=() if kind.points_to == "traffic" else _flows(endpoint, tally),
    )


def _flows(endpoint: Endpoint, tally: _CounterTally) -> tuple[str, ...]:
    worst = sorted(tally.rises, key=lambda rise: -rise[0])[:_MOST_FLOWS]
    names = (
        f"{flow.from_.host} -> {flow.to.host}"
        for _, outcome in worst
        for flow in (outcome.plan.flows if outcome.plan else ())
        if flow.untested is None and endpoint in (flow.from_, flow.to)
    )
    return tuple(dict.fromkeys(names))[:_MOST_FLOWS]
