"""Prepare a host for verbs, and bring it the source of pyverbs if it must build one."""

from __future__ import annotations

from ..module_utils._errors import DeploymentError
from ..modules.verbs_packages import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._deployment.pyverbs_sources import pyverbs_sources


class ActionModule(BenchAction):
    documentation = DOCUMENTATION
    _requires_connection = True

    def perform(self, options: Options) -> Result:
        arguments = {"python": options["python"] or None, "environment": options["environment"]}
        try:
            result = self._call(arguments)
            if result.pop("needs_sources", False):
                result = self._build(arguments, options["wheels"], result)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _build(self, arguments: Options, wheels_dir: str | None, so_far: Result) -> Result:
        try:
            files = pyverbs_sources(wheels_dir)
        except DeploymentError as error:
            cause = "No package of pyverbs loads over this host's libibverbs, so one must be built."
            return {**so_far, "failed": True, "msg": f"{cause} {error}"}
        shell = self._connection._shell
        folder = shell.tmpdir or self._make_tmp_path()
        copies = [self._transfer_file(str(file), shell.join_path(folder, file.name)) for file in files]
        self._fixup_perms2((folder, *copies), execute=False)
        result = self._call({**arguments, "sources": folder})
        result.pop("needs_sources", None)
        changes = so_far["changes"] + result.get("changes", [])
        return {**result, "changes": changes, "changed": bool(changes)}

    def _call(self, arguments: Options) -> Result:
        result: Result = self._execute_module(
            "rdmalab.bench.verbs_packages", arguments, task_vars=self.variables
        )
        return result
