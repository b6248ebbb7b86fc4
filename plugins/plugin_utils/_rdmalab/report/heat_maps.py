"""An entry's flows as host-by-host grids, one for each rail, ordered by rack."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..model.findings import Status
from ..model.results import EntryResult, FlowResult, Results
from ..results.readings import worst
from .charts import rounded

# Past this many flows, a row or a column stands for several hosts. That keeps the page to a few megabytes.
_MOST_CELLS = 150_000


class _Values(NamedTuple):
    status: Status
    gbps: float | None
    p50_us: float | None
    p99_us: float | None


def heat_map(entry: EntryResult, results: Results) -> dict[str, Any]:
    """A cell is [from, to, status, Gb/s, p50, p99], with hosts given by their place in `hosts`."""
    rails: dict[tuple[int, int], list[tuple[str, str, _Values]]] = defaultdict(list)
    for flow in entry.flows:
        rails[flow.rail, flow.to_rail].append((flow.from_, flow.to, _values(flow)))
    racks = {host.name: host.rack or "" for host in results.fleet}
    order = {host: index for index, host in enumerate(results.followers)}
    hosts = sorted(
        dict.fromkeys(host for flows in rails.values() for flow in flows for host in flow[:2]),
        key=lambda host: (not racks.get(host), _naturally(racks.get(host, "")), order.get(host, 0)),
    )
    size = math.ceil(math.sqrt(len(entry.flows) / _MOST_CELLS)) or 1
    groups = [hosts[first : first + size] for first in range(0, len(hosts), size)]
    places = {host: index // size for index, host in enumerate(hosts)}
    return {
        "entry": entry.name,
        "hosts": [f"{group[0]} to {group[-1]}" if group[1:] else group[0] for group in groups],
        "racks": [racks.get(group[0], "") for group in groups],
        "rails": [
            {
                "name": _rail_name(*ends, size),
                "cells": _cells(((places[a], places[b], values) for a, b, values in flows), size > 1),
            }
            for ends, flows in sorted(rails.items())
        ],
    }


def _rail_name(rail: int, to_rail: int, group_size: int) -> str:
    name = f"rail {rail}" + (f" to rail {to_rail}" if to_rail != rail else "")
    return f"{name}, the worst flow between groups of {group_size} hosts" if group_size > 1 else name


def _cells(flows: Iterable[tuple[int, int, _Values]], grouped: bool) -> list[Sequence[object]]:
    if not grouped:
        return [(a, b, *values) for a, b, values in flows]
    blocks = defaultdict(list)
    for a, b, values in flows:
        blocks[a, b].append(values)
    return [(a, b, *_worst_of(same)) for (a, b), same in blocks.items()]


def _worst_of(flows: Sequence[_Values]) -> _Values:
    return _Values(
        worst(one.status for one in flows),
        min((one.gbps for one in flows if one.gbps is not None), default=None),
        max((one.p50_us for one in flows if one.p50_us is not None), default=None),
        max((one.p99_us for one in flows if one.p99_us is not None), default=None),
    )


def _naturally(name: str) -> list[str | int]:
    """Puts rack2 before rack10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]


def _values(flow: FlowResult) -> _Values:
    gbps, latency = None if flow.gbps is None else rounded(flow.gbps), flow.latency_us
    if latency is None:
        return _Values(flow.status, gbps, None, None)
    return _Values(flow.status, gbps, rounded(latency.p50), rounded(latency.p99))
