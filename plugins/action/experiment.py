"""Check a benchmark, hand it to the leader, and follow it to its end."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._program import Program
from ..modules.experiment import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result, show
from ..plugin_utils._actions.plans import planned_topology, require_topology
from ..plugin_utils._actions.stored_runs import earlier_run, stored_verdict
from ..plugin_utils._deployment.collection import BENCHMARKS_DIR, collection_version
from ..plugin_utils._deployment.daemons import Daemons, end_with_the_playbook
from ..plugin_utils._deployment.supply import Supply
from ..plugin_utils._inventory import variables
from ..plugin_utils._inventory.stand_ins import stand_ins
from ..plugin_utils._rdmalab import codec
from ..plugin_utils._rdmalab.benchmark.scan_modes import with_scan_modes
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.fabric.signals.limits import read_link_limits
from ..plugin_utils._rdmalab.fabric.signals.sweep import read_sweep
from ..plugin_utils._rdmalab.forecast.experiments import Forecaster
from ..plugin_utils._rdmalab.forecast.needs import needs_of
from ..plugin_utils._rdmalab.forecast.room import refuse_past_limits
from ..plugin_utils._rdmalab.launch import Submission
from ..plugin_utils._rdmalab.model.benchmark import Benchmark
from ..plugin_utils._rdmalab.model.link_readings import Sweep
from ..plugin_utils._rdmalab.model.record import Failure
from ..plugin_utils._rdmalab.report.metrics_file import second_place

HostVariables = dict[str, dict[str, Any]]


class ActionModule(BenchAction):
    documentation = DOCUMENTATION
    on_failure: ClassVar[Result] = {
        "status": "error",
        "experiments": [],
        "findings": [],
        "verdicts": [],
        "run_dir": None,
    }

    def perform(self, options: Options) -> Result:
        daemons = self.daemons()
        leaders = None if self._task.check_mode else daemons.program()
        if leaders is None and not self._task.check_mode:
            raise RdmalabError(
                "There is no leader. Start it and the followers first, or use the role rdmalab.bench.run.\n"
                f"{daemons.daemon.log_tail()}".strip()
            )
        inventory = variables.read_inventory(
            self.variables["hostvars"], self.variables["ansible_play_hosts_all"]
        )
        submission = self._submission(daemons, leaders, options, inventory)
        if leaders is None:
            return self._check(submission, inventory)
        # Not at the top: a check needs no keys.
        from ..plugin_utils._actions.burn_in_sweeps import BurnInSweeps, noted_readers, sweep_waits_s
        from ..plugin_utils._deployment.restarts import Restarts

        end_with_the_playbook()
        restarts = Restarts(daemons, options["wheels"], show)
        readers = noted_readers(daemons) if submission.switch_counters else ()
        sweeps = BurnInSweeps(daemons, readers, self.variables["hostvars"], show)
        on_news: dict[str, Callable[[str], None]] = {
            "progress": show,
            "awaited": restarts.begin,
            "run_dir": sweeps.begin_run,
            "burn_in_s": lambda length_s: sweeps.read_after(sweep_waits_s(float(length_s))),
        }
        with contextlib.closing(restarts), contextlib.closing(sweeps):
            ended = daemons.ask(leaders, "submit", submission, on_news)
        unreachable = [
            str(one.host) for one in submission.absent if daemons.start_note(str(one.host)).unreachable
        ]
        return {
            "changed": True,
            "unreachable_hosts": unreachable,
            **stored_verdict(ended["run_dir"], options["fail"]),
        }

    def _check(self, submission: Submission, inventory: HostVariables) -> Result:
        fleet = stand_ins(submission.benchmark, inventory, submission.topology)
        forecaster = Forecaster(fleet, submission.transports, is_retest=submission.retest is not None)
        settled = with_scan_modes(submission.benchmark, forecaster.scan_modes(submission.benchmark))
        refuse_past_limits(needs_of(forecaster.forecasts(settled)), Path(submission.results_dir))
        result = {**self.on_failure, "status": "not_run", "msg": "Status: not_run. This was only a check."}
        # The role checks this way before every run, which should neither print a plan nor make one.
        if self.variables["ansible_check_mode"]:
            from ..plugin_utils._rdmalab.forecast.preview import planned_experiments, preview

            show("\n".join(preview(settled, fleet, submission.transports, submission.topology)))
            result["experiments"] = planned_experiments(settled)
        return result

    def _submission(
        self, daemons: Daemons, leaders: Program | None, options: Options, inventory: HostVariables
    ) -> Submission:
        hosts = tuple(inventory)
        transports = variables.transports(options["transport"])
        earlier = {name: earlier_run(name, options[name]) for name in ("baseline", "retest", "resume")}
        tolerance = variables.tolerance(options["tolerance"])
        if options["preflight_only"]:
            benchmark = Benchmark("preflight", ())
        elif found_by := self._benchmark_to_retest(earlier["retest"], options, hosts):
            benchmark = found_by
        else:
            program = leaders or Supply(options["wheels"]).own_program()
            request = {**self._request(options, inventory), "transports": transports}
            benchmark = codec.from_plain(Benchmark, program.ask(["check"], request, os.environ))
        require_topology(options["topology"], options["plan"])
        topology = None
        if options["topology"]:
            topology, of_the_plan = planned_topology(options["topology"], options["plan"], hosts)
            if of_the_plan and self.variables["ansible_check_mode"]:  # A real run says it in its results.
                show("\n".join(of_the_plan))
        is_needed = leaders and options["topology"]
        saved = read_sweep(Path(options["topology"]), forgiving=True) if is_needed else Sweep()
        return Submission(
            holder=daemons.holder,
            benchmark=benchmark,
            hosts=hosts,
            transports=transports,
            results_dir=str(Path(options["results_dir"]).absolute()),
            absent=self._absent(daemons, hosts),
            version=collection_version(),
            tolerance=tolerance,
            patience_s=variables.patience_s(options["patience"]),
            strict=options["strict"],
            topology=topology,
            locations=variables.locations(inventory, self.variables["hostvars"], topology),
            link_limits=read_link_limits(options["link_limits"]),
            saved_readings=saved,
            switch_counters=options["switch_counters"],
            metrics_file=second_place(options["metrics_file"]),
            baseline=earlier["baseline"],
            retest=earlier["retest"],
            resume=earlier["resume"],
        )

    def _benchmark_to_retest(
        self, retest: str | None, options: Options, hosts: tuple[str, ...]
    ) -> Benchmark | None:
        """A retest that names no benchmark runs those that found its faults."""
        if retest is None or options["benchmark"] or options["set"]:
            return None
        from ..plugin_utils._rdmalab.store.earlier_runs import benchmark_that_found, faults_to_retest

        return benchmark_that_found(faults_to_retest(Path(retest)), hosts)

    def _request(self, options: Options, inventory: HostVariables) -> dict[str, Any]:
        return {
            "source": options["benchmark"],
            "hosts": list(inventory),
            "groups": {name: list(members) for name, members in self.variables["groups"].items()},
            "racks": {host: variables.rack(its.get("rdmalab_rack")) for host, its in inventory.items()},
            "shipped_dir": str(BENCHMARKS_DIR),
            "cwd": str(Path.cwd()),
            "overrides": options["set"],
            "defaults": options["defaults"],
            "has_topology": bool(options["topology"]),
            # What `-e name=several words` leaves behind: Ansible cuts the value at its first space.
            "has_stray_words": any(name == "_raw_params" or name.startswith("-") for name in self.variables),
        }

    def _absent(self, daemons: Daemons, hosts: tuple[str, ...]) -> tuple[Failure, ...]:
        playing = set(self.variables["ansible_play_hosts"])
        dropped = "an earlier task failed there, or could not reach it"
        reasons = {
            host: daemons.start_note(host).problem or (None if host in playing else dropped) for host in hosts
        }
        return tuple(Failure("deploy", reason, host) for host, reason in reasons.items() if reason)
