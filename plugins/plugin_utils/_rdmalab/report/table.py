"""The results as text for a terminal: 100 columns, no colour, the worst first."""

from __future__ import annotations

import itertools
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..findings.limits import change_name, describe_interval
from ..model.findings import Finding
from ..model.open_faults import Repair
from ..model.results import Comparison, EntryResult, ExperimentResult, HostResult, Results
from ..results.entries import fell_short
from ..results.names import experiment_name, point_name, setting_name
from ..results.readings import rank
from ..search.judgement import describe_search
from ..text import counted, listed, number, rate_cell
from .cables import blames_cables, cable_lines
from .commands import pasteable
from .impact import impact_texts
from .phrases import (
    by_name,
    describe_decision,
    describe_entry,
    entry_facts,
    entry_label,
    experiment_facts,
    finding_place,
    latency_meaning,
    notable_changes,
    percentiles,
    printable,
    verdict_line,
    worst_hosts_first,
)
from .repairs import REPAIRS_FILE, open_statement, part_name, symptom_of
from .statements import hosts_not_good, retest_statement, spoken, statements, unfixed_first

WIDTH = 100
MOST_HOSTS = 16
MOST_POINTS = 100
MOST_FINDINGS = 12
MOST_LINES = 6  # Of notes, checks, evidence or differences.
_HOST_HEADINGS = ("host", "sent Gb/s", "received Gb/s", "ops/s", "p50 us", "p99 us", "errors", "status")


def render_table(results: Results) -> str:
    blocks = [list(block) for block in _blocks(results)]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def render_comparison(results: Results) -> str:
    """Only the comparison, its findings and the verdict."""
    blocks = [list(_comparison(results.comparison)), list(_findings(results)), wrapped(verdict_line(results))]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _blocks(results: Results) -> Iterator[Iterator[str]]:
    yield repair_lines(results.repairs)
    if not results.experiments:
        yield _preflight(results)
    for name, same in by_name(results).items():
        yield _experiment(same[0]) if len(same) == 1 else _sweep(name, same)
        for search in results.searches:
            if search.name == name:
                yield iter(wrapped(f"Search {setting_name(name, search.point)}: {describe_search(search)}."))
    yield _impacts(results)
    yield _comparison(results.comparison)
    yield _findings(results)
    yield _retest(results)
    yield _sign_off(results)


def repair_lines(repairs: Sequence[Repair]) -> Iterator[str]:
    to_do = [one for one in repairs if one.state == "open"]
    if to_do:
        yield f"Repairs, rack by rack ({len(to_do):,})"
    for one in to_do[:MOST_FINDINGS]:
        what = (
            f"{part_name(one.part)}: {symptom_of(one)}."
            if one.part.a
            else one.message.removesuffix(one.action)
        )
        then = f" If that was tried: {one.next_action}" if one.next_action else ""
        yield from wrapped(f"{one.id}  {what}\n{one.action}{then}")
    if len(to_do) > MOST_FINDINGS:
        yield f"... and {len(to_do) - MOST_FINDINGS:,} more in {REPAIRS_FILE}"


def _preflight(results: Results) -> Iterator[str]:
    if results.is_inspection:
        yield f"A saved topology, with {counted(len(results.fleet), 'host')}. None was contacted."
        return
    ports = sum(len(host.ports) for host in results.fleet)
    yield from wrapped(
        f"Preflight ({', '.join(results.transports)}): {len(results.fleet):,} of "
        f"{counted(len(results.followers), 'host')} checked, with {counted(ports, 'RDMA port')}"
    )


def _experiment(experiment: ExperimentResult) -> Iterator[str]:
    yield from wrapped(
        f"{experiment_name(experiment)}: {', '.join([*experiment_facts(experiment), _status(experiment)])}"
    )
    if not experiment.hosts:
        return
    hosts = worst_hosts_first(experiment.hosts, by_speed=len(experiment.hosts) > MOST_HOSTS)
    shown, hidden = hosts[:MOST_HOSTS], hosts[MOST_HOSTS:]
    lines = _grid([_HOST_HEADINGS, *map(_host_row, shown), *map(_total_row, experiment.traffic)])
    yield from lines[: 1 + len(shown)]
    if hidden:
        yield f"... and {counted(len(hidden), 'host')}, none worse: {_tally(host.status for host in hidden)}"
    yield from lines[1 + len(shown) :]
    for entry in experiment.traffic:
        yield from wrapped(f"{entry_label(entry)}: {'; '.join([describe_entry(entry), *entry_facts(entry)])}")
    if any(host.other_latency_us for host in shown):
        yield "* This host's entries time different things. This is the latency of its first."
    yield from _few(
        [
            f"expect {one.name}: {one.status} ({one.message})"
            for one in experiment.checks
            if one.status == "passed"
        ]
    )
    yield from _remarks([experiment])


