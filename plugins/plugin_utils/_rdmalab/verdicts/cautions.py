"""The warnings about how an experiment ran, which bear on how to read its numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..model.findings import Finding, FindingKind
from ..model.results import EntryResult, ExperimentResult
from ..results.entries import fell_short
from ..results.observations import Observations
from ..text import listed, natural_order, number
from .subjects import Subject


@dataclass(frozen=True)
class DoubtfulPath(Subject):
    """Planning chose an address that may not be the one that the user meant."""

    doubt: str
    hosts: tuple[str, ...]

    def finding(self) -> Finding:
        return Finding("path", "warning", self.doubt, self.hosts)


@dataclass(frozen=True)
class MissedRate(Subject):
    name: str
    entry: EntryResult = field(compare=False)

    def finding(self) -> Finding:
        message = (
            f"{self.name} did not reach its rate: {number(self.entry.ops_per_s)} ops/s were achieved of "
            f"{number(self.entry.offered_ops_per_s)} offered. Its latency includes the wait to be posted."
        )
        return Finding("shortfall", "warning", message)


@dataclass(frozen=True)
class LostMessages(Subject):
    name: str
    entry: EntryResult = field(compare=False)

    def finding(self) -> Finding:
        share = number(self.entry.loss_percent)
        return Finding(
            "loss", "warning", f"{self.name} lost {share}% of its messages ({self.entry.lost:,} in all)."
        )


def experiment_cautions(
    experiment: ExperimentResult, seen: Observations, searching: bool
) -> Iterator[Subject]:
    for doubts, hosts in seen.path_doubts.items():
        yield from (DoubtfulPath(doubt, tuple(hosts)) for doubt in doubts)
    for entry in experiment.traffic:
        if fell_short(entry) and not (searching or experiment.partial):
            yield MissedRate(entry.name, entry)
        if entry.lost and entry.status == "passed":
            yield LostMessages(entry.name, entry)


def cpu_warnings(experiments: Sequence[ExperimentResult]) -> list[Finding]:
    """At most one of each kind for the whole run."""
    limited = [[host.name for host in one.hosts if host.cpu_limited] for one in experiments]
    crowded = [list(one.crowded) for one in experiments]
    return [
        *_cpu_warning(
            "cpu_limited",
            limited,
            "The sender's CPU, or its receiver's, set the pace on {}, so the fabric may be faster than these numbers.",
        ),
        *_cpu_warning(
            "crowded",
            crowded,
            "There were more busy threads than cores on {}, so the engine yielded, which costs speed.",
        ),
    ]


def _cpu_warning(kind: FindingKind, by_experiment: Sequence[Sequence[str]], template: str) -> list[Finding]:
    places = [index for index, hosts in enumerate(by_experiment) if hosts]
    if not places:
        return []
    hosts = tuple(
        sorted(
            {host for some_hosts in by_experiment for host in some_hosts},
            key=lambda host: (natural_order(host), host),
        )
    )
    message = template.format(listed(hosts))
    return [Finding(kind, "warning", message, hosts, experiment=places[0], also_in=tuple(places[1:]))]
