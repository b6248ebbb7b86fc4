"""Start the followers of all the play's hosts, as one step of the Slurm job that Ansible runs in."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

from ansible.utils.display import Display

from ..module_utils._daemon import START_TIMEOUT_S
from ..module_utils._errors import DeploymentError
from ..module_utils._kind import HostKind, choose_python
from ..modules.slurm_followers import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result, show
from ..plugin_utils._actions.on_host import host_request
from ..plugin_utils._deployment.daemons import StartNote
from ..plugin_utils._deployment.introductions import Introductions
from ..plugin_utils._deployment.parcels import Delivery, Parcels
from ..plugin_utils._deployment.slurm_step import SlurmStep
from ..plugin_utils._deployment.start_progress import EVERY_S, progress_line
from ..plugin_utils._inventory import variables
from ..plugin_utils._rdmalab.fabric.names import short_name

_OF_A_HOST = ("rack", "devices", "addresses", "link_rate", "python", "environment")
_NOT_IN_THE_JOB = (
    "it is not a node of this Slurm job. Name each host as Slurm does, or leave it out with --limit."
)


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        if self._task.check_mode:
            return {"changed": True, "started": 0, "problems": {}}
        daemons, hosts = self.daemons(), self.variables["ansible_play_hosts"]
        leader, patience_s = (
            Introductions(daemons, options["wheels"]),
            variables.patience_s(options["patience"]),
        )
        daemons.notes.mkdir(exist_ok=True)
        python = self._options_of(hosts[0])["python"]
        step = SlurmStep(
            python or "python3",
            daemons.notes,
            START_TIMEOUT_S + (patience_s or 0),
            _progress_printer(len(hosts)),
        )
        nodes = {**{short_name(node): node for node in step.nodes}, **{node: node for node in step.nodes}}
        may_replace = not daemons.other_holders()
        deliveries, problems = {}, {}
        for host in hosts:
            node = nodes.get(host) or nodes.get(short_name(host))
            if node is None or node in deliveries:
                problems[host] = _NOT_IN_THE_JOB
                continue
            order = host_request(host, self._options_of(host), replace=may_replace)
            deliveries[node] = Delivery(order, leader.introduce(order, options["leader_address"], patience_s))
        parcels = Parcels(leader.supply, step.deliver, daemons.notes, Display().warning)
        for node, problem in parcels.start(deliveries, _own_kind(python)).items() if deliveries else ():
            if problem:
                problems[deliveries[node].order.settings["name"]] = problem
        for host in hosts:
            daemons.note(host, StartNote(problems.get(host)))
        return {"changed": True, "started": len(hosts) - len(problems), "problems": problems}

    def _options_of(self, host: str) -> Options:
        hostvars = self.variables["hostvars"]

        def value(name: str) -> Any:
            # The inventory does not know the variables of a play or a role. This task has those of its own host.
            is_the_plays = (
                name not in hostvars[self.variables["inventory_hostname"]] and name in self.variables
            )
            return self._templar.template(self.variables[name]) if is_the_plays else hostvars[host].get(name)

        found = {option: value(f"rdmalab_{option}") for option in _OF_A_HOST}
        return {**found, "rack": variables.rack(found["rack"]), "environment": found["environment"] or {}}


def _own_kind(python: str | None) -> HostKind | None:
    """A job's script runs on its first node, so the others are most likely of the same kind."""
    with contextlib.suppress(DeploymentError):
        return choose_python(python, os.environ)[1]
    return None


def _progress_printer(hosts: int) -> Callable[[int], None]:
    began = shown_at = time.monotonic()

    def show_if_due(done: int) -> None:
        nonlocal shown_at
        if (now := time.monotonic()) - shown_at >= EVERY_S:
            shown_at = now
            show(progress_line(min(done, hosts), hosts, now - began))

    return show_if_due
