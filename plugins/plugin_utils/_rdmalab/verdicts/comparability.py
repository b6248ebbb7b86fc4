"""Which experiments of two runs may be compared, and what else differs between the runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..model.results import Difference, EntryResult, ExperimentResult, Results
from ..results.names import setting_name

# These say what the work is. The other parameters say how it was tuned, which is worth comparing.
_WORKLOAD = (
    "pattern", "bidirectional", "burst", "mode", "scope", "rate", "arrivals", "connection", "queue_pairs",
    "validate", "memory", "to_memory",
)  # fmt: skip
_PLACES = ("name", "ops", "from", "to", "flows", "groups", "cpus", "seed", "flow_labels")


def by_setting(experiments: Iterable[ExperimentResult]) -> dict[str, list[ExperimentResult]]:
    """The repeats of each sweep point that have numbers to compare."""
    settings: dict[str, list[ExperimentResult]] = {}
    for one in experiments:
        if one.measured_s and not one.partial:
            settings.setdefault(setting_key(one.name, one.point), []).append(one)
    return settings


def setting_key(name: str, point: dict[str, Any]) -> str:
    return setting_name(name, dict(sorted(point.items())))


def unlike(old: ExperimentResult, new: ExperimentResult) -> str | None:
    """Why comparing the two would mean nothing."""
    if old.transport != new.transport:
        return f"the transport was {old.transport} and is {new.transport}"
    before, after = ({entry.name: _workload(entry) for entry in one.traffic} for one in (old, new))
    if before.keys() != after.keys():
        return f"the traffic entries were {', '.join(before)} and are {', '.join(after)}"
    for name, workload in after.items():
        for key, value in workload.items():
            if before[name][key] != value:
                return f"{key} of {name} was {_spell(before[name][key])} and is {_spell(value)}"
    # Planning derives these from the link rate, so only what was asked for counts. One that is not known is alike.
    asked = {entry.name: entry.asked for entry in old.traffic}
    for entry in new.traffic:
        for key, value in entry.asked.items():
            if asked[entry.name].get(key, value) != value:
                return f"{key} of {entry.name} was {_spell(asked[entry.name][key])} and is {_spell(value)}"
    return None


def differences(
    baseline: Results, results: Results, pairs: Sequence[tuple[ExperimentResult, ExperimentResult]]
) -> tuple[Difference, ...]:
    before, after = dict(_facts(baseline)), dict(_facts(results))
    changed = [
        (what, before[what, where], value, where)
        for (what, where), value in after.items()
        if (what, where) in before
    ]
    changed.append(("version", baseline.version, results.version, "rdmalab.bench"))
    changed += [
        ("host", "present", "absent", host) for host in baseline.followers if host not in results.followers
    ]
    changed += [
        ("host", "absent", "present", host) for host in results.followers if host not in baseline.followers
    ]
    for old, new in pairs:
        earlier = {entry.name: entry for entry in old.traffic}
        for entry in new.traffic:
            tuning = _tuning(earlier[entry.name])
            changed += [(key, tuning.get(key), value, entry.name) for key, value in _tuning(entry).items()]
    places: dict[tuple[str, str, str], dict[str, None]] = {}
    for what, was, value, where in changed:
        if was != value:
            places.setdefault((what, _spell(was), _spell(value)), {})[where] = None
    return tuple(Difference(*change, tuple(where)) for change, where in places.items())


def _workload(entry: EntryResult) -> dict[str, Any]:
    ops = [
        f"{op['op']} of {op['min_bytes']}"
        + (f"..{op['max_bytes']}" if op["max_bytes"] != op["min_bytes"] else "")
        + (f" B (weight {op['weight']:g})" if len(entry.parameters["ops"]) > 1 else " B")
        for op in entry.parameters["ops"]
    ]
    workload = {"ops": ops, **{key: entry.parameters.get(key) for key in _WORKLOAD}}
    workload["the number of flows"] = len(entry.flows)
    return workload


def _tuning(entry: EntryResult) -> dict[str, Any]:
    tuning = {key: value for key, value in entry.parameters.items() if key not in _WORKLOAD + _PLACES}
    return {**tuning, "path MTU": sorted({flow.path.mtu for flow in entry.flows if flow.path})}


def _facts(results: Results) -> Iterator[tuple[tuple[str, str], Any]]:
    for host in results.fleet:
        for what, value in (
            ("kernel", host.kernel),
            ("rdma-core", host.rdma_core),
            ("governor", host.governor),
        ):
            yield (what, host.name), value
        for rail, port in enumerate(host.ports):
            where = f"{host.name} rail {rail}"
            yield ("firmware", where), port.firmware
            yield ("driver", where), port.driver
            yield ("MTU", where), port.mtu
            yield ("link Gb/s", where), port.link_gbps
            yield ("PCIe", where), port.pcie and f"x{port.pcie.width} at {port.pcie.gt_per_s:g} GT/s"


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={_spell(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_spell, value)) or "none"
    return "none" if value is None else str(value)
