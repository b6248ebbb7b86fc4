"""Paths that cannot be addressed, or on which a probe failed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..errors import RdmalabError
from ..fabric.locator import Locator
from ..model.faults import Fault, Place, in_run
from ..model.fleet import Endpoint
from ..model.record import Failure, Outcome, RunRecord
from ..results.merging import flow_counts
from .crossed_rails import rails_reached
from .hops import ProbedPath
from .probes import FULL, OTHER_RAIL, TINY, tiny_answers
from .usage import PortUsage


@dataclass(frozen=True)
class BadPaths:
    why: Literal["addressing", "no_path", "path_mtu"]
    errors: Mapping[ProbedPath, str]  # Empty for a path whose error was not kept.


@dataclass(frozen=True)
class CrossedRails:
    reached: Mapping[Endpoint, int]  # The rail that each of a host's ports leads to.


@dataclass(frozen=True)
class UnfinishedProbes:
    failure: Failure


def path_faults(record: RunRecord, uses: Sequence[PortUsage], locator: Locator) -> Iterator[Fault]:
    errors: dict[ProbedPath, str] = {}
    for use in uses:
        for hop in use.hops:
            try:
                use.addressing.path(*(record.fleet[end.host].ports[end.rail] for end in hop))
            except RdmalabError as error:
                errors.setdefault(hop, str(error))
    for place, its in _located(errors, {hop for use in uses for hop in use.hops}, locator):
        yield Fault(place.about("addressing"), "misconfigured", BadPaths("addressing", its))
    for outcome in record.probes:
        if outcome.failure is None:
            yield from _failed_probes(outcome, locator)
            yield from _crossed_rails(outcome, locator)
        elif not outcome.failure.cancelled:
            # A benchmark goes on to prove the paths itself, but a preflight alone has then proved nothing.
            place = in_run("probes", (outcome.failure.host,) if outcome.failure.host else ())
            evidence = UnfinishedProbes(outcome.failure)
            yield Fault(
                place, "untested", evidence, "warning" if record.run.benchmark.experiments else "error"
            )


def _crossed_rails(outcome: Outcome, locator: Locator) -> Iterator[Fault]:
    by_host: dict[str, dict[Endpoint, int]] = defaultdict(dict)
    for end, rail in sorted(rails_reached(tiny_answers(outcome, OTHER_RAIL)).items()):
        by_host[end.host][end] = rail
    for reached in by_host.values():
        yield Fault(locator.part("port", dict.fromkeys(reached, "both")), "miscabled", CrossedRails(reached))


def _failed_probes(outcome: Outcome, locator: Locator) -> Iterator[Fault]:
    flows = [flow for flow in outcome.plan.flows if not flow.untested] if outcome.plan else []
    counts, tried = flow_counts(outcome), {(flow.from_, flow.to) for flow in flows}
    messages = {event.flow: event.message for each in outcome.measurements.values() for event in each.events}
    failed: dict[str, dict[ProbedPath, str]] = defaultdict(dict)
    for flow in flows:
        if flow.id in counts and any(counts[flow.id].errors.values()):
            failed[flow.entry][flow.from_, flow.to] = messages.get(flow.id, "")
    for place, errors in _located(failed[TINY], tried, locator):
        yield Fault(place, "down", BadPaths("no_path", errors))
    too_big = {hop: error for hop, error in failed[FULL].items() if hop not in failed[TINY]}
    for place, errors in _located(too_big, tried, locator):
        yield Fault(place.about("path_mtu"), "misconfigured", BadPaths("path_mtu", errors))


def _located(
    bad: Mapping[ProbedPath, str], tried: Collection[ProbedPath], locator: Locator
) -> Iterator[tuple[Place, dict[ProbedPath, str]]]:
    """Group bad hops by the smallest place: a port that failed with several peers, a whole rail, or one hop."""
    tried_at: dict[Endpoint, set[ProbedPath]] = defaultdict(set)
    for hop in tried if bad else ():
        for end in hop:
            tried_at[end].add(hop)
    order = {host: number for number, host in enumerate(locator.fleet)}
    for rail in sorted({a.rail for a, _ in bad}):
        hops = {hop: error for hop, error in bad.items() if hop[0].rail == rail}
        ends = sorted({end for hop in hops for end in hop}, key=lambda end: (order[end.host], end.rail))
        ports = [end for end in ends if tried_at[end] <= bad.keys() and len(set().union(*tried_at[end])) > 2]
        one_port = len(ports) == 1 and tried_at[ports[0]].issuperset(hops)
        if not one_port and len(hops) == sum(1 for a, _ in tried if a.rail == rail) and len(hops) > 1:
            yield locator.rail(rail, dict.fromkeys(ends)), hops
            continue
        for port in ports:
            yield locator.port(port), {hop: error for hop, error in hops.items() if port in hop}
        for (a, b), error in hops.items():
            if a not in ports and b not in ports:
                yield locator.path({a: "send", b: "receive"}), {(a, b): error}
