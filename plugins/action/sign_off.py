"""Join a series of runs into one page that can be signed."""

from __future__ import annotations

import time

from ..modules.sign_off import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._actions.stored_runs import results_folders, runs_of
from ..plugin_utils._deployment.collection import collection_version
from ..plugin_utils._inventory import variables
from ..plugin_utils._rdmalab.campaign.sign_off import SignOffRequest, sign_off
from ..plugin_utils._rdmalab.launch import user_name
from ..plugin_utils._rdmalab.report.campaign_pages import (
    SIGN_OFF_PAGE,
    sign_off_text,
    verdict_of,
    write_sign_off,
)


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        request = SignOffRequest(
            time.time(),
            user_name(),
            collection_version(),
            variables.accepted(options["accept"]),
            options["hosts"],
            variables.burn_in_s(options["burn_in"]),
        )
        folders = results_folders(options["results_dir"])
        stored = runs_of(folders)
        signed = sign_off(stored.runs, stored.unread, request)
        if not self._task.check_mode:
            write_sign_off(signed, folders[0])
        return {
            "changed": True,
            "failed": options["fail"] and signed.status != "passed",
            "msg": f"Sign-off: {signed.status}. {verdict_of(signed)}",
            "status": signed.status,
            "faults": [{"id": one.id, "state": one.state} for one in signed.faults],
            "page": str(folders[0] / SIGN_OFF_PAGE),
            "summary": sign_off_text(signed, None if self._task.check_mode else folders[0]),
        }
