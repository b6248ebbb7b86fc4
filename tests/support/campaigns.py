"""A results folder that is filled by runs on the simulated cluster. All but the daemons is the product's own."""

import dataclasses
import itertools
import time

from _rdmalab.launch import Holder, Submission
from _rdmalab.leader import run_folder
from _rdmalab.model.benchmark import Benchmark
from _rdmalab.model.measurement import PortCounters
from _rdmalab.model.record import Failure
from _rdmalab.scan.steps import scan_steps
from _rdmalab.store import journal
from _rdmalab.store.journal_format import ExperimentBegan, ExperimentEnded, RunEnded
from _rdmalab.store.replay import read_run
from _rdmalab.store.results_file import read_results
from simulator.design import QUIET, Design
from simulator.site import Site
from simulator.step import run_step

from . import records
from .benchmarks import load


def outcomes_of(site, steps):
    outcomes = None
    while True:
        try:
            outcomes, _ = run_step(site, steps.send(outcomes))
        except StopIteration:
            return
        yield from outcomes


class Campaign:
    """`faults` has the functions that plant what is wrong with the cluster now. Remove one to repair it."""

    def __init__(self, results_dir, *faults, **design):
        self.results_dir, self.faults = results_dir, list(faults)
        self.design = Design(**{"hosts": 6, "rails": 2, "racks": True, "noise": QUIET, **design})
        self.flaps = {}  # For each port, after how many seconds of a ring's traffic its link drops.
        self.latest = str(results_dir / "latest")

    def site(self):
        site = Site(self.design, seed=1)
        for plant in self.faults:
            plant(site)
        return site

    def preflight(self, hosts=None, **submitted):
        return self._run(Benchmark("preflight", ()), hosts, lambda *_: (), **submitted)

    def scan(self, settings="mode=quick", hosts=None, played_by=outcomes_of, **submitted):
        def trials(site, run):
            (experiment,) = run.benchmark.experiments
            fleet = {name: host for name, host in site.fleet().items() if name in run.hosts}
            return played_by(
                site, scan_steps(experiment, run.hosts, fleet, "verbs", run.retest, run.topology)
            )

        names = hosts or self.site().names
        benchmark = load("acceptance", hosts=names, groups={"all": names}, racks={}, overrides=settings)
        return self._run(benchmark, hosts, trials, **submitted)

    def ring(self, seconds=2, gbps=380, hosts=None, expect=(), **submitted):
        """Traffic that is no scan, and so is held to no rate."""
        names = hosts or self.site().names
        flows = [
            records.flow(*pair, gbps, rail=rail, seconds=seconds, count={"seconds": ()})
            for place, rail in itertools.product(range(len(names)), range(self.design.rails))
            for pair in itertools.permutations((names[place - 1], names[place]))
        ]
        measured = {
            port.host: {"counters": (PortCounters(port.rail, {"link_downed": 0}, {"link_downed": 1}),)}
            for port, after_s in self.flaps.items()
            if seconds >= after_s
        }
        outcome = records.outcome(flows, [records.entry(duration_s=seconds)], measured=measured)
        return self._run(
            Benchmark("ring", (records.experiment(outcome, "ring", expect=expect)[0],)),
            hosts,
            lambda *_: [outcome],
            **submitted,
        )

    def _run(self, benchmark, hosts, trials, cancelled=False, topology=True, conclude=True, **submitted):
        site = self.site()
        names = tuple(hosts or site.names)
        submission = Submission(
            Holder(1, 1), benchmark, names, ("verbs",), str(self.results_dir), version="0.3.0"
        )
        run_dir = run_folder.create(
            dataclasses.replace(
                submission, topology=site.topology() if topology is True else topology or None, **submitted
            )
        )
        lines = [host for name, host in site.fleet().items() if name in names]
        if benchmark.experiments:
            lines.append(ExperimentBegan(0))
            for number, outcome in enumerate(trials(site, read_run(run_dir))):
                lines += journal.trial_lines(number, 0, dataclasses.replace(outcome, started_at=time.time()))
            lines += [] if cancelled else [ExperimentEnded(0)]
        stop = Failure("traffic", "cancelled", cancelled=True) if cancelled else None
        journal.append(run_dir, [*lines, RunEnded(failure=stop, ended_at=time.time())])
        if not conclude:
            return run_dir
        run_folder.conclude(run_dir)
        return read_results(run_dir)


def outcomes(retest):
    return [one.outcome for one in retest.retest_of.findings]
