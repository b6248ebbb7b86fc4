"""Runs the product's scan on a simulated site."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from _rdmalab.model.benchmark import Benchmark, Experiment
from _rdmalab.model.findings import Finding
from _rdmalab.model.record import ExperimentRecord, Outcome, Run, RunRecord
from _rdmalab.model.results import Results
from _rdmalab.model.scan_summary import ScanSummary
from _rdmalab.scan.steps import scan_steps
from _rdmalab.verdicts.assemble import assemble
from support.benchmarks import load

from .site import Site
from .step import run_step


@dataclass(frozen=True)
class ScanResult:
    results: Results
    outcomes: tuple[Outcome, ...]
    steps: int
    traffic_s: float

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.results.findings

    @property
    def summary(self) -> ScanSummary:
        return self.results.experiments[0].scan

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def experiment_for(site: Site, mode: str = "quick", op: str = "write", **changes) -> Experiment:
    """The scan of the shipped `acceptance` benchmark. `changes` are fields of its entry."""
    experiment = _acceptance(site.names)
    (entry,) = experiment.traffic
    ops = (dataclasses.replace(entry.ops[0], op=op),)
    entry = dataclasses.replace(entry, **{"mode": mode, "ops": ops, **changes})
    return dataclasses.replace(experiment, traffic=(entry,), seed=site.seed + 1)


@functools.cache
def _acceptance(hosts: tuple[str, ...]) -> Experiment:
    benchmark = load("acceptance", hosts=hosts, groups={"all": hosts}, racks={})
    return next(experiment for experiment in benchmark.experiments if experiment.is_scan)


def play(
    site: Site, experiment: Experiment, retest: Sequence[Finding] | None = None
) -> Iterator[tuple[list[Outcome], float]]:
    """Yields each step's outcomes, and its seconds of traffic."""
    steps = scan_steps(experiment, site.names, site.fleet(), "verbs", retest, site.topology())
    outcomes = None
    while True:
        try:
            trials = steps.send(outcomes)
        except StopIteration:
            return
        outcomes, traffic_s = run_step(site, trials)
        yield outcomes, traffic_s


def scan(site: Site, mode: str = "quick", retest: Sequence[Finding] | None = None, **changes) -> ScanResult:
    experiment = experiment_for(site, mode, **changes)
    steps = list(play(site, experiment, retest))
    outcomes = tuple(outcome for step, _ in steps for outcome in step)
    results = results_of(site, experiment, outcomes, retest)
    return ScanResult(results, outcomes, len(steps), sum(seconds for _, seconds in steps))


def blame_outcomes(site: Site, outcomes: Sequence[Outcome], mode: str) -> list[Finding]:
    """The findings of a scan that left only these outcomes."""
    return list(results_of(site, experiment_for(site, mode), outcomes).findings)


def results_of(
    site: Site, experiment: Experiment, outcomes: Sequence[Outcome], retest: Sequence[Finding] | None = None
) -> Results:
    """The verdict that a user gets."""
    benchmark = Benchmark("acceptance", (experiment,))
    earlier = None if retest is None else tuple(retest)
    run = Run(benchmark, site.names, ("verbs",), 0, topology=site.topology(), retest=earlier)
    ran = ExperimentRecord(0, tuple(outcomes), ended=True)
    return assemble(RunRecord(run, site.fleet(), experiments=(ran,), ended_at=site.clock_s))