def _tally(statuses: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in Counter(statuses).items())


def _status(experiment: ExperimentResult) -> str:
    return experiment.status + (" (partial)" if experiment.partial else "")


def _host_row(host: HostResult) -> tuple[str, ...]:
    rates = (rate_cell(host.sent_gbps), rate_cell(host.received_gbps), number(host.ops_per_s))
    latency = percentiles(host.latency_us, "*" if host.other_latency_us else "")
    return (host.name, *rates, *latency, f"{sum(host.errors.values()):,}", host.status)


def _total_row(entry: EntryResult) -> tuple[str, ...]:
    label = f"{entry_label(entry)} {'mean' if entry.traits.is_scan else 'total'}"
    rates = (rate_cell(entry.gbps), rate_cell(entry.gbps), number(entry.ops_per_s))
    return (label, *rates, *percentiles(entry.latency_us), f"{sum(entry.errors.values()):,}", entry.status)


def _remarks(experiments: Sequence[ExperimentResult]) -> Iterator[str]:
    idle = list(dict.fromkeys(host for one in experiments for host in one.idle))
    remarks = [f"idle: {listed(idle, 8)}"] if idle else []
    remarks += [
        describe_decision(decision)
        for one in experiments
        for decision in one.decisions
        if not decision.enabled
    ]
    remarks += [f"note: {note}" for one in experiments for note in one.notes]
    yield from _few(list(dict.fromkeys(remarks)))


def _sweep(name: str, experiments: Sequence[ExperimentResult]) -> Iterator[str]:
    transports = dict.fromkeys(one.transport for one in experiments if one.transport)
    over = f"transport {' and '.join(transports)}, " if transports else ""
    yield from wrapped(f"{name}: {over}{_tally(one.status for one in experiments)}")
    chosen = {id(one) for one in sorted(experiments, key=lambda one: rank(one.status))[:MOST_POINTS]}
    shown = [one for one in experiments if id(one) in chosen]
    entries = [(one, entry) for one in shown for entry in one.traffic]
    columns = {
        "point": [point_name(one.point) for one, _ in entries],
        "repeat": [str(one.repeat) for one, _ in entries],
        "entry": [entry_label(entry) for _, entry in entries],
        "offered": [rate_cell(entry.offered_gbps) for _, entry in entries],
        "Gb/s": [rate_cell(entry.gbps) + ("!" if fell_short(entry) else "") for _, entry in entries],
        "bus Gb/s": [rate_cell(entry.bus_gbps) for _, entry in entries],
        "ops/s": [number(entry.ops_per_s) for _, entry in entries],
        "p50 us": [percentiles(entry.latency_us or entry.completion_us)[0] for _, entry in entries],
        "p99 us": [percentiles(entry.latency_us or entry.completion_us)[1] for _, entry in entries],
        "loss %": [number(entry.loss_percent) for _, entry in entries],
        "errors": [f"{sum(entry.errors.values()):,}" for _, entry in entries],
        "status": [one.status + ("*" if one.partial else "") for one, _ in entries],
    }
    for heading in ("offered", "bus Gb/s", "loss %"):
        if set(columns[heading]) == {"-"}:
            del columns[heading]
    for heading in ("point", "repeat", "entry"):
        if len(set(columns[heading])) == 1:
            del columns[heading]
    names = sum(heading in columns for heading in ("point", "repeat", "entry"))
    yield from _grid([tuple(columns), *zip(*columns.values())], names)
    if len(shown) < len(experiments):
        yield f"... and {len(experiments) - len(shown):,} more, none worse, in results.json"
    if any(one.partial for one in shown):
        yield "* Partial: cut short."
    if any(fell_short(entry) for _, entry in entries):
        yield "! The offered rate was not achieved."
    meanings = (
        f"{entry_label(entry)}: {meaning}" for _, entry in entries if (meaning := latency_meaning(entry))
    )
    yield from _few(list(dict.fromkeys(meanings)))
    yield from _remarks(experiments)


def _impacts(results: Results) -> Iterator[str]:
    texts = impact_texts(results)
    if texts:
        yield "Impact of load"
    for text in texts[:MOST_FINDINGS]:
        yield from wrapped(text.heading)
        yield from _few([f"  {line}" for line in (text.answer, *text.details)], 2 * MOST_LINES)
    if len(texts) > MOST_FINDINGS:
        yield f"... and {len(texts) - MOST_FINDINGS:,} more in the reports"


