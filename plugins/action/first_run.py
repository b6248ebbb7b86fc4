"""The steps of the playbook `first_run` that need no host."""

from __future__ import annotations

import json
from pathlib import Path

from ..modules.first_run import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.first_run import comparison
from ..plugin_utils._rdmalab.first_run.public_record import FILE_NAME, public_record
from ..plugin_utils._rdmalab.model.results import Results
from ..plugin_utils._rdmalab.store.results_file import read_results
from ..plugin_utils._rdmalab.text import counted


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        if not options["run"]:
            return {"benchmark": comparison.our_benchmark(self._pair(), options["defaults"])}
        results = read_results(Path(options["run"]))
        if results.name != "first_run" or len(results.followers) != 2:
            raise RdmalabError(f"{options['run']} is not a run of the playbook first_run.")
        if not options["answers"]:
            return {"commands": [comparison.perftest_commands(results, test) for test in comparison.TESTS]}
        return self._conclude(results, options)

    def _pair(self) -> list[str]:
        hosts = list(self.variables["ansible_play_hosts_all"])
        if len(hosts) != 2:
            raise RdmalabError(
                f"first_run tests one pair of hosts, and this run has {counted(len(hosts), 'host')}. "
                "Choose two, as in --limit node01,node02."
            )
        if self.variables.get("ansible_forks", 2) < 2:
            raise RdmalabError("perftest's server and client must run at the same time. Add --forks 2.")
        return hosts

    def _conclude(self, results: Results, options: Options) -> Result:
        answers, file = options["answers"], Path(options["run"], FILE_NAME)
        rows = comparison.compare(results, answers)
        record = public_record(
            results, rows, answers, options["tools"], self.variables["ansible_version"]["full"]
        )
        if not self._task.check_mode:
            file.write_text(json.dumps(record, indent=2) + "\n")
        summary = (
            f"{comparison.table(rows)}\n\n"
            f"You can share this file. Unlike the others in its folder, it names no host and no address:\n{file}"
        )
        problems = list(comparison.failures(rows, answers))
        if results.status != "passed":
            problems.append(f"The status of our own run is {results.status}.")
        verdict = {"failed": bool(problems), "msg": "\n".join(problems)}
        return {"changed": True, **verdict, "summary": summary, "file": str(file)}
