"""The metrics of a run that has ended."""

from __future__ import annotations

import itertools
import typing
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ..model.fleet import Endpoint
from ..model.results import EntryResult, Results
from ..model.sign_off import Verdict
from ..model.topology import LinkEnd
from ..verdicts.host_verdicts import verdict_of
from .drawing import lowest_percents
from .margins import add_link_metrics
from .prometheus import BYTES_PER_GIGABIT, ENDS, End, Exposition, Metric


def render_metrics(results: Results) -> bytes:
    page = Exposition(
        results.name, results.status, results.started_at, results.ended_at or results.started_at
    )
    for severity in ("error", "warning"):
        page.add(
            Metric.RUN_FINDINGS, sum(one.severity == severity for one in results.findings), severity=severity
        )
    if results.coverage:
        page.add(Metric.RUN_PLANNED_PORTS, results.coverage.ports_planned)
        page.add(Metric.RUN_TESTED_PORTS, results.coverage.ports_tested)
    for one in results.verdicts:
        page.add_choice(Metric.HOST_VERDICT, "verdict", typing.get_args(Verdict), one.verdict, host=one.host)
    if "verbs" in ({one.transport for one in results.experiments if one.transport} or results.transports[:1]):
        page.add_devices(results.fleet)
        _add_cables(page, results)
    if results.open_faults is not None:
        page.add_repairs(results.repairs)
    entries = [entry for experiment in results.experiments for entry in experiment.traffic]
    ports = _add_traffic(page, entries)
    _add_latencies(page, entries)
    _add_counters(page, results)
    _add_outages(page, results)
    add_link_metrics(page, results)
    blamed = set(_blamed(results))
    for port in sorted({*ports, *blamed}):
        page.add(Metric.PORT_BLAMED, port in blamed, port)
    return page.render()


def _add_cables(page: Exposition, results: Results) -> None:
    plugged = {
        Endpoint(host, rail): (one.name, port)
        for one in results.switches
        for port, host, rail in one.host_cables
    }
    for host in results.fleet:
        for rail, port in enumerate(host.ports):
            end = Endpoint(host.name, rail)
            switch, switch_port = plugged.get(end, ("", ""))
            guid = port.port_guid or port.guid or ""
            page.add(Metric.PORT_CABLE_INFO, 1, end, guid=guid, switch=switch, switch_port=switch_port)
    percents = lowest_percents(results)
    for one in results.switches:
        for own_port, other, other_port in one.switch_cables:
            near, far = LinkEnd(own_port, one.name), LinkEnd(other_port, other)
            page.add(Metric.SWITCH_CABLE_INFO, 1, None, **_link_labels(near, far))
            for from_, to in ((near, far), (far, near)):
                if from_ in percents:
                    page.add(
                        Metric.SWITCH_LINK_CARRIED_RATIO,
                        percents[from_] / 100,
                        None,
                        **_link_labels(from_, to),
                    )


def _link_labels(from_: LinkEnd, to: LinkEnd) -> dict[str, str]:
    return {
        "switch": from_.switch or "",
        "switch_port": from_.port,
        "to_switch": to.switch or "",
        "to_port": to.port,
    }


def _blamed(results: Results) -> Iterator[Endpoint]:
    """The ports of bad hosts that a finding names as the fault, and not merely as taking part in one."""
    reasons = {one.host: one.reason for one in results.verdicts if one.verdict == "bad"}
    for finding in results.findings:
        blames = verdict_of(finding) == "bad"
        for port in finding.ports:
            if port.host in reasons and (blames or reasons[port.host] == finding.message):
                yield port.end


def _add_traffic(page: Exposition, entries: Iterable[EntryResult]) -> list[Endpoint]:
    """Return the ports that had any flow."""
    payload: dict[Endpoint, dict[End, int]] = defaultdict(lambda: dict.fromkeys(ENDS, 0))
    errors: Counter[Endpoint] = Counter()
    best: dict[Endpoint, dict[End, float]] = defaultdict(dict)
    for entry in entries:
        for flow in itertools.chain(entry.flows, entry.rechecks):
            ports = flow.ends
            for port, end in zip(ports, ENDS):
                payload[port][end] += flow.bytes or 0
            if flow.errors:
                errors.update(dict.fromkeys(ports, sum(flow.errors.values())))
        for (port, end), gbps in _rates_gbps(entry).items():
            best[port][end] = max(best[port].get(end, 0), gbps * BYTES_PER_GIGABIT)
    for port in payload:
        page.add_ends(Metric.PORT_PAYLOAD_BYTES_TOTAL, port, payload[port])
        page.add_ends(Metric.PORT_BEST_RATE_BYTES_PER_SECOND, port, best[port])
        page.add(Metric.PORT_ERRORS_TOTAL, errors[port], port)
    return list(payload)


def _rates_gbps(entry: EntryResult) -> dict[tuple[Endpoint, End], float]:
    """A port's flows add up, except in a scan, where they take turns."""
    rates = defaultdict(list)
    for flow in entry.flows:
        if flow.gbps is not None:
            for place in zip(flow.ends, ENDS):
                rates[place].append(flow.gbps)
    return {place: sum(each) / (len(each) if entry.traits.is_scan else 1) for place, each in rates.items()}


def _add_latencies(page: Exposition, entries: Iterable[EntryResult]) -> None:
    worst_us: dict[tuple[Endpoint, str], float] = {}
    for source in (source for entry in entries for source in entry.endpoints):
        if source.latency_us and source.rail is not None:
            key = Endpoint(source.host, source.rail), source.latency_us.kind
            worst_us[key] = max(worst_us.get(key, 0), source.latency_us.p99)
    for (port, kind), latency_us in worst_us.items():
        page.add(Metric.PORT_WORST_LATENCY_SECONDS, latency_us / 1e6, port, kind=kind)


def _add_outages(page: Exposition, results: Results) -> None:
    outages = Counter({one.port: 0 for experiment in results.experiments for one in experiment.timelines})
    outages.update(
        port for experiment in results.experiments for one in experiment.outages for port in one.ports
    )
    for port, count in outages.items():
        page.add(Metric.PORT_OUTAGES_TOTAL, count, port)


def _add_counters(page: Exposition, results: Results) -> None:
    rises: Counter[tuple[Endpoint, str, str]] = Counter()
    for one in (one for experiment in results.experiments for one in experiment.counters):
        if one.change and one.points_to != "traffic":
            rises[Endpoint(one.host, one.rail), one.counter, one.points_to] += one.change
    for (port, counter, points_to), rise in rises.items():
        page.add(Metric.PORT_HARDWARE_EVENTS_TOTAL, rise, port, counter=counter, points_to=points_to)
