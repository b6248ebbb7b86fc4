"""Whether one workload shows all that another would, and a workload in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..benchmark.units import format_size
from ..model.open_faults import Workload
from ..text import counted, rate, time_span

_MEMORIES = ("memory", "to_memory")
_ROUTE = ("service_level", "traffic_class")


def takes_another_way(found: Workload, now: Workload) -> str | None:
    """Why no amount of `now` would show what `found` did: it avoids the part, or does not look."""
    if found.transport != now.transport:
        return f"It was found over {found.transport}, and this run used {now.transport}."
    if _uses_gpu(found) and not _uses_gpu(now):
        return "It was found from GPU memory, which this run did not use."
    if _values(found, "validate") - {False} - _values(now, "validate"):
        return "It was found with `validate`, which this run did not use."
    if max(entry["mtu"] or 0 for entry in now.entries) < min(
        (entry["mtu"] or 0 for entry in found.entries), default=0
    ):
        return "It was found with a larger `mtu` than this run used."
    for key in _ROUTE:
        if not _values(found, key) <= _values(now, key):
            return f"It was found with another {key}, which the switches may treat differently."
    return None


def is_weaker(found: Workload, now: Workload) -> str | None:
    """Why `now` is neither the same as `found`, nor stricter."""
    if found.is_scan and not now.is_scan:
        return "A scan found it, and this run has no scan."
    if len(found.entries) != len(now.entries):
        return f"The experiment {found.name} found it, and this run has other traffic."
    return takes_another_way(found, now) or next(_weaknesses(found, now), None)


def _weaknesses(found: Workload, now: Workload) -> Iterator[str]:
    for before, after in zip(found.entries, now.entries):
        for key in before:
            if key in after and before[key] != after[key] and not _is_stricter(key, before[key], after[key]):
                yield f"It was found with {key} {_spell(key, before)}, and this run had {_spell(key, after)}."
    if now.duration_s < found.duration_s:
        yield f"It was found with duration {time_span(found.duration_s)}, and this run had {time_span(now.duration_s)}."
    floors = ((found.floor_percent, now.floor_percent), (found.floor_gbps, now.floor_gbps))
    if any((later or 0) < (earlier or 0) for earlier, later in floors):
        yield f"It was found with {_floor(found)}, and this run had {_floor(now)}."
    if found.sensitivity_percent and (now.sensitivity_percent or 100) > found.sensitivity_percent:
        yield f"It was found with a sensitivity of {found.sensitivity_percent:g}%, and this run asked for less."


def _is_stricter(key: str, before: Any, after: Any) -> bool:
    if (
        key in _MEMORIES
    ):  # Traffic from a GPU crosses all that traffic from the host's memory does on the fabric.
        return bool(before == "host")
    # Planning takes the largest MTU that the ports have, which a repair may have raised.
    return key in ("validate", "mtu") and (after or 0) > (before or 0)


def describe_workload(workload: Workload) -> str:
    entries = [
        f"{entry['pattern']}, {_spell('op', entry).upper()} of {_spell('size', entry)}, "
        + counted(entry["queue_pairs"], "queue pair")
        + (f", {_spell('rate', entry)}" if entry["rate"] else "")
        for entry in workload.entries
    ]
    parts = ["; ".join(entries), f"over {workload.transport}"]
    if _uses_gpu(workload):
        parts.append("from GPU memory")
    if workload.duration_s:
        parts.append(time_span(workload.duration_s) + (" a pair" if workload.is_scan else ""))
    if workload.is_scan:
        parts.append(_floor(workload))
    return ", ".join(parts)


def _uses_gpu(workload: Workload) -> bool:
    return any(entry[key] != "host" for entry in workload.entries for key in _MEMORIES)


def _values(workload: Workload, key: str) -> set[object]:
    return {entry[key] for entry in workload.entries}


def _floor(workload: Workload) -> str:
    if workload.floor_gbps:
        return f"a floor of {rate(workload.floor_gbps)}"
    return f"a floor of {workload.floor_percent:g}%" if workload.floor_percent else "no floor"


def _spell(key: str, entry: Mapping[str, Any]) -> str:
    value = entry[key]
    if key == "size":
        return " + ".join(" to ".join(dict.fromkeys(map(format_size, sizes))) for sizes in value)
    if key == "op":
        return " + ".join(dict.fromkeys(value))
    if key == "rate" and value:
        return rate(value["value"]) if value["unit"] == "gbps" else f"{value['value']:g} ops/s"
    return "none" if value is None else str(value).lower()
