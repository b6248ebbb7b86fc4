"""Which nodes to drain and which to resume, from a run's verdicts and Slurm's state. No I/O.

Slurm's own reason is the only record of what we drained: `rdmalab: WHY (run of TIME, BENCHMARK)`. Slurm asks for
a reason with every drain, so a node stops being ours as soon as someone else drains it. TIME and BENCHMARK are
those of the latest run that found the host bad. They keep an older or a weaker run from resuming the node.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import RdmalabError
from ..model.results import Results
from ..model.sign_off import HostVerdict
from ..report.bad_hosts import one_line, verdicts_of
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


@dataclass(frozen=True)
class _RunMark:
    began: str  # In UTC, so that it sorts as text.
    benchmark: str


@dataclass
class DrainPlan:
    """Each is by the node's name, except `unknown`."""

    drain: dict[str, str] = field(default_factory=dict)  # With the reason to give Slurm.
    resume: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # Out of service and staying so, with why.
    unknown: list[str] = field(default_factory=list)  # Bad hosts that match no single node.


def plan_drain(results: Results, nodes: Sequence[SlurmNode], limit_percent: float) -> DrainPlan:
    verdicts = verdicts_of(results)
    of_host = nodes_of((one.host for one in verdicts), nodes)
    this = _RunMark(
        time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(results.started_at)), _shortened(results.name)
    )
    plan = DrainPlan()
    for one in verdicts:
        if (node := of_host.get(one.host)) is None:
            plan.unknown += [one.host] if one.verdict == "bad" else []
            continue
        drained_by = _drained_by(node)
        if node.is_out_of_service and not drained_by:
            plan.left[node.name] = f"Someone else took it out of service: {one_line(node.reason)}"
        elif one.verdict == "bad" and (not drained_by or drained_by.began < this.began):
            plan.drain[node.name] = (
                f"rdmalab: {_shortened(one.reason)} (run of {this.began}, {this.benchmark})"
            )
        elif drained_by:
            if why := _why_it_stays(one, results, this, drained_by):
                plan.left[node.name] = why
            else:
                plan.resume.append(node.name)
    _check_limit(plan, list(of_host.values()), len(verdicts), "hosts of the run", limit_percent)
    _check_limit(plan, nodes, len(nodes), "nodes of the cluster", limit_percent)
    return plan


def _drained_by(node: SlurmNode) -> _RunMark | None:
    """None unless the node's drain is ours."""
    ours = _OURS.fullmatch(node.reason)
    return _RunMark(ours[1], ours[2]) if ours and node.is_out_of_service else None


def _shortened(reason: str) -> str:
    text = one_line(reason)
    return text if len(text) <= _MOST_REASON_CHARACTERS else f"{text[: _MOST_REASON_CHARACTERS - 3]}..."


def _why_it_stays(verdict: HostVerdict, results: Results, this: _RunMark, drained_by: _RunMark) -> str | None:
    if verdict.verdict == "bad":
        return "It is already drained."
    if this.began <= drained_by.began:
        return "This run is older than the one that found it bad."
    if verdict.verdict != "good":
        return f"Its verdict is {verdict.verdict}: {one_line(verdict.reason)}"
    # A host can be good in a run that could not have shown its fault.
    earlier = results.retest_of.findings if results.retest_of else ()
    its_own = [one for one in earlier if verdict.host in one.hosts]
    if not any(
        one.kind in ("port", "host", "gpu_path", "port_unusable", "port_missing", "no_path")
        for one in its_own
    ):
        return "This run is not a retest of its fault. Set rdmalab_retest to the run that found it bad."
    # Any traffic retests a port that was down, but a slow one shows only in the benchmark that found it.
    if this.benchmark != drained_by.benchmark and any(one.kind in ("port", "host") for one in its_own):
        return f"The benchmark {drained_by.benchmark} found its fault, so retest with that one."
    if unsettled := next((one for one in its_own if one.outcome != "fixed"), None):
        return f"The retest did not clear it: {one_line(unsettled.after)}"
    for finding in results.findings:
        if finding.severity == "error" and not (finding.hosts or finding.links):
            return f"The retest did not pass: {one_line(finding.message)}"
    return None


def _check_limit(
    plan: DrainPlan, nodes: Sequence[SlurmNode], size: int, what: str, limit_percent: float
) -> None:
    """What we hold already counts too, so that many small runs cannot drain a fleet bit by bit."""
    held = {node.name for node in nodes if _drained_by(node)}.difference(plan.resume)
    new = [name for name in plan.drain if name not in held]
    allowed = max(math.floor(size * limit_percent / 100 + 1e-9), 1 if limit_percent else 0)
    if new and (total := len(held) + len(new)) > allowed:
        raise RdmalabError(
            f"Draining {listed(new)} would leave {total:,} of the {size:,} {what} drained by rdmalab, and the limit "
            f"of {limit_percent:g}% allows {counted(allowed, 'node')}. Nothing was changed. So many bad hosts may "
            "have one cause, so read the run's report first. To drain them all, add "
            f"-e rdmalab_drain_limit={math.ceil(100 * total / size)}%."
        )
