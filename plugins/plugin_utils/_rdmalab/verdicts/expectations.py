"""Holds an experiment's numbers against its `expect`. What was not measured never passes."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..model.benchmark import ENTRY_METRICS, Expectation, Limit
from ..model.findings import MOST_EVIDENCE, Finding, PortRef, Status
from ..model.fleet import Endpoint, Host
from ..model.port_names import Direction, port_ref
from ..model.results import Check, EntryResult, ExperimentResult, FlowResult, Metrics, SourceResult
from ..results.metrics import metric_value
from ..results.names import flow_name
from ..text import counted, number
from .subjects import Subject


class _NoLimitError(Exception):
    """A relative limit has nothing to be relative to."""


@dataclass(frozen=True)
class Judgement:
    check: Check
    subject: Subject | None = None
    missed: tuple[Metrics, ...] = ()  # The flows, sources or entry that broke the limit.


@dataclass(frozen=True)
class _Miss:
    part: Metrics
    value: float
    bound: float
    side: str

    @property
    def excess(self) -> float:
        return abs(self.value - self.bound) / (abs(self.bound) or 1)

    def __str__(self) -> str:
        cpu = " (a CPU set the pace)" if self.part.cpu_limited else ""
        return f"{_label(self.part)} got {number(self.value)}, {self.side} {number(self.bound)}{cpu}"


@dataclass(frozen=True)
class MissedLimit(Subject):
    expectation: Expectation
    named: frozenset[object]  # The hosts and ports below, in any order.
    hosts: tuple[str, ...] = field(compare=False)
    ports: tuple[PortRef, ...] = field(compare=False)
    summary: str = field(compare=False)
    others: Sequence[object] = field(compare=False)  # The misses after the worst.

    def finding(self) -> Finding:
        message = f"Expected {expectation_name(self.expectation)}, but {self.summary}."
        evidence = tuple(map(str, self.others[:MOST_EVIDENCE]))
        return Finding("expectation", "error", message, self.hosts, self.ports, evidence)


@dataclass(frozen=True)
class UnjudgedLimit(Subject):
    expectation: Expectation
    reason: str = field(compare=False)

    def finding(self) -> Finding:
        message = f"Expected {expectation_name(self.expectation)}, which cannot be judged: {self.reason}."
        return Finding("expectation", "error", message, verdict="error")


@dataclass(frozen=True)
class OwnMedian(Subject):
    expectation: Expectation

    def finding(self) -> Finding:
        name = expectation_name(self.expectation)
        message = f"Expected {name}, but a single value is its own median, so this proves nothing."
        return Finding("expectation", "warning", message)


def expectation_name(expectation: Expectation) -> str:
    sides = (("at least", expectation.min), ("at most", expectation.max))
    limits = " and ".join(f"{side} {_spell(limit)}" for side, limit in sides if limit)
    if expectation.counter:
        return f"{expectation.metric} {limits} " + {"total": "in all", "host": "per host"}.get(
            expectation.per, "per port"
        )
    per = "" if _per(expectation) == "total" else f" per {expectation.per}"
    return f"{expectation.entry}.{expectation.metric} {limits}{per}"


def judge(
    expectation: Expectation,
    experiment: ExperimentResult,
    baseline: Sequence[ExperimentResult],
    fleet: Mapping[str, Host],
    blamed: bool = False,
) -> Judgement:
    """`baseline` holds the repeats of the same experiment in an earlier run, if there is one.

    Every partner of a bad port has a flow that misses. So if a cause is `blamed` already, a miss names nobody.
    """
    name = expectation_name(expectation)
    entry = next(entry for entry in experiment.traffic if entry.name == expectation.entry)
    scan = entry.traits.is_scan
    if entry.ops is None or (experiment.partial and not scan):
        return not_judged(expectation, experiment)
    parts = _parts(entry, _per(expectation))
    # A sum that lacks a flow is low through no fault of the rest. A scan's means are still true.
    whole = [part for part in parts if scan or not part.untested_flows]
    measured = [
        (part, value) for part in whole if (value := metric_value(part, expectation.metric)) is not None
    ]
    try:
        misses = _misses(expectation, measured, baseline)
    except _NoLimitError as error:
        return unjudged(expectation, str(error))
    if misses:
        return _missed(expectation, entry, misses, len(parts), fleet, blamed)
    blank = [
        part for part in whole if not part.untested_flows and metric_value(part, expectation.metric) is None
    ]
    if blank:
        return unjudged(expectation, f"{expectation.metric} was not measured for {_label(blank[0])}")
    if entry.untested_flows or experiment.partial:
        return Judgement(Check(name, "error", "met where it was measured, but some flows were not tested"))
    return _met(name, expectation, [value for _, value in measured])


def directions(entry: EntryResult) -> tuple[Direction, Direction]:
    """What the `from` and the `to` of the entry's flows do with the payload."""
    reads = [op["op"] == "read" and not entry.traits.converges for op in entry.parameters["ops"]]
    if all(reads):
        return "receive", "send"
    return ("both", "both") if any(reads) else ("send", "receive")


def _per(expectation: Expectation) -> str:
    return "total" if expectation.metric in ENTRY_METRICS else expectation.per


def _spell(limit: Limit) -> str:
    value = f"{limit.value:.12g}"
    return f"{value}% of {limit.percent_of}" if limit.percent_of else value


def _parts(entry: EntryResult, per: str) -> Sequence[Metrics]:
    parts: dict[str, Sequence[Metrics]] = {
        "flow": entry.flows,
        "endpoint": entry.endpoints,
        "host": entry.hosts,
    }
    return parts.get(per, (entry,))


