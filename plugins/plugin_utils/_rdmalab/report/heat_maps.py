"""An entry's flows as host-by-host grids, one for each rail, ordered by rack."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ..model.results import EntryResult, FlowResult, Results
from .charts import rounded


def heat_map(entry: EntryResult, results: Results) -> dict[str, Any]:
    """A cell is [from, to, status, Gb/s, p50, p99], with hosts given by their place in `hosts`."""
    racks = {host.name: host.rack or "" for host in results.fleet}
    order = {host: index for index, host in enumerate(results.followers)}
    hosts = sorted(
        dict.fromkeys(host for flow in entry.flows for host in (flow.from_, flow.to)),
        key=lambda host: (not racks.get(host), _naturally(racks.get(host, "")), order.get(host, 0)),
    )
    places = {host: index for index, host in enumerate(hosts)}
    rails: dict[tuple[int, int], list[Sequence[object]]] = {}
    for flow in entry.flows:
        cell = (places[flow.from_], places[flow.to], flow.status, *_values(flow))
        rails.setdefault((flow.rail, flow.to_rail), []).append(cell)
    return {
        "entry": entry.name,
        "hosts": hosts,
        "racks": [racks.get(host, "") for host in hosts],
        "rails": [
            {"name": f"rail {rail}" + (f" to rail {to_rail}" if to_rail != rail else ""), "cells": cells}
            for (rail, to_rail), cells in sorted(rails.items())
        ],
    }


def _naturally(name: str) -> list[str | int]:
    """Puts rack2 before rack10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]


def _values(flow: FlowResult) -> list[float | None]:
    latency = flow.latency_us
    values = (flow.gbps, latency.p50 if latency else None, latency.p99 if latency else None)
    return [None if value is None else rounded(value) for value in values]
