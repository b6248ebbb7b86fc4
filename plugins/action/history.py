"""Show each cable across a series of runs."""

from __future__ import annotations

from ..modules.history import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._actions.stored_runs import results_folders, runs_of
from ..plugin_utils._rdmalab.campaign.history import history
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.report.campaign_pages import HISTORY_PAGE, history_text, write_history
from ..plugin_utils._rdmalab.text import listed


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        folders = results_folders(options["results_dir"])
        stored = runs_of(folders)
        if not stored.runs:
            first = stored.unread[0]
            raise RdmalabError(f"No run in {listed(folders)} has results. Of {first.name}: {first.problem}")
        cables = history(stored.runs)
        if not self._task.check_mode:
            write_history(cables, stored.damaged, folders[0])
        return {
            "changed": True,
            "page": str(folders[0] / HISTORY_PAGE),
            "summary": history_text(cables, stored.damaged, None if self._task.check_mode else folders[0]),
        }
