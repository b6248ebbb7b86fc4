"""Where an experiment runs: `hosts` and `for_each`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import RdmalabError
from ..model.benchmark import Entry, Placement
from ..text import listed
from .flow_ends import involved_hosts
from .hosts import Inventory
from .kinds import Context
from .problems import suggest


def read_placement(values: Mapping[str, Any], inventory: Inventory) -> Placement:
    placement = Placement(**{"hosts": inventory.followers, **values})
    if "hosts" in values:
        chosen = set(placement.hosts)
        placement = dataclasses.replace(placement, hosts=tuple(h for h in inventory.followers if h in chosen))
    if placement.host and placement.rack:
        raise RdmalabError("give `host` or `rack`, not both")
    if placement.required and not (placement.host or placement.rack):
        raise RdmalabError("`required` needs a `host` or a `rack`")
    if (placement.host or placement.rack) and placement.count is None:
        raise RdmalabError(
            "`host` and `rack` guide a choice of hosts: add `count`, or give `hosts` a pattern"
        )
    if placement.host and placement.host not in placement.hosts:
        raise RdmalabError(f"`host` is {placement.host}, which `among` leaves out")
    _check_room(placement, inventory)
    return placement


def _check_room(placement: Placement, inventory: Inventory) -> None:
    room = placement.hosts
    if placement.rack:
        racks = _by_rack(placement, inventory)
        if placement.rack not in racks:
            hint = suggest(placement.rack, [rack for rack in racks if rack], "racks")
            raise RdmalabError(f"none of the hosts has the rdmalab_rack {placement.rack!r}: {hint}")
        if placement.required:
            room = tuple(racks[placement.rack])
    if (placement.count or 0) > len(room):
        raise RdmalabError(
            f"asks for {placement.count} hosts, and has {len(room)} to choose from: {listed(room)}"
        )


def split_by_rack(placement: Placement, place: str, context: Context) -> dict[str, Placement]:
    if placement.host or placement.rack:
        raise RdmalabError("runs in every rack: remove `host` and `rack` from `hosts`")
    racks = _by_rack(placement, context.inventory)
    if "" in racks:
        raise RdmalabError(f"needs every host's rack: set rdmalab_rack for {listed(racks[''])}")
    needed = placement.count or 2
    small = [rack for rack, hosts in racks.items() if len(hosts) < needed]
    if len(small) == len(racks):
        raise RdmalabError(f"no rack has the {needed} hosts that the experiment needs")
    if small:
        context.problems.warn(place, f"does not test racks with fewer than {needed} hosts: {listed(small)}")
    return {
        rack: Placement(tuple(hosts), placement.count) for rack, hosts in racks.items() if rack not in small
    }


def narrow(entry: Entry, placement: Placement) -> Entry:
    """Keep an entry to the hosts where its experiment may run."""
    allowed = set(placement.hosts)

    def keep(key: str, hosts: tuple[str, ...] | None) -> tuple[str, ...] | None:
        kept = hosts and tuple(host for host in hosts if host in allowed)
        if hosts and not kept:
            raise RdmalabError(
                f"`{key}` has none of the hosts that the experiment runs on: {listed(placement.hosts)}"
            )
        return kept

    for flow in entry.flows:
        if not {flow.from_, flow.to} <= allowed:
            raise RdmalabError(
                f"the flow from {flow.from_} to {flow.to} leaves the hosts that the experiment runs on: "
                f"{listed(placement.hosts)}"
            )
    return dataclasses.replace(entry, from_=keep("from", entry.from_), to=keep("to", entry.to))


def check_flows(entry: Entry, placement: Placement, place: str, context: Context) -> None:
    """Refuse an entry in which nobody talks, before any host is touched."""
    issuers = tuple((op.op, op.hosts) for op in entry.ops)
    who = (entry.pattern, entry.from_, entry.to, entry.flows, entry.rails, entry.to_rails, issuers)
    if (who, placement.hosts) not in context.proven:
        involved_hosts([entry], placement.hosts)
        context.proven.add((who, placement.hosts))
    if entry.traits.pairing == "one_to_one" and entry.from_ and entry.to:
        spare = entry.from_[len(entry.to) :] + entry.to[len(entry.from_) :]
        if spare:
            context.problems.warn(
                place, f"`from` and `to` differ in length, so these have no peer: {listed(spare)}"
            )


def fit_scan(placement: Placement, traffic: Sequence[Entry]) -> Placement:
    """A scan tests every host that it is given, so its `from` and `to` must choose those."""
    named = {host for e in traffic if e.traits.is_scan for host in (*(e.from_ or ()), *(e.to or ()))}
    if not named:
        return placement
    if placement.count:
        raise RdmalabError("a scan of any `count` hosts takes no `from` or `to`: use `among`")
    return dataclasses.replace(placement, hosts=tuple(host for host in placement.hosts if host in named))


def _by_rack(placement: Placement, inventory: Inventory) -> dict[str, list[str]]:
    racks: dict[str, list[str]] = {}
    for host in placement.hosts:
        racks.setdefault(inventory.racks.get(host) or "", []).append(host)
    return racks
