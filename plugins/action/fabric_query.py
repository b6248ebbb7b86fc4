"""Run the module fabric_query, and note how a burn-in can reach the same machine without Ansible."""

from __future__ import annotations

import shlex
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..plugin_utils._actions.base import Result
from ..plugin_utils._actions.burn_in_sweeps import REPEATED_QUERIES
from ..plugin_utils._deployment.daemons import Daemons
from ..plugin_utils._deployment.logins import Login, parcel_command, ssh_of


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        answer: Result = self._execute_module("rdmalab.bench.fabric_query", task_vars=variables)
        if self._task.args.get("query") in REPEATED_QUERIES and "python" in answer:
            host = self._task.delegate_to or variables["inventory_hostname"]
            # The user's interpreter may be a script that prepares the tools' environment.
            chosen = variables["hostvars"].get(host, {}).get("ansible_python_interpreter", "auto")
            if login := self._login([answer["python"]] if chosen.startswith("auto") else shlex.split(chosen)):
                Daemons(variables["ansible_inventory_sources"] or ()).note(host, login)
        return answer

    def _login(self, python: list[str]) -> Login | None:
        command = f"{self._compute_environment_string()} {parcel_command(*python)}"
        become, ssh = self._connection.become, ssh_of(self._connection)
        is_another_user = become and self.get_become_option("become_user") != self._get_remote_user()
        if become and (is_another_user or constants.BECOME_ALLOW_SAME_USER):
            if self.get_become_option("become_pass"):
                return None
            command = become.build_become_command(command, self._connection._shell)
        return None if ssh is None else Login(ssh, command)
