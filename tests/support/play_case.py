"""Plays a case: made-up hosts and their wire, under the product's own discovery, preflight, scan and verdict.

    PYTHONPATH=plugins/plugin_utils:tests .venv/bin/python -m support.play_case FILE

It exits 0 only if the case's `want` holds. tests/cases/README.md describes the format.
"""

from __future__ import annotations

import contextlib
import dataclasses
import re
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from _rdmalab import codec
from _rdmalab.benchmark.units import parse_rate
from _rdmalab.errors import RdmalabError
from _rdmalab.follower.rails import Rails
from _rdmalab.leader.agenda import begin_experiment, begin_preflight, bookings
from _rdmalab.loading import Request, load_benchmark
from _rdmalab.model.fleet import HostDescription
from _rdmalab.model.record import ExperimentRecord, Failure, Outcome, Run, RunRecord
from _rdmalab.planning.plan import make_plan
from _rdmalab.planning.scheduler import Refused, Scheduler
from _rdmalab.preflight.rails import choose_rails
from _rdmalab.verdicts.assemble import assemble
from support.benchmarks import ROOT, SHIPPED_DIR
from support.case_gpus import add_gpus, plug_in
from support.case_hosts import CaseError, add_cards, check_keys, expand
from support.case_wire import Wire
from support.fake_host import FakeHost

CASE_KEYS = {
    "hosts",
    "cards",
    "gpus",
    "benchmark",
    "rdmalab_set",
    "rdmalab_devices",
    "rdmalab_link_rate",
    "pairs",
    "want",
}
WANT_KEYS = {"passes", "errors", "kinds", "blamed", "says", "never", "rails", "gpus"}
STARTED_AT = 1_700_000_000.0
_UPTIME_S = 7 * 86_400
_CORES = tuple(range(256))


class Player:
    """Stands in for the daemons: it takes the leader's and the followers' steps in one process."""

    def __init__(self, case, folder):
        self._hosts, self._rails, ports, gpus, descriptions = {}, {}, {}, {}, []
        for number in range(1, case["hosts"] + 1):
            name = f"n{number}"
            with pytest.MonkeyPatch.context() as patch:
                host = self._hosts[name] = FakeHost(folder / name, patch, name)
                ports[name] = add_cards(host, number, case["cards"])
                gpus[name] = add_gpus(host, number, case.get("gpus", ()), patch)
                plug_in(host, gpus[name], ports[name])
                described = host.description(devices=_devices(case, number))
                described = dataclasses.replace(
                    described,
                    machine=name,
                    network=name,
                    cpus=_CORES,
                    memlock_bytes=None,
                    uptime_s=_UPTIME_S,
                    built_gbps=_built_gbps(case, number),
                )
                self._rails[name] = Rails(described)
            descriptions.append(codec.loads(HostDescription, codec.dumps(described)))
        self._fleet = {host.name: host for host in choose_rails(descriptions)}
        self._wire = Wire(ports, gpus, case.get("pairs", {}))
        self._run = _run_of(case, tuple(self._fleet))

    def play(self):
        record = RunRecord(self._run, self._fleet)
        try:
            probes = tuple(self._follow(begin_preflight(self._run, self._fleet)))
        except RdmalabError as error:
            return dataclasses.replace(record, failure=Failure("plan", str(error)))
        scheduler, experiments = Scheduler(list(self._fleet.values())), []
        for booking in bookings(self._run, ()):
            scheduler.submit(booking)
        while not scheduler.done:
            for event in scheduler.poll():
                if isinstance(event, Refused):
                    experiments.append(
                        ExperimentRecord(event.job, failure=Failure("plan", event.reason), ended=True)
                    )
                else:
                    experiments.append(self._experiment(event.job, event.hosts))
                    scheduler.finish(event.job)
        experiments.sort(key=lambda experiment: experiment.index)
        return dataclasses.replace(record, probes=probes, experiments=tuple(experiments))

    def _experiment(self, index, team):
        decisions, outcomes, failure = (), [], None
        try:
            decisions, steps = begin_experiment(
                self._run, self._run.benchmark.experiments[index], team, self._fleet
            )
            outcomes.extend(self._follow(steps))
        except RdmalabError as error:
            failure = Failure("plan", str(error))
        return ExperimentRecord(index, tuple(outcomes), decisions, failure, ended=True)

    def _follow(self, steps):
        outcomes = None
        while True:
            try:
                trials = steps.send(outcomes)
            except StopIteration:
                return
            begun = [self._set_up(trial) for trial in trials]
            self._wire.share([stream for _, _, streams in begun for stream in streams])
            outcomes = [self._measure(*each) for each in begun]
            yield from outcomes

    def _set_up(self, trial):
        """The outcome so far, its team, and its streams."""
        try:
            plan, assignments = make_plan(trial, self._fleet)
        except RdmalabError as error:
            return Outcome(trial, failure=Failure("plan", str(error))), {}, []
        hosts = {name: self._rails[name].assign(assignment) for name, assignment in assignments.items()}
        return Outcome(trial, plan), assignments, list(self._wire.streams(plan, assignments, hosts))

    def _measure(self, outcome, assignments, streams):
        if not assignments:
            return outcome
        moving = (
            [] if outcome.trial.purpose == "probe" else [stream for stream in streams if stream.is_bandwidth]
        )
        measurements = {}
        for name, assignment in assignments.items():
            rails = self._rails[name]
            rails.assign(assignment)
            with self._on(name):
                _set_counters(name, moving, after=False)
                rails.read_counters()
                _set_counters(name, moving, after=True)
                measurements[name] = rails.report(self._wire.measure(name, streams))
        return dataclasses.replace(
            outcome,
            measurements=measurements,
            failure=_failure(streams),
            started_at=STARTED_AT,
            start_spread_s=0,
        )

    @contextlib.contextmanager
    def _on(self, name):
        with pytest.MonkeyPatch.context() as patch:
            self._hosts[name].take_over(patch)
            yield