def _label(part: Metrics) -> str:
    if isinstance(part, FlowResult):
        return flow_name(part)
    if isinstance(part, SourceResult):
        return part.host if part.rail is None else f"{part.host} rail {part.rail}"
    return "the total"


def _misses(
    expectation: Expectation, measured: Sequence[tuple[Metrics, float]], baseline: Sequence[ExperimentResult]
) -> list[_Miss]:
    misses = []
    for limit, side, sign in ((expectation.min, "under", -1), (expectation.max, "over", 1)):
        if limit and measured:
            bounds = _bounds(limit, expectation, measured, baseline)
            misses += [
                _Miss(part, value, bound, side)
                for (part, value), bound in zip(measured, bounds)
                # A value that equals its limit meets it, whatever rounding did to either.
                if sign * (value - bound) > 1e-9 * abs(bound)
            ]
    return sorted(misses, key=lambda miss: -miss.excess)


def _bounds(
    limit: Limit,
    expectation: Expectation,
    measured: Sequence[tuple[Metrics, float]],
    baseline: Sequence[ExperimentResult],
) -> list[float]:
    if limit.percent_of is None:
        return [limit.value] * len(measured)
    if limit.percent_of == "median":
        references = [statistics.median(value for _, value in measured)] * len(measured)
    elif limit.percent_of == "link":
        references = [_link_gbps(part, expectation.metric) for part, _ in measured]
    else:
        references = _baseline_values(expectation, [part for part, _ in measured], baseline)
    return [reference * limit.value / 100 for reference in references]


def _link_gbps(part: Metrics, metric: str) -> float:
    link_gbps: float | None = part.link_gbps
    if metric in ENTRY_METRICS and isinstance(part, EntryResult):
        # A collective's bandwidth is that of one member.
        link_gbps = min((flow.link_gbps for flow in part.flows if flow.link_gbps), default=None)
    if link_gbps is None:
        raise _NoLimitError(
            f"{_label(part)} has no link rate, as with tcp and Soft-RoCE. Give a number, or `of median`"
        )
    return link_gbps


def _baseline_values(
    expectation: Expectation, parts: Sequence[Metrics], baseline: Sequence[ExperimentResult]
) -> list[float]:
    if not baseline:
        raise _NoLimitError(
            "no baseline has this experiment. Set rdmalab_baseline to a run of the same benchmark"
        )
    earlier: dict[str, list[float]] = {}
    for entry in (
        entry for repeat in baseline for entry in repeat.traffic if entry.name == expectation.entry
    ):
        for part in _parts(entry, _per(expectation)):
            value = metric_value(part, expectation.metric)
            broken = part.untested_flows or (part.errors and expectation.metric != "errors")
            if value is not None and not broken:
                earlier.setdefault(_label(part), []).append(value)
    for part in parts:
        if _label(part) not in earlier:
            raise _NoLimitError(f"the baseline has no sound {expectation.metric} for {_label(part)}")
    return [statistics.fmean(earlier[_label(part)]) for part in parts]


def not_judged(expectation: Expectation, experiment: ExperimentResult) -> Judgement:
    """It has no finding, since another one says why the experiment did not end."""
    status: Status = "not_run" if experiment.status == "not_run" else "error"
    reason = "not judged, as the experiment did not run to its end"
    return Judgement(Check(expectation_name(expectation), status, reason))


def unjudged(expectation: Expectation, reason: str) -> Judgement:
    return Judgement(
        Check(expectation_name(expectation), "error", reason), UnjudgedLimit(expectation, reason)
    )


def _met(name: str, expectation: Expectation, values: Sequence[float]) -> Judgement:
    least, most = number(min(values)), number(max(values))
    check = Check(name, "passed", least if least == most else f"from {least} to {most}")
    if len(values) == 1 and any(
        one and one.percent_of == "median" for one in (expectation.min, expectation.max)
    ):
        return Judgement(check, OwnMedian(expectation))
    return Judgement(check)


def _missed(
    expectation: Expectation,
    entry: EntryResult,
    misses: Sequence[_Miss],
    judged: int,
    fleet: Mapping[str, Host],
    blamed: bool,
) -> Judgement:
    text = str(misses[0])
    if judged > 1:
        text += f"; {len(misses):,} of {counted(judged, _per(expectation))} missed"
    parts = [] if blamed else [miss.part for miss in misses]
    ends = [(part, end, direction) for part in parts for end, direction in _ends(part, entry)]
    sources = [part.host for part in parts if isinstance(part, SourceResult)]
    hosts = tuple(dict.fromkeys([*sources, *(end.host for _, end, _ in ends)]))
    ways = dict.fromkeys((end, direction) for part, end, direction in ends if not part.cpu_limited)
    ports = tuple(port_ref(fleet, end, direction) for end, direction in ways)
    return Judgement(
        Check(expectation_name(expectation), "failed", text),
        MissedLimit(expectation, frozenset((*hosts, *ports)), hosts, ports, text, misses[1:]),
        tuple(miss.part for miss in misses),
    )


def _ends(part: Metrics, entry: EntryResult) -> list[tuple[Endpoint, Direction]]:
    near, far = directions(entry)
    if isinstance(part, FlowResult):
        return [(Endpoint(part.from_, part.rail), near), (Endpoint(part.to, part.to_rail), far)]
    if isinstance(part, SourceResult) and part.rail is not None:
        return [(Endpoint(part.host, part.rail), near)]
    return []
