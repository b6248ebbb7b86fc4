"""Holds an experiment's numbers against its `expect`. What was not measured never passes."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..findings.limits import MissedLimit, UnjudgedLimit, WeakLimit
from ..model.benchmark import ENTRY_METRICS, Expectation, Limit
from ..model.faults import Fault, in_run
from ..model.findings import MOST_EVIDENCE, Status
from ..model.fleet import Endpoint, Host
from ..model.port_names import Direction, port_ref
from ..model.results import Check, EntryResult, ExperimentResult, FlowResult, Metrics, SourceResult
from ..results.impact import incomparable
from ..results.metrics import metric_value
from ..results.names import flow_name
from ..text import counted, number

_Earlier = Mapping[str, Sequence[ExperimentResult]]  # What a percentage of `baseline` or of `idle` refers to.


class _NoLimitError(Exception):
    """A relative limit has nothing to be relative to."""


@dataclass(frozen=True)
class Judgement:
    check: Check
    fault: Fault | None = None
    missed_in: str | None = None  # The entry that broke the limit.
    missed_flows: tuple[int, ...] = ()  # The places of its flows that did.


class _Part(NamedTuple):
    """What a limit needs of a flow, a source or a total. A scan's flows are too many to keep whole."""

    place: int
    label: str
    value: float | None
    link_gbps: float | None
    cpu_limited: bool
    whole: bool  # None of its flows was left untested.
    source: str | None  # A source's host.
    ends: tuple[Endpoint, ...]  # Its `from`, if that is one port, and then a flow's `to`.


@dataclass(frozen=True)
class _Miss:
    part: _Part
    value: float
    bound: float
    side: str

    @property
    def excess(self) -> float:
        return abs(self.value - self.bound) / (abs(self.bound) or 1)

    def __str__(self) -> str:
        cpu = " (a CPU set the pace)" if self.part.cpu_limited else ""
        return f"{self.part.label} got {number(self.value)}, {self.side} {number(self.bound)}{cpu}"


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
    idle: ExperimentResult | None = None,
) -> Judgement:
    """`baseline` holds the repeats of the same experiment in an earlier run, if there is one. `idle` is the
    experiment in which the entry ran alone.

    Every partner of a bad port has a flow that misses. So if a cause is `blamed` already, a miss names nobody.
    """
    name = expectation_name(expectation)
    entry = next(entry for entry in experiment.traffic if entry.name == expectation.entry)
    scan = entry.traits.is_scan
    if entry.ops is None or (experiment.partial and not scan):
        return not_judged(expectation, experiment)
    parts = list(_read_parts(entry, expectation))
    # A sum that lacks a flow is low through no fault of the rest. A scan's means are still true.
    measured = [(part, part.value) for part in parts if (scan or part.whole) and part.value is not None]
    try:
        earlier = {"baseline": baseline, "idle": _idle_runs(expectation, experiment, idle)}
        misses = _misses(expectation, measured, earlier)
    except _NoLimitError as error:
        return unjudged(expectation, str(error))
    if misses:
        return _missed(expectation, entry, misses, len(parts), fleet, blamed)
    blank = [part for part in parts if part.whole and part.value is None]
    if blank:
        return unjudged(expectation, f"{expectation.metric} was not measured for {blank[0].label}")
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


def _read_parts(entry: EntryResult, expectation: Expectation) -> Iterator[_Part]:
    endpoint = functools.cache(Endpoint)
    for place, part in enumerate(_parts(entry, _per(expectation))):
        ends: tuple[Endpoint, ...] = ()
        if isinstance(part, FlowResult):
            ends = endpoint(part.from_, part.rail), endpoint(part.to, part.to_rail)
        elif isinstance(part, SourceResult) and part.rail is not None:
            ends = (endpoint(part.host, part.rail),)
        link_gbps = part.link_gbps
        if expectation.metric in ENTRY_METRICS:
            # A collective's bandwidth is that of one member.
            link_gbps = min((flow.link_gbps for flow in entry.flows if flow.link_gbps), default=None)
        yield _Part(
            place,
            _label(part),
            metric_value(part, expectation.metric),
            link_gbps,
            part.cpu_limited,
            whole=not part.untested_flows,
            source=part.host if isinstance(part, SourceResult) else None,
            ends=ends,
        )


def _label(part: Metrics) -> str:
    if isinstance(part, FlowResult):
        return flow_name(part)
    if isinstance(part, SourceResult):
        return part.host if part.rail is None else f"{part.host} rail {part.rail}"
    return "the total"