def _set_counters(host, streams, after):
    for stream in streams:
        for port, key in ((stream.source, "counters_when_sending"), (stream.sink, "counters_when_receiving")):
            for file, values in port.keys.get(key, {}).items() if port.host.name == host else ():
                port.set_counter(file, values[after])


def _failure(streams):
    for stream in streams:
        if not stream.reaches and stream.entry.on_error == "stop":
            return Failure("traffic", "IBV_WC_RETRY_EXC_ERR (12)", stream.flow.poster.host)
    return None


def _devices(case, number):
    devices = expand(case.get("rdmalab_devices"), {"h": number})
    return re.split(r"[,\s]+", devices.strip()) if isinstance(devices, str) else devices


def _built_gbps(case, number):
    rate = expand(case.get("rdmalab_link_rate"), {"h": number})
    return parse_rate(rate).value if rate else None


def _run_of(case, hosts):
    source, racks = case.get("benchmark", "acceptance"), dict.fromkeys(hosts)
    groups = {"all": hosts, "followers": hosts}
    request = Request(
        source, hosts, groups, racks, ("verbs",), str(SHIPPED_DIR), str(ROOT), case.get("rdmalab_set")
    )
    return Run(load_benchmark(request), hosts, ("verbs",), STARTED_AT)


def read_case(path):
    case = yaml.safe_load(Path(path).read_bytes())
    check_keys("the case", case, CASE_KEYS)
    for key in ("hosts", "cards", "want"):
        if not case.get(key):
            raise CaseError(f"the case has no {key}")
    check_keys("want", case["want"], WANT_KEYS)
    _check_hosts(case)
    for key in ("says", "never", "rails"):
        for pattern in _patterns(case["want"], key):
            try:
                if re.search(pattern, ""):
                    raise CaseError(f"the pattern {pattern!r} in {key} matches an empty text")
            except re.error as error:
                raise CaseError(f"the pattern {pattern!r} in {key} is not valid: {error}") from None
    return case


def _check_hosts(case):
    """A misspelt host would quietly make the case a different one."""
    templates = [each for key in ("cards", "gpus") for each in case.get(key, ()) if isinstance(each, dict)]
    named = [
        *(f"n{number}" for template in templates for number in template.get("only", ())),
        *(name for pair in case.get("pairs", {}) for name in pair.split("-")),
        *case["want"].get("blamed", ()),
    ]
    hosts = {f"n{number}" for number in range(1, case["hosts"] + 1)}
    if unknown := [name for name in named if name not in hosts]:
        raise CaseError(f"the case has no host {unknown[0]}")


def play(case):
    """The results of the case's run."""
    with tempfile.TemporaryDirectory() as folder:
        return assemble(Player(case, Path(folder)).play())


def unmet(want, results):
    """What `want` asks for and `results` do not give, in words."""
    errors = [finding for finding in results.findings if finding.severity == "error"]
    text = "\n".join(line for finding in results.findings for line in (finding.message, *finding.evidence))
    rails = " ".join(port.name for port in results.fleet[0].ports)
    kinds = sorted(finding.kind for finding in errors)
    want = {key: sorted(value) if key in ("kinds", "blamed") else value for key, value in want.items()}
    repeats_kinds = len(set(want.get("kinds", ()))) < len(want.get("kinds", ()))
    got = {
        "passes": results.status == "passed",
        "errors": len(errors),
        "kinds": kinds if repeats_kinds else sorted(set(kinds)),
        "blamed": sorted({host for finding in errors for host in finding.hosts}),
        "gpus": _gpus_of_first_host(results),
    }
    return [
        *(
            f"{key} is {value}, not {want[key]}"
            for key, value in got.items()
            if want.get(key, value) != value
        ),
        *(f"no finding says {each!r}" for each in _patterns(want, "says") if not re.search(each, text)),
        *(f"a finding says {each!r}" for each in _patterns(want, "never") if re.search(each, text)),
        *(
            f"the rails are {rails!r}, not {each!r}"
            for each in _patterns(want, "rails")
            if not re.fullmatch(each, rails)
        ),
    ]


def _gpus_of_first_host(results):
    used = {
        end.rail: gpu.index
        for experiment in results.experiments
        for entry in experiment.traffic
        for flow in entry.flows
        for end, gpu in zip(flow.ends, (flow.from_gpu, flow.to_gpu))
        if gpu and end.host == "n1"
    }
    return [used[rail] for rail in sorted(used)]


def _patterns(want, key):
    patterns = want.get(key, [])
    return [str(each) for each in (patterns if isinstance(patterns, list) else [patterns])]


def main(arguments):
    if len(arguments) != 1:
        print(__doc__)
        return 2
    try:
        case = read_case(arguments[0])
        results = play(case)
    except (OSError, yaml.YAMLError, CaseError, RdmalabError) as error:
        print(f"{arguments[0]} cannot be played: {' '.join(str(error).split())}")
        return 2
    for finding in results.findings:
        print(f"{finding.severity} {finding.kind}: {finding.message}", *finding.evidence, sep="\n    ")
    problems = unmet(case["want"], results)
    print(f"{arguments[0]} does not hold: {'; '.join(problems)}" if problems else f"{arguments[0]} holds")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
