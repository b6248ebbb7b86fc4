"""The phrases and orderings that the reports share."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from ..benchmark.units import format_size
from ..model.benchmark import OpName
from ..model.findings import Finding
from ..model.plan import Decision
from ..model.results import Change, Comparison, EntryResult, ExperimentResult, HostResult, Latency, Results
from ..results.names import experiment_name
from ..results.readings import rank
from ..text import counted, number, rate, time_span

LATENCY_KINDS = {
    "completion": "from post to completion",
    "scheduled": "from when each operation was due",
    "half_round_trip": "half a round trip",
}
_QUEUEING_WINDOW = 8
# Control characters move a terminal's cursor, and XML cannot hold them at all.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def op_name(op: str, min_bytes: int, max_bytes: int) -> str:
    sizes = format_size(min_bytes) + (f" to {format_size(max_bytes)}" if max_bytes != min_bytes else "")
    return f"{op.upper()} of {sizes}"


def describe_entry(entry: EntryResult) -> str:
    parameters = entry.parameters
    ops = [op_name(op["op"], op["min_bytes"], op["max_bytes"]) for op in parameters["ops"]]
    parts = [parameters["pattern"], " + ".join(ops) if len(ops) <= 3 else f"a mix of {len(ops)} operations"]
    if parameters["connection"] != "rc":
        parts.append(parameters["connection"].upper())
    if len(parameters["algorithm"]) == 1:
        parts.append(f"by {parameters['algorithm'][0]}")
    return ", ".join([*parts, counted(len(entry.flows), "flow")])


def describe_decision(decision: Decision) -> str:
    cause = f" because of {decision.host}" if decision.host else ""
    return f"{'with' if decision.enabled else 'without'} {decision.feature}{cause}: {decision.reason}"


def finding_place(finding: Finding, results: Results) -> str | None:
    """Which experiments a finding is about, where the run has several."""
    if finding.experiment is None or len(results.experiments) < 2:
        return None
    if len(finding.also_in) + 1 == len(results.experiments):
        return "every experiment"
    more = f" and {len(finding.also_in):,} more" if finding.also_in else ""
    return experiment_name(results.experiments[finding.experiment]) + more


def verdict_line(results: Results) -> str:
    errors = sum(finding.severity == "error" for finding in results.findings)
    counts = [
        counted(len(results.experiments), "experiment")
        if results.experiments
        else "no traffic"
        if results.is_inspection
        else "preflight",
        *(["a retest"] if results.retest_of else []),
        *([counted(errors, "error")] if errors else []),
        *([counted(len(results.findings) - errors, "warning")] if len(results.findings) > errors else []),
    ]
    return f"Status: {results.status} ({', '.join(counts)})"


def percentiles(latency: Latency | None, mark: str = "") -> tuple[str, str]:
    return (number(latency.p50) + mark, number(latency.p99) + mark) if latency else ("-", "-")


def experiment_facts(experiment: ExperimentResult) -> Iterator[str]:
    if experiment.transport:
        yield f"transport {experiment.transport}"
    if experiment.scan and experiment.elapsed_s:
        yield f"took {time_span(experiment.elapsed_s)}"
    elif experiment.measured_s:
        turns = " for each pair" if experiment.traffic[0].traits.is_scan else ""
        yield f"measured {time_span(experiment.measured_s)}{turns}"
    if experiment.start_spread_s is not None:
        yield f"start spread {time_span(experiment.start_spread_s)}"


def entry_label(entry: EntryResult) -> str:
    """Its name, unless that is an operation's which `rdmalab_set` has replaced by another."""
    ops = dict.fromkeys(op["op"] for op in entry.parameters["ops"])
    return "+".join(ops) if entry.name in get_args(OpName) and entry.name not in ops else entry.name


def latency_meaning(entry: EntryResult) -> str | None:
    if entry.latency_us is None:
        return None
    meaning = f"latency is {LATENCY_KINDS[entry.latency_us.kind]}"
    if entry.traits.is_scan:
        return f"READ {meaning}"
    if entry.latency_us.kind == "completion" and (entry.parameters["outstanding"] or 0) >= _QUEUEING_WINDOW:
        return f"{meaning}, and is mostly queueing behind other operations (use `outstanding: 1` to time the fabric)"
    return meaning


def entry_facts(entry: EntryResult) -> Iterator[str]:
    if meaning := latency_meaning(entry):
        yield meaning
    if entry.post_latency_us:
        yield "from the post, p50 {} and p99 {} us".format(*percentiles(entry.post_latency_us))
    if entry.offered_ops_per_s is not None:
        yield f"offered {rate(entry.offered_gbps)}, {number(entry.offered_ops_per_s)} ops/s"
    if entry.parameters["bidirectional"]:
        yield "the total adds both directions"
    if entry.loss_percent is not None:
        yield f"loss {number(entry.loss_percent)}%"
    if entry.completion_us:
        yield "completion time p50 {} and p99 {} us".format(*percentiles(entry.completion_us))
    if entry.fairness is not None:
        yield f"fairness {entry.fairness:.3f}"
    if entry.bus_gbps is not None:
        yield f"algorithm {rate(entry.algorithm_gbps)}, bus {rate(entry.bus_gbps)}"
    if entry.untested_flows:
        yield f"{entry.untested_flows:,} of {counted(len(entry.flows), 'flow')} not tested"


def by_name(results: Results) -> dict[str, list[ExperimentResult]]:
    sweeps: dict[str, list[ExperimentResult]] = {}
    for experiment in results.experiments:
        sweeps.setdefault(experiment.name, []).append(experiment)
    return sweeps


def notable_changes(comparison: Comparison) -> list[Change]:
    """Every total, and the endpoints that changed, the worst first."""
    order = ("regression", "unclear", "improvement", "unchanged")
    changes = [one for one in comparison.changes if one.host is None or one.verdict != "unchanged"]
    return sorted(changes, key=lambda one: (order.index(one.verdict), one.host is not None))


def worst_hosts_first(hosts: Sequence[HostResult], by_speed: bool) -> list[HostResult]:
    return sorted(hosts, key=lambda host: (rank(host.status), _slowest_gbps(host) if by_speed else 0))


def _slowest_gbps(host: HostResult) -> float:
    return min((gbps for gbps in (host.sent_gbps, host.received_gbps) if gbps), default=0)