def _idle_runs(
    expectation: Expectation, experiment: ExperimentResult, idle: ExperimentResult | None
) -> Sequence[ExperimentResult]:
    if not expectation.is_relative_to("idle"):
        return ()
    if idle is None:
        raise _NoLimitError(f"{expectation.entry} did not run alone first")
    if problem := incomparable(expectation.entry, experiment, idle):
        raise _NoLimitError(problem)
    return (idle,)


def _misses(
    expectation: Expectation, measured: Sequence[tuple[_Part, float]], earlier: _Earlier
) -> list[_Miss]:
    misses = []
    for limit, side, sign in ((expectation.min, "under", -1), (expectation.max, "over", 1)):
        if limit and measured:
            bounds = _bounds(limit, expectation, measured, earlier)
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
    measured: Sequence[tuple[_Part, float]],
    earlier: _Earlier,
) -> list[float]:
    if limit.percent_of is None:
        return [limit.value] * len(measured)
    if limit.percent_of == "median":
        references = [statistics.median(value for _, value in measured)] * len(measured)
    elif limit.percent_of == "link":
        references = [_link_gbps(part) for part, _ in measured]
    else:
        references = _earlier_values(
            expectation, [part for part, _ in measured], limit.percent_of, earlier[limit.percent_of]
        )
    return [reference * limit.value / 100 for reference in references]


def _link_gbps(part: _Part) -> float:
    if part.link_gbps is None:
        raise _NoLimitError(
            f"{part.label} has no link rate, as with tcp and Soft-RoCE. Give a number, or `of median`"
        )
    return part.link_gbps


def _earlier_values(
    expectation: Expectation, parts: Sequence[_Part], reference: str, repeats: Sequence[ExperimentResult]
) -> list[float]:
    if not repeats:
        raise _NoLimitError(
            "no baseline has this experiment. Set rdmalab_baseline to a run of the same benchmark"
        )
    earlier: dict[str, list[float]] = {}
    for entry in (entry for repeat in repeats for entry in repeat.traffic if entry.name == expectation.entry):
        for old in _parts(entry, _per(expectation)):
            value = metric_value(old, expectation.metric)
            broken = old.untested_flows or (old.errors and expectation.metric != "errors")
            if value is not None and not broken:
                earlier.setdefault(_label(old), []).append(value)
    for part in parts:
        if part.label not in earlier:
            source = "idle run" if reference == "idle" else "baseline"
            raise _NoLimitError(f"the {source} has no sound {expectation.metric} for {part.label}")
    return [statistics.fmean(earlier[part.label]) for part in parts]


def not_judged(expectation: Expectation, experiment: ExperimentResult) -> Judgement:
    """It has no finding, since another one says why the experiment did not end."""
    status: Status = "not_run" if experiment.status == "not_run" else "error"
    reason = "not judged, as the experiment did not run to its end"
    return Judgement(Check(expectation_name(expectation), status, reason))


def unjudged(expectation: Expectation, reason: str) -> Judgement:
    check = Check(expectation_name(expectation), "error", reason)
    return Judgement(check, Fault(in_run(check.name), "unsettled", UnjudgedLimit(check)))


def _met(name: str, expectation: Expectation, values: Sequence[float]) -> Judgement:
    least, most = number(min(values)), number(max(values))
    check = Check(name, "passed", least if least == most else f"from {least} to {most}")
    if len(values) == 1 and expectation.is_relative_to("median"):
        return Judgement(check, Fault(in_run(name), "untested", WeakLimit(check), "warning"))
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
    sides = directions(entry)
    ends = [(part, end, direction) for part in parts for end, direction in zip(part.ends, sides)]
    sources = [part.source for part in parts if part.source is not None]
    hosts = tuple(dict.fromkeys([*sources, *(end.host for _, end, _ in ends)]))
    ways = dict.fromkeys((end, direction) for part, end, direction in ends if not part.cpu_limited)
    ports = tuple(port_ref(fleet, end, direction) for end, direction in ways)
    check = Check(expectation_name(expectation), "failed", text)
    evidence = MissedLimit(check, misses[1 : 1 + MOST_EVIDENCE])
    return Judgement(
        check,
        Fault(in_run(check.name, hosts, ports), "missed_limit", evidence),
        entry.name,
        tuple(miss.part.place for miss in misses) if _per(expectation) == "flow" else (),
    )
