"""An entry under load against its idle run: the factors, and the pause and ECN counters."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from ..benchmark.idle_runs import covered_s
from ..model.counter_names import counter_kind
from ..model.fleet import Endpoint, Host
from ..model.impact import CongestionCounter, Factor, Impact, Load
from ..model.port_names import port_of
from ..model.results import EntryResult, ExperimentResult
from .metrics import metric_value

_LATENCIES = ("p99_us", "p50_us", "mean_us")


def incomparable(name: str, loaded: ExperimentResult, idle: ExperimentResult) -> str | None:
    """Why the two experiments do not show what the load does to the entry `name`."""
    (alone,) = idle.traffic
    if flaw := "was cut short" if idle.partial else _flaw(alone):
        return f"{name} {flaw} when it ran alone"
    if loaded.partial or not loaded.measured_s:
        return "the experiment did not run to its end"
    if idle.transport != loaded.transport:
        return f"{name} ran on {idle.transport} when it was alone, and on {loaded.transport} under load"
    for entry in loaded.traffic:
        if entry.name != name and (flaw := _flaw(entry)):
            return f"{entry.name}, which ran beside {name}, {flaw}"
    # Without a `count`, the times are known beforehand, and the loader has checked them.
    if any(entry.parameters["count"] for entry in loaded.traffic) and _loaded_share(name, loaded) < 0.5:
        return f"the load ran for less than half of the time in which {name} was measured"
    return None


def impact_of(
    name: str,
    loaded: tuple[int, ExperimentResult],
    idle: tuple[int, ExperimentResult],
    fleet: Mapping[str, Host],
) -> Impact:
    """Each experiment comes with its place in the run. `fleet` is empty if the traffic used no RDMA ports."""
    (place, experiment), (idle_place, idle_experiment) = loaded, idle
    entry = next(one for one in experiment.traffic if one.name == name)
    others = [one for one in experiment.traffic if one is not entry]
    problem = incomparable(name, experiment, idle_experiment)
    if not problem and (flaw := _flaw(entry)):
        problem = f"{name} {flaw} under load"
    own = _ports([entry])
    theirs = _ports(others) - own
    counters = (
        CongestionCounter(
            counter,
            _rise(counter, own, idle_experiment, fleet),
            _rise(counter, own, experiment, fleet),
            _rise(counter, theirs, experiment, fleet),
        )
        for counter in _congestion_counters(own | theirs, (experiment, idle_experiment), fleet)
    )
    return Impact(
        place,
        idle_place,
        name,
        traffic_class=entry.parameters["traffic_class"],
        dscp=entry.parameters["traffic_class"] >> 2,
        service_level=entry.parameters["service_level"],
        factors=() if problem else tuple(_factors(entry, idle_experiment.traffic[0])),
        problem=problem,
        loads=tuple(
            Load(one.name, one.parameters["traffic_class"], one.parameters["service_level"], one.gbps)
            for one in others
        ),
        counters=tuple(counters),
    )


def _flaw(entry: EntryResult) -> str | None:
    if entry.errors:
        return "had failed operations"
    if entry.untested_flows:
        return "had flows that were not tested"
    return None if entry.ops else "completed no operation"


def _loaded_share(name: str, experiment: ExperimentResult) -> float:
    """How much of the entry's measured window had another entry sending."""
    (start_s, end_s), *_ = (_window_s(entry) for entry in experiment.traffic if entry.name == name)
    loads = [
        (entry.parameters["delay_s"], _window_s(entry)[1] + entry.parameters["cooldown_s"])
        for entry in experiment.traffic
        if entry.name != name
    ]
    return covered_s(loads, start_s, end_s) / (end_s - start_s) if loads and end_s > start_s else 1


def _window_s(entry: EntryResult) -> tuple[float, float]:
    start_s = entry.parameters["delay_s"] + entry.parameters["warmup_s"]
    return start_s, start_s + (entry.measured_s or 0)


def _factors(loaded: EntryResult, idle: EntryResult) -> Iterator[Factor]:
    for metric in _metrics(loaded):
        before, after = metric_value(idle, metric), metric_value(loaded, metric)
        if before and after is not None:
            yield Factor(metric, before, after, after / before)


def _metrics(entry: EntryResult) -> tuple[str, ...]:
    if entry.completion_us:
        return (*(f"completion_{metric}" for metric in _LATENCIES), "gbps")
    if entry.traits.is_round_trip:
        return _LATENCIES
    # With a full window, latency is mostly the wait behind the entry's own messages.
    waits = entry.parameters["rate"] is not None or entry.parameters["outstanding"] == 1
    return (*_LATENCIES, "gbps") if waits else ("gbps", *_LATENCIES)


def _ports(entries: Iterable[EntryResult]) -> set[Endpoint]:
    return {end for entry in entries for flow in entry.flows if flow.ops is not None for end in flow.ends}


def _congestion_counters(
    ends: Iterable[Endpoint], experiments: Iterable[ExperimentResult], fleet: Mapping[str, Host]
) -> list[str]:
    names = {name for end in ends if (port := port_of(fleet, end)) for name in port.counters}
    names.update(change.counter for one in experiments for change in one.counters)
    return sorted(name for name in names if (kind := counter_kind(name)) and kind.points_to == "congestion")


def _rise(
    counter: str, ends: Collection[Endpoint], experiment: ExperimentResult, fleet: Mapping[str, Host]
) -> int | None:
    changes = [
        one for one in experiment.counters if one.counter == counter and Endpoint(one.host, one.rail) in ends
    ]
    # A follower reports only the counters that moved, and only if the experiment ended.
    offered = any((port := port_of(fleet, end)) and counter in port.counters for end in ends)
    if experiment.partial or not experiment.measured_s or any(one.state != "counted" for one in changes):
        return None
    return sum(one.change or 0 for one in changes) if changes or offered else None
