"""Preflight's probes. Connecting proves nothing, since set-up is out of band, so they send real packets."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence

from ..errors import RdmalabError
from ..model.benchmark import Entry, ExplicitFlow, Op
from ..model.fleet import Host
from ..model.plan import Trial
from ..model.record import Outcome, Run
from ..model.steps import Steps
from ..results.merging import flow_counts
from .crossed_rails import other_rail_hops
from .hops import ProbedPath
from .usage import Addressing, PortUsage, verbs_uses

TINY, FULL, OTHER_RAIL = "tiny_probe", "full_mtu_probe", "other_rail_probe"
_SIZES_BYTES = {TINY: 8, OTHER_RAIL: 8, FULL: 4096}  # The largest MTU, so that any path gets a full packet.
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
            outcomes = yield [_trial(run, addressing, possible, (TINY, FULL))]
            crossings = [hop for one in outcomes or () for hop in other_rail_hops(tiny_answers(one))]
            if crossings := [hop for hop in crossings if _has_path(addressing, hop, fleet)]:
                yield [_trial(run, addressing, crossings, (OTHER_RAIL,))]


def tiny_answers(outcome: Outcome, entry: str = TINY) -> dict[ProbedPath, bool]:
    """Whether each hop that was probed got an answer."""
    flows = outcome.plan.flows if outcome.plan and not outcome.failure else ()
    counts = flow_counts(outcome)
    return {
        (flow.from_, flow.to): not any(counts[flow.id].errors.values())
        for flow in flows
        if flow.entry == entry and flow.id in counts
    }


def _trial(run: Run, addressing: Addressing, hops: Sequence[ProbedPath], entries: Sequence[str]) -> Trial:
    team = {end.host for hop in hops for end in hop}
    hosts = tuple(host for host in run.hosts if host in team)
    return Trial(_traffic(addressing, hops, entries), hosts, "verbs", purpose="probe")


def _has_path(addressing: Addressing, hop: ProbedPath, fleet: Mapping[str, Host]) -> bool:
    try:
        addressing.path(*(fleet[end.host].ports[end.rail] for end in hop))
    except RdmalabError:
        return False  # Preflight says why, and the other hops can still be probed.
    return True


def _traffic(addressing: Addressing, hops: Sequence[ProbedPath], entries: Sequence[str]) -> tuple[Entry, ...]:
    """Each size has its own queue pairs, so one that fails leaves the other to tell why."""
    flows_per_port = max(Counter(sender for sender, _ in hops).values())
    return tuple(
        Entry(
            name,
            (Op("write", _SIZES_BYTES[name], _SIZES_BYTES[name]),),
            pattern="explicit",
            flows=tuple(ExplicitFlow(a.host, b.host, a.rail, b.rail) for a, b in hops),
            count=_WRITES * flows_per_port,
            outstanding=flows_per_port,
            on_error="continue",
            retries=_RETRIES,
            **dataclasses.asdict(addressing),
        )
        for name in entries
    )
