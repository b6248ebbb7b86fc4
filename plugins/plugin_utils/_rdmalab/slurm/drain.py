"""Which nodes to drain and which to resume, from the open faults and Slurm's state. No I/O.

Slurm's own reason is the only record of what we drained: `rdmalab: WHY (run of TIME, BENCHMARK)`. Slurm asks for
a reason with every drain, so a node stops being ours as soon as someone else drains it. TIME is that of the latest
run that found the host bad. Only a series of runs that includes that one can resume the node.
"""

from __future__ import annotations

import math
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..campaign.digest import RunSummary
from ..campaign.ledger import Episode, Ledger
from ..errors import RdmalabError
from ..model.faults import BETWEEN_SWITCHES
from ..report.bad_hosts import one_line
from ..text import counted, listed
from .nodes import SlurmNode, nodes_of

# From 23.02, slurmctld adds these to a reason. Any other addition is someone else's, and makes the node theirs.
_ADDED_BY_SLURM = (
    r" : (?:Not responding|ResumeTimeout reached|Node unexpectedly rebooted"
    r"|reboot (?:requested|issued|complete|timed out))"
)
_OURS = re.compile(
    rf"rdmalab: .* \(run of (\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ), ((?:(?!\) : ).)*)\)(?:{_ADDED_BY_SLURM})*"
)
_MOST_REASON_CHARACTERS = 300


@dataclass
class DrainPlan:
    """Each is by the node's name, except `unknown`."""

    drain: dict[str, str] = field(default_factory=dict)  # With the reason to give Slurm.
    resume: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # Out of service and staying so, with why.
    unknown: list[str] = field(default_factory=list)  # Bad hosts that match no single node.


def plan_drain(
    ledger: Ledger, tested: Sequence[str], nodes: Sequence[SlurmNode], limit_percent: float
) -> DrainPlan:
    """`tested` has the hosts of the run that was named, and those of the largest run."""
    by_host = defaultdict(list)
    for episode in ledger.episodes:
        for host in episode.finding.hosts:
            by_host[host].append(episode)
    hosts = list(
        dict.fromkeys([*tested, *(host for one in ledger.episodes for host in one.sighting.bad_hosts)])
    )
    of_host, plan = nodes_of(hosts, nodes), DrainPlan()
    for host in hosts:
        bad = [one for one in by_host[host] if host in one.sighting.bad_hosts and not one.cleared_in]
        if (node := of_host.get(host)) is None:
            plan.unknown += [host] if bad else []
            continue
        drained_at = _drained_at(node)
        latest = max(bad, key=lambda one: one.seen_in[-1].started_at, default=None)
        if node.is_out_of_service and not drained_at:
            plan.left[node.name] = f"Someone else took it out of service: {one_line(node.reason)}"
        elif latest and (drained_at or "") < _began(run := latest.seen_in[-1]):
            why = _shortened(latest.finding.message)
            plan.drain[node.name] = f"rdmalab: {why} (run of {_began(run)}, {_shortened(run.benchmark)})"
        elif drained_at and (why := _why_it_stays(by_host[host], drained_at)):
            plan.left[node.name] = why
        elif drained_at:
            plan.resume.append(node.name)
    _check_limit(plan, list(of_host.values()), len(hosts), "hosts of the run", limit_percent)
    _check_limit(plan, nodes, len(nodes), "nodes of the cluster", limit_percent)
    return plan


def _began(run: RunSummary) -> str:
    """In UTC, so that it sorts as text."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(run.started_at))


def _drained_at(node: SlurmNode) -> str | None:
    """When the run began for which it was drained. None unless the node's drain is ours."""
    ours = _OURS.fullmatch(node.reason)
    return ours[1] if ours and node.is_out_of_service else None


def _shortened(reason: str) -> str:
    text = one_line(reason)
    return text if len(text) <= _MOST_REASON_CHARACTERS else f"{text[: _MOST_REASON_CHARACTERS - 3]}..."


def _why_it_stays(episodes: Sequence[Episode], drained_at: str) -> str:
    """Empty if it need not. A fault that only makes it a suspect keeps it out too, since it may be the same one."""
    for one in episodes:
        if not one.cleared_in and one.finding.place.kind not in BETWEEN_SWITCHES:
            return one_line(f"Its fault {one.finding.id} is open. {one.note or one.finding.message}")
    if not any(_began(run) == drained_at for one in episodes for run in one.seen_in):
        return "The run that found it bad is not in this results folder, so nothing here can clear it."
    return ""


def _check_limit(
    plan: DrainPlan, nodes: Sequence[SlurmNode], size: int, what: str, limit_percent: float
) -> None:
    """What we hold already counts too, so that many small runs cannot drain a fleet bit by bit."""
    held = {node.name for node in nodes if _drained_at(node)}.difference(plan.resume)
    new = [name for name in plan.drain if name not in held]
    allowed = max(math.floor(size * limit_percent / 100 + 1e-9), 1 if limit_percent else 0)
    if new and (total := len(held) + len(new)) > allowed:
        raise RdmalabError(
            f"Draining {listed(new)} would leave {total:,} of the {size:,} {what} drained by rdmalab, and the limit "
            f"of {limit_percent:g}% allows {counted(allowed, 'node')}. Nothing was changed. So many bad hosts may "
            "have one cause, so read the run's report first. To drain them all, add "
            f"-e rdmalab_drain_limit={math.ceil(100 * total / size)}%."
        )
