"""Preflight's probes. Connecting proves nothing, since set-up is out of band, so they send real packets."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence

from ..errors import RdmalabError
from ..model.benchmark import Entry, ExplicitFlow, Op
from ..model.fleet import Host
from ..model.plan import Trial
from ..model.record import Run
from ..model.steps import Steps
from .hops import ProbedPath
from .usage import Addressing, PortUsage, verbs_uses

TINY, FULL = "tiny_probe", "full_mtu_probe"
_SIZES_BYTES = {TINY: 8, FULL: 4096}  # The largest MTU, so that any path gets a full packet.
_WRITES = 4
_RETRIES = 5  # Soft-RoCE takes 7 to mean for ever.
_MOST_TRIALS = 3  # A sweep over an addressing key is not probed at every point.


def probe_steps(run: Run, fleet: Mapping[str, Host]) -> Steps:
    """A trial for each way of addressing: WRITEs along paths that the benchmark uses."""
    groups: dict[Addressing, list[PortUsage]] = {}
    for use in verbs_uses(run, fleet):
        groups.setdefault(dataclasses.replace(use.addressing, mtu=None), []).append(use)
    for uses in list(groups.values())[:_MOST_TRIALS]:
        # A path that carries the largest MTU carries the others.
        addressing = max((use.addressing for use in uses), key=lambda each: each.mtu or float("inf"))
        hops = dict.fromkeys(hop for use in uses for hop in use.hops)
        possible = [hop for hop in hops if _has_path(addressing, hop, fleet)]
        if possible:
            team = {end.host for hop in possible for end in hop}
            hosts = tuple(host for host in run.hosts if host in team)
            yield [Trial(_traffic(addressing, possible), hosts, "verbs", purpose="probe")]


def _has_path(addressing: Addressing, hop: ProbedPath, fleet: Mapping[str, Host]) -> bool:
    try:
        addressing.path(*(fleet[end.host].ports[end.rail] for end in hop))
    except RdmalabError:
        return False  # Preflight says why, and the other hops can still be probed.
    return True


def _traffic(addressing: Addressing, hops: Sequence[ProbedPath]) -> tuple[Entry, ...]:
    """Each size has its own queue pairs, so one that fails leaves the other to tell why."""
    flows_per_port = max(Counter(sender for sender, _ in hops).values())
    return tuple(
        Entry(
            name,
            (Op("write", size_bytes, size_bytes),),
            pattern="explicit",
            flows=tuple(ExplicitFlow(a.host, b.host, a.rail, b.rail) for a, b in hops),
            count=_WRITES * flows_per_port,
            outstanding=flows_per_port,
            on_error="continue",
            retries=_RETRIES,
            **dataclasses.asdict(addressing),
        )
        for name, size_bytes in _SIZES_BYTES.items()
    )