def _comparison(comparison: Comparison | None) -> Iterator[str]:
    if comparison is None:
        return
    yield from wrapped(
        f"Against {comparison.baseline or 'the baseline'} (tolerance {comparison.tolerance_percent:g}%)"
    )
    changes, shown = comparison.changes, notable_changes(comparison)[: 2 * MOST_HOSTS]
    several = len({setting_name(one.name, one.point) for one in changes}) > 1
    rows = [
        (
            f"{point_name(one.point) or one.name} {change_name(one)}" if several else change_name(one),
            number(one.baseline),
            number(one.value),
            f"{one.percent:+.1f}%",
            describe_interval(one),
            one.verdict,
        )
        for one in shown
    ]
    if rows:
        yield from _grid([("metric", "baseline", "now", "change", "interval", "verdict"), *rows])
    if len(shown) < len(changes):
        yield f"... and {len(changes) - len(shown):,} more, none worse"
    yield from _few(
        [
            f"{one.what} was {one.baseline} and is {one.value}: {listed(one.where)}"
            for one in comparison.differences
        ]
    )


def _findings(results: Results) -> Iterator[str]:
    for finding in results.findings[:MOST_FINDINGS]:
        yield from _finding(finding, results)
    if len(results.findings) > MOST_FINDINGS:
        rest = results.findings[MOST_FINDINGS:]
        errors = sum(finding.severity == "error" for finding in rest)
        yield f"... and {counted(len(rest), 'more finding')} in the reports ({counted(errors, 'error')})"


def _finding(finding: Finding, results: Results) -> Iterator[str]:
    place = finding_place(finding, results)
    yield from wrapped(f"{finding.severity.upper()}: {finding.message}{f' (In {place}.)' if place else ''}")
    cables = cable_lines(finding)
    if blames_cables(finding) and len(cables) > 1:  # The message itself names a single cable.
        yield from _few([f"  - {line}" for line in cables], 4)
    if finding.severity == "error":
        yield from _few([f"  - {line}" for line in finding.evidence], 3)
        for command in finding.reproduce:
            yield from pasteable(command, WIDTH)


def _retest(results: Results) -> Iterator[str]:
    if results.retest_of is None:
        return
    yield from wrapped(retest_statement(results) or "")
    earlier = unfixed_first(results.retest_of.findings)
    for one in earlier[:MOST_FINDINGS]:
        yield from wrapped(f"{spoken(one.outcome).upper()}. Before: {one.before}\nNow: {one.after}")
    if len(earlier) > MOST_FINDINGS:
        yield f"... and {len(earlier) - MOST_FINDINGS:,} more in the reports"


def _sign_off(results: Results) -> Iterator[str]:
    for heading, text in statements(results):
        yield from wrapped(f"{heading}: {text}")
    hosts: dict[str, list[str]] = {}
    for one in hosts_not_good(results):
        hosts.setdefault(one.verdict, []).append(one.host)
    for verdict, names in hosts.items():
        yield from wrapped(f"  {spoken(verdict)}: {listed(names, MOST_HOSTS)}")
    if still_open := open_statement(results):
        yield from wrapped(f"Open faults: {still_open}")
    yield from wrapped(verdict_line(results))
    if results.run_dir:
        yield f"Results: {results.run_dir}"  # Never wrapped, so that it can be copied.


def _few(lines: Sequence[str], most: int = MOST_LINES) -> Iterator[str]:
    for line in lines[:most]:
        yield from wrapped(line)
    if len(lines) > most:
        yield f"  ... and {len(lines) - most:,} more in the reports"


def wrapped(text: str) -> list[str]:
    first, *rest = [printable(line) for line in text.splitlines()] or [""]
    return [
        part
        for line in (first, *(f"    {line}" for line in rest))
        for part in textwrap.wrap(line, WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    ]


def _grid(rows: Sequence[Sequence[str]], names: int = 1) -> list[str]:
    """The first `names` columns, and the last, are text. Names give way when the rest would not fit."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    while names and sum(widths) + 2 * (len(widths) - 1) > WIDTH and max(widths[:names]) > 5:
        widths[widths.index(max(widths[:names]))] -= 1
    return [
        "  ".join(
            _shorten(cell, width).ljust(width)
            if index < names or index == len(row) - 1
            else cell.rjust(width)
            for index, cell, width in zip(itertools.count(), row, widths)
        ).rstrip()
        for row in cells
    ]


def _shorten(name: str, width: int) -> str:
    """Keeps both ends, since host names differ at either."""
    if len(name) <= width:
        return name
    head = width // 2
    return f"{name[:head]}~{name[head + 1 - width :]}"
