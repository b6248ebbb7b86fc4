"""Runs trials at the same time, and reports them as followers would."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from _rdmalab.model.measurement import ErrorEvent, Measurement, Trace, WorkerCount
from _rdmalab.model.plan import LATENCY_SUFFIX, Trial
from _rdmalab.model.record import Outcome

from .bandwidth import count_bandwidth, share_out
from .counters import read_counters, rises
from .flows import Batch, plan_of
from .latency import count_latency
from .site import Site
from .switches import NO_LINK

_worker = functools.cache(WorkerCount)
_NO_ANSWER = "IBV_WC_RETRY_EXC_ERR (12)"


def run_step(site: Site, trials: Sequence[Trial]) -> tuple[list[Outcome], float]:
    """Returns the outcomes, and the seconds that the traffic took."""
    hosts = [host for trial in trials for host in trial.hosts]
    if len(set(hosts)) < len(hosts):
        raise ValueError("a host is in two trials of one step")
    plans = [plan_of(site, trial) for trial in trials]
    kinds = {True: ([], []), False: ([], [])}
    for plan in plans:
        entries = {entry.name: entry for entry in plan.traffic}
        for flow in (one for one in plan.flows if not one.untested):
            flows, their_entries = kinds[flow.entry.endswith(LATENCY_SUFFIX)]
            flows.append(flow)
            their_entries.append(entries[flow.entry])

    reports: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    traced = {host for trial in trials if trial.trace for host in trial.hosts}
    traffic_s = 0.0
    for is_latency, (flows, entries) in kinds.items():
        if flows:
            batch = Batch(site, flows, entries)
            traffic_s = max(traffic_s, _run_batch(site, batch, is_latency, reports))
            for host, trace in _traces(site, batch, traced):
                reports[host]["traces"].append(trace)

    outcomes = [
        Outcome(trial, plan, {host: _measurement(reports[host]) for host in trial.hosts}, None, site.clock_s)
        for trial, plan in zip(trials, plans)
    ]
    site.clock_s += traffic_s + site.random.uniform(0.2, 0.6)  # Setting up the next step takes a moment.
    return outcomes, traffic_s


def _run_batch(site: Site, batch: Batch, is_latency: bool, reports: dict) -> float:
    if is_latency:
        counts, cpu_limited = count_latency(site, batch), [False] * len(batch.flows)
    else:
        shares = share_out(site, batch)
        counts, cpu_limited = count_bandwidth(site, batch, shares), shares.cpu_limited.tolist()
        for port, risen in sorted(rises(site, batch, shares, counts).items()):
            if counters := read_counters(site, port, risen):
                reports[site.endpoints[port].host]["counters"].append(counters)
    workers = {}
    for flow, count, limited in zip(batch.flows, counts, cpu_limited):
        host = flow.from_.host
        reports[host]["flows"].append(count)
        workers[host, flow.entry, flow.from_.rail] = limited
        if count.errors:
            reports[host]["events"].append(ErrorEvent(flow.id, "retry_exceeded", count.began_s, _NO_ANSWER))
    for (host, entry, rail), limited in workers.items():
        reports[host]["workers"].append(_worker(entry, rail, True, None, limited))
    return max(c.began_s + c.measured_s + entry.cooldown_s for c, entry in zip(counts, batch.entries))


def _measurement(report: dict[str, list]) -> Measurement:
    return Measurement(**{name: tuple(values) for name, values in report.items()})


def _traces(site: Site, batch: Batch, hosts: set[str]) -> Iterator[tuple[str, Trace]]:
    """A trace follows the poster's packets. The payload of a READ comes back by a route of its own."""
    if not hosts or site.design.is_infiniband:
        return
    routes = site.switches.routes(*batch.packets(batch.poster, batch.peer), probes=True).T.tolist()
    addresses = site.entry_addresses
    for flow, poster, first in zip(batch.flows, batch.poster.tolist(), batch.first.tolist()):
        if flow.from_.host in hosts:
            gateway = site.gateways[poster]
            for index, route in enumerate(routes[first : first + flow.queue_pairs]):
                hops = (gateway, *[addresses[link] for link in route if link != NO_LINK])
                yield flow.from_.host, Trace(flow.id, index, (None,) if site.dead[poster] else hops)
