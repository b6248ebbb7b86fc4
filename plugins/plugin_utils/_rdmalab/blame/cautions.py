"""The warnings about how an experiment ran, which bear on how to read its numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..model.faults import Fault, Place, in_run
from ..model.results import EntryResult, ExperimentResult
from ..results.entries import fell_short
from ..results.observations import Observations


@dataclass(frozen=True)
class DoubtfulAddress:
    """Planning chose an address that may not be the one that the user meant."""

    doubt: str  # As the plan has it.


@dataclass(frozen=True)
class MissedRate:
    entry: EntryResult


@dataclass(frozen=True)
class LostMessages:
    entry: EntryResult


@dataclass(frozen=True)
class SlowHops:
    entry: EntryResult


@dataclass(frozen=True)
class BusyCpus:
    crowded: bool  # There were more busy threads than cores. Otherwise one thread could go no faster.


def cautions(experiment: ExperimentResult, seen: Observations, searching: bool) -> Iterator[Fault]:
    for doubts, hosts in seen.path_doubts.items():
        for doubt in doubts:
            yield Fault(in_run(doubt, tuple(hosts)), "misconfigured", DoubtfulAddress(doubt), "warning")
    for entry in experiment.traffic:
        if fell_short(entry) and not (searching or experiment.partial):
            yield Fault(in_run(entry.name), "slow", MissedRate(entry), "warning")
        if entry.lost and entry.status == "passed":
            yield Fault(in_run(entry.name), "lossy", LostMessages(entry), "warning")
        if entry.slow_hops:
            yield Fault(_hops_place(entry), "slow", SlowHops(entry), "warning")
    if limited := tuple(host.name for host in experiment.hosts if host.cpu_limited):
        yield Fault(in_run("pace", limited), "cpu_limited", BusyCpus(crowded=False), "warning")
    if experiment.crowded:
        yield Fault(in_run("cores", experiment.crowded), "cpu_limited", BusyCpus(crowded=True), "warning")


def _hops_place(entry: EntryResult) -> Place:
    hosts = dict.fromkeys(host for hop in entry.slow_hops for host in (hop.from_, hop.to))
    return in_run(sorted((hop.from_, hop.to) for hop in entry.slow_hops), tuple(hosts))
