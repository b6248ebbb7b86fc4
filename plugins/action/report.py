"""Make a stored run's reports again, or compare it with another."""

from __future__ import annotations

import os
from pathlib import Path

from ..modules.report import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._actions.stored_runs import earlier_run, stored_verdict, verdict
from ..plugin_utils._inventory import variables
from ..plugin_utils._rdmalab import codec
from ..plugin_utils._rdmalab.leader.run_folder import point_latest_passed, results_of
from ..plugin_utils._rdmalab.report.files import write_reports
from ..plugin_utils._rdmalab.store.earlier_runs import choose_baseline
from ..plugin_utils._rdmalab.store.results_file import read_results
from ..plugin_utils._rdmalab.store.runs import COMPARISON_PREFIX
from ..plugin_utils._rdmalab.verdicts.assemble import with_comparison


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        results = results_of(Path(str(earlier_run("run", options["run"] or os.curdir))))
        folder = Path(str(results.run_dir))
        if options["baseline"]:
            path, passed_over = choose_baseline(
                Path(str(earlier_run("baseline", options["baseline"]))), results.name
            )
            baseline = read_results(path)
            results = with_comparison(
                results, baseline, variables.tolerance(options["tolerance"]), passed_over
            )
            # The run's own verdict stays as it was recorded.
            folder /= f"{COMPARISON_PREFIX}{Path(str(baseline.run_dir)).name}"
        if self._task.check_mode:
            return {"changed": True, **verdict(codec.to_plain(results), str(folder), options["fail"])}
        folder.mkdir(parents=True, exist_ok=True)
        write_reports(results, folder)
        if options["baseline"] and results.status != "passed":
            point_latest_passed(folder.parent)
        return {"changed": True, **stored_verdict(str(folder), options["fail"])}
