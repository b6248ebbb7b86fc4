"""Cancel the leader's runs, queued or running."""

from __future__ import annotations

from pathlib import Path

from ..modules.cancel import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._rdmalab.errors import RdmalabError


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        daemons, wanted = self.daemons(), options["run"]
        runs = daemons.control("status").runs
        chosen = [run for run in runs if not wanted or wanted == run.id or _same(wanted, run.run_dir)]
        if wanted and not chosen:
            going = ", ".join(run.id for run in runs) or "none"
            raise RdmalabError(f"rdmalab_run: {wanted} is neither queued nor running. These are: {going}.")
        ids = [run.id for run in chosen]
        if chosen and not self._task.check_mode:
            ids = list(daemons.control("cancel", {"run": chosen[0].run_dir} if wanted else {}).cancelled)
        message = f"Cancelled {', '.join(ids)}." if ids else "Nothing is queued or running."
        return {"changed": bool(ids), "cancelled": ids, "msg": message}


def _same(path: str, other: str) -> bool:
    return Path(path).resolve() == Path(other).resolve()
