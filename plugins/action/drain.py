"""Drain in Slurm the hosts that have an open fault, and resume those whose faults were cleared."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import ClassVar

from ..modules.drain import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._actions.stored_runs import earlier_run
from ..plugin_utils._rdmalab.benchmark.units import parse_percentage
from ..plugin_utils._rdmalab.campaign.ledger import Ledger, follow
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.report.bad_hosts import one_line
from ..plugin_utils._rdmalab.slurm.drain import DrainPlan, plan_drain
from ..plugin_utils._rdmalab.slurm.nodes import read_nodes
from ..plugin_utils._rdmalab.store.runs import runs_around
from ..plugin_utils._rdmalab.text import listed

_NOT_FOUND = 127


class ActionModule(BenchAction):
    documentation = DOCUMENTATION
    on_failure: ClassVar[Result] = {"drained": {}, "resumed": [], "left": {}, "unknown": []}
    _requires_connection = True

    def perform(self, options: Options) -> Result:
        limit_percent = _limit_percent(options["limit"])
        ledger, hosts = _open_faults(Path(str(earlier_run("run", options["run"] or os.curdir))))
        nodes = read_nodes(self._scontrol("--all", "show", "nodes"))
        plan = plan_drain(ledger, hosts, nodes, limit_percent)
        done = DrainPlan(left=plan.left, unknown=plan.unknown)
        problems = []
        try:
            for node, reason in plan.drain.items():
                self._update(node, "State=DRAIN", f"Reason={reason}")
                done.drain[node] = reason
            for node in plan.resume:
                self._update(node, "State=RESUME")  # Unlike UNDRAIN, it lifts the DOWN that a reboot leaves.
                done.resume.append(node)
        except RdmalabError as error:
            problems.append(str(error))
        if plan.unknown:
            problems.append(
                f"Runs found {listed(map(one_line, plan.unknown))} bad, but no single node of Slurm has such a "
                "name or address. Drain by hand, and give the inventory Slurm's names."
            )
        return {
            "changed": bool(done.drain or done.resume),
            "failed": bool(problems),
            "msg": "\n".join([*problems, *self._summary(done)]) or "There is nothing to drain or resume.",
            "drained": done.drain,
            "resumed": done.resume,
            "left": done.left,
            "unknown": done.unknown,
        }

    def _summary(self, done: DrainPlan) -> list[str]:
        drained, resumed = (
            ("Would drain", "Would resume") if self._task.check_mode else ("Drained", "Resumed")
        )
        return [
            *(f"{drained} {node}: {reason}" for node, reason in done.drain.items()),
            *(f"{resumed} {node}." for node in done.resume),
            *(f"Left {node} as it is. {why}" for node, why in done.left.items()),
        ]

    def _update(self, node: str, *settings: str) -> None:
        if not self._task.check_mode:
            self._scontrol("update", f"NodeName={node}", *settings)

    def _scontrol(self, *arguments: str) -> str:
        # The layout of what scontrol prints must not depend on the user's own settings.
        command = shlex.join(["env", "SLURM_TIME_FORMAT=standard", "scontrol", *arguments])
        answer = self._low_level_execute_command(f"{self._compute_environment_string()} {command}")
        if answer["rc"] == _NOT_FOUND:
            raise RdmalabError(
                "scontrol is not on the PATH of the host that runs this task. "
                "Set rdmalab_slurm_host to a host that has it."
            )
        if answer["rc"]:
            said = one_line(answer["stderr"] + " " + answer["stdout"])[-300:].rstrip(".")
            advice = (
                "If this user may not update nodes, add -e rdmalab_become=true."
                if arguments[0] == "update"
                else "Check that `sinfo` works there."
            )
            raise RdmalabError(f"`scontrol {' '.join(arguments[:3])}` failed: {said}. {advice}")
        return str(answer["stdout"])


def _open_faults(run: Path) -> tuple[Ledger, list[str]]:
    """With the hosts of that run and of the largest, so that a small retest does not shrink the limit."""
    run_dir = (run if run.is_dir() else run.parent).resolve()
    stored = runs_around(run_dir)
    for one in stored.unread:
        if one.run_dir == str(run_dir) and not (one.is_going and stored.runs):
            raise RdmalabError(f"rdmalab_run: {run} has no results to act on: {one.problem}")
    named = [one for one in stored.runs if one.summary.run_dir == str(run_dir)]
    largest = max(stored.runs, key=lambda one: one.summary.host_count)
    return follow(stored.runs), [host for one in (*named, largest) for host in one.sight().followers]


def _limit_percent(value: object) -> float:
    try:
        return parse_percentage(value)
    except RdmalabError as error:
        raise RdmalabError(f"rdmalab_drain_limit: {error}") from None
