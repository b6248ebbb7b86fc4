"""Trials written by hand, to try the simulated hardware without a scan."""

from __future__ import annotations

from _rdmalab.model.benchmark import Entry, ExplicitFlow, Op
from _rdmalab.model.plan import LATENCY_SUFFIX, Trial
from _rdmalab.model.record import Outcome

from .site import Site

SIZE_BYTES = 65536


def pair_trial(site: Site, a: int, b: int, op: str = "write", trace: bool = False, **changes) -> Trial:
    """Host number `a` posts to host number `b`. `changes` are fields of the bandwidth entry."""
    hosts = site.names[a], site.names[b]
    flows = (ExplicitFlow(*hosts),)
    latency = Entry("scan" + LATENCY_SUFFIX, (Op("read", 8, 8),), "explicit", flows=flows, count=1000)
    fields = {"flows": flows, "delay_s": 0.1, "duration_s": 1, "queue_pairs": 4, **changes}
    bandwidth = Entry("scan", (Op(op, SIZE_BYTES, SIZE_BYTES),), "explicit", **fields)
    return Trial((latency, bandwidth), hosts, "verbs", seed=a + 1, purpose="scan", trace=trace)


def counts_of(outcome: Outcome, entry: str = "scan") -> list:
    """Each flow of the entry, with its count."""
    counts = {count.flow: count for each in outcome.measurements.values() for count in each.flows}
    return [(flow, counts[flow.id]) for flow in outcome.plan.flows if flow.entry == entry]
