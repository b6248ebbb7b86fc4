"""Print the table of each run when the playbook ends."""

from __future__ import annotations

DOCUMENTATION = r"""
name: results
type: aggregate
short_description: Print a table of each benchmark's results
version_added: 0.1.0
description:
  - Ends the output with a row for each host, a total for each traffic entry, and the findings.
author: The rdmalab.bench contributors
requirements:
  - Nothing for the collection's playbooks. For your own, add it to C(callbacks_enabled).
"""

import io
import sys
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

from ..plugin_utils._rdmalab.errors import RdmalabError

_EXPERIMENT = "rdmalab.bench.experiment"
_INSPECT = "rdmalab.bench.inspect"
_REPORT = "rdmalab.bench.report"
_WITH_SUMMARY = ("rdmalab.bench.first_run", "rdmalab.bench.sign_off", "rdmalab.bench.history")


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "rdmalab.bench.results"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self._run_dirs: dict[str, bool] = {}  # Whether each holds only a comparison.
        self._summary = ""  # What one of `_WITH_SUMMARY` has to say after the tables.
        # Ansible never flushes during a task, so a pipe or a log would get no progress until the run's end.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)

    def v2_runner_on_ok(self, result: Any) -> None:
        # ansible-core 2.19 made these two attributes public, and began to retire the private ones.
        task, returned = (
            (result.task, result.result) if hasattr(result, "task") else (result._task, result._result)
        )
        if task.resolved_action in _WITH_SUMMARY:
            self._summary = returned.get("summary", "")
        if task.resolved_action in (_EXPERIMENT, _INSPECT, _REPORT) and not task.check_mode:
            for item in returned.get("results", [returned]):
                if item.get("run_dir"):
                    self._run_dirs[item["run_dir"]] = task.resolved_action == _REPORT and bool(
                        task.args.get("baseline")
                    )

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.v2_runner_on_ok(result)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        if self._run_dirs:
            self._print_tables()
        if self._summary:
            self._display.display(f"\n{self._summary}")
        self._summary = ""

    def _print_tables(self) -> None:
        # Not at the top: playbooks that print no table should not wait for these imports.
        from ..plugin_utils._rdmalab.report.table import render_comparison, render_table
        from ..plugin_utils._rdmalab.store.results_file import read_results

        for run_dir, compared in self._run_dirs.items():
            render = render_comparison if compared else render_table
            try:
                self._display.display(render(read_results(Path(run_dir), flows_on_disk=True)))
            except RdmalabError as error:
                self._display.warning(str(error))
        self._run_dirs.clear()
