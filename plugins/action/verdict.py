"""Fail the hosts that kept a run from passing."""

from __future__ import annotations

from ..modules.verdict import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._rdmalab.errors import RdmalabError


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        run, host = self.variables.get(options["result"]), self.variables["inventory_hostname"]
        if not run:
            raise RdmalabError(
                f"There is no variable {options['result']}. Register the experiment's result as that."
            )
        playing = self.variables["ansible_play_batch"]
        reasons = {one["host"]: one["reason"] for one in run["verdicts"] if one["verdict"] != "good"}
        failing = [name for name in playing if name in reasons] or playing
        if run["status"] == "passed" or host not in failing:
            return {}
        # Ansible prints each host's message, so only the first has all the findings.
        message = run["msg"] if host == failing[0] and not options["brief"] else run["msg"].splitlines()[0]
        if host in run.get("unreachable_hosts", ()):
            return {"unreachable": True, "msg": f"{message}\n{reasons.get(host, '')}".strip()}
        return {"failed": True, "msg": message}
