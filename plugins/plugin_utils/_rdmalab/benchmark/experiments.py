"""From one sweep point, with all its settings applied, to the Experiments that run it."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import RdmalabError
from ..model.benchmark import Entry, Expectation, Experiment, Placement, Search, Transport
from ..text import listed
from .document import Node
from .entries import entry_names, read_entry
from .entry_keys import ENTRY_KEYS, INHERITED
from .expectations import Rule, read_rules
from .experiment_keys import EXPERIMENT_KEYS
from .idle_runs import Probed
from .kinds import Context, read_keys
from .placements import check_flows, fit_scan, narrow, read_placement, split_by_rack
from .probe_hosts import DEFAULT_LOAD_GROUP, share_hosts
from .problems import AlreadyReportedError, suggest
from .refusals import check_entry
from .settings import traffic_of
from .sweeps import Axis

_MISPLACED = {
    **dict.fromkeys(ENTRY_KEYS, "belongs to a traffic entry: move it under `traffic`"),
    "experiments": "belongs at the top of the file",
    "transport": "is not part of a benchmark: set the variable rdmalab_transport",
    "description": "unknown key: use a comment",
}


@dataclasses.dataclass(frozen=True)
class Point:
    node: Node
    values: dict[str, Any]  # Of the keys that are swept.
    axes: Sequence[Axis] = ()
    replaced: dict[str, Any] = dataclasses.field(default_factory=dict)  # Swept in the file, then set.


def read_point(point: Point, name: str, transports: Sequence[Transport], context: Context) -> list[Probed]:
    """Return an Experiment for each repeat and rack."""
    node, problems = point.node, context.problems
    with problems.all_or_nothing():
        values = read_keys(node, EXPERIMENT_KEYS, context, _MISPLACED)
        traffic = _read_traffic(node, values, transports, context)
        rules = _read_expect(point, context)
    with problems.all_or_nothing():
        search = _read_search(node, values, traffic, transports, context)
        expect = _match_rules(rules, traffic, {**point.replaced, **point.values}, context)
        _check_probes(node, values, traffic, context)
        teams = _read_teams(node, values, traffic, context)
    experiments = [
        Experiment(
            name=values.get("name", name),
            traffic=entries,
            placement=placement,
            point={**point.values, **rack},
            repeat=repeat,
            seed=_seed(values.get("seed", 1), repeat),
            overlap=values.get("overlap", False),
            expect=expect,
            search=search,
        )
        for repeat in range(values.get("repeats", 1))
        for rack, placement, entries in teams
    ]
    place = _place(node, "probes" if "probes" in values else "expect")
    return [Probed(experiment, values.get("probes", ()), place) for experiment in experiments]


def _seed(seed: int, repeat: int) -> int:
    """The first repeat keeps the seed, so that a recorded seed replays its repeat alone."""
    if repeat == 0:
        return seed
    return int.from_bytes(hashlib.sha256(f"{seed}/{repeat}".encode()).digest()[:6], "big")


def _place(node: Node, key: str) -> str:
    return (node.get(key) or node).place


def _read_traffic(
    node: Node, values: Mapping[str, Any], transports: Sequence[Transport], context: Context
) -> list[Entry]:
    if "traffic" not in values:
        return []
    nodes, entries = traffic_of(node), []
    if not nodes:
        context.problems.error(_place(node, "traffic"), "is empty: add an entry, such as `- pattern: pairs`")
    inherited = {key: values[key] for key in INHERITED if key in values}
    names = entry_names(nodes, context)
    for index, (item, name) in enumerate(zip(nodes, names)):
        if name in names[:index]:
            context.problems.error(_place(item, "name"), f"two entries are named {name!r}: rename one")
        with context.problems.at(item.place):
            entry = read_entry(item, name, inherited, context)
            if entry.traits.is_scan and (len(nodes) > 1 or "search" in values):
                raise RdmalabError(
                    "a scan must be alone in its experiment: move the rest under `experiments`"
                )
            if item.get("arrivals") and not entry.rate and "search" not in values:
                context.problems.warn(_place(item, "arrivals"), "has no effect in a closed loop: add `rate`")
            check_entry(entry, transports)
            entries.append(entry)
    return entries


def _read_expect(point: Point, context: Context) -> list[Rule]:
    expect = point.node.get("expect")
    if expect:
        with context.problems.at(expect.place):
            return read_rules(expect, entry_names(traffic_of(point.node), context), point.axes, context)
    return []


def _match_rules(
    rules: Sequence[Rule], traffic: Sequence[Entry], point: Mapping[str, Any], context: Context
) -> tuple[Expectation, ...]:
    expect: list[Expectation] = []
    for rule in rules:
        with context.problems.at(rule.place):
            expect += rule.expectations(traffic, point)
    return tuple(expect)


def _read_search(
    node: Node,
    values: Mapping[str, Any],
    traffic: Sequence[Entry],
    transports: Sequence[Transport],
    context: Context,
) -> Search | None:
    if "search" in values:
        with context.problems.at(_place(node, "search")):
            return _search(values["search"], {entry.name: entry for entry in traffic}, transports)
    return None


def _search(
    given: Mapping[str, Any], entries: Mapping[str, Entry], transports: Sequence[Transport]
) -> Search:
    if "entry" not in given and len(entries) > 1:
        raise RdmalabError(f"say which `entry` has its rate varied: {listed(list(entries))}")
    name = given.get("entry", next(iter(entries)))
    defaults = {"entry": name, "watch": name, "metric": "p99_us"}
    search = Search(**{**defaults, **given, "max_us": round(given["max_us"] * 1e6, 6)})
    for wanted in (search.entry, search.watch):
        if wanted not in entries:
            raise RdmalabError(f"no entry is named {wanted!r}: {suggest(wanted, entries, 'entries')}")
    entry = entries[search.entry]
    if entry.traits.style != "stream":
        raise RdmalabError(f"the pattern `{entry.pattern}` has no rate to vary")
    if entry.rate:
        raise RdmalabError(f"varies the rate of {entry.name!r}: remove that entry's own `rate`")
    if search.low.unit != search.high.unit or search.low.value >= search.high.value:
        raise RdmalabError("`low` must be below `high`, and in the same unit")
    check_entry(dataclasses.replace(entry, rate=search.low), transports)
    return search


def _check_probes(node: Node, values: Mapping[str, Any], traffic: Sequence[Entry], context: Context) -> None:
    names = [entry.name for entry in traffic]
    with context.problems.all_or_nothing():
        for probe in values.get("probes", ()):
            if probe not in names:
                hint = suggest(probe, names, "entries")
                context.problems.error(_place(node, "probes"), f"no entry is named {probe!r}: {hint}")
        if "probe_share" in values and "probes" not in values:
            context.problems.error(_place(node, "probe_share"), "needs `probes`: name the entries that probe")
        if "load_group" in values and "probe_share" not in values:
            context.problems.error(
                _place(node, "load_group"), "has no effect without `probe_share`: remove it"
            )


def _share_hosts(
    node: Node, values: Mapping[str, Any], traffic: Sequence[Entry], placement: Placement, context: Context
) -> Sequence[Entry]:
    if "probe_share" not in values:
        return traffic
    with context.problems.at(_place(node, "probe_share")):
        group, racks = values.get("load_group", DEFAULT_LOAD_GROUP), context.inventory.racks
        return share_hosts(traffic, values["probes"], placement.hosts, racks, values["probe_share"], group)
    raise AlreadyReportedError


def _read_teams(
    node: Node, values: Mapping[str, Any], traffic: Sequence[Entry], context: Context
) -> list[tuple[dict[str, str], Placement, tuple[Entry, ...]]]:
    """Return, for each rack or just once, what `point` gains, the placement, and the traffic there."""
    teams = []
    with context.problems.at(_place(node, "hosts")):
        placements: list[tuple[dict[str, str], Placement]]
        placements = [({}, read_placement(values.get("hosts", {}), context.inventory))]
        if "for_each" in values:
            placements = _each_rack(placements[0][1], _place(node, "for_each"), context)
        for rack, placement in placements:
            entries = []
            for item, entry in zip(traffic_of(node), _share_hosts(node, values, traffic, placement, context)):
                with context.problems.at(item.place):
                    entries.append(narrow(entry, placement))
                    check_flows(entries[-1], placement, item.place, context)
            teams.append((rack, fit_scan(placement, entries), tuple(entries)))
    return teams


def _each_rack(placement: Placement, place: str, context: Context) -> list[tuple[dict[str, str], Placement]]:
    with context.problems.at(place):
        return [({"rack": rack}, within) for rack, within in split_by_rack(placement, place, context).items()]
    raise AlreadyReportedError
