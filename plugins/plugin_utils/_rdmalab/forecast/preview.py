"""What --check prints: the real planner's work, on stand-ins for hosts that nobody has contacted."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..codec import to_plain
from ..errors import RdmalabError
from ..fabric.summary import preview_topology
from ..model.benchmark import Benchmark, Experiment, Transport
from ..model.fleet import Host
from ..model.plan import Trial
from ..model.record import ExperimentRecord
from ..model.topology import Topology
from ..planning.agreement import choose_transport
from ..planning.layout import lay_out
from ..planning.plan import make_plan
from ..results.experiments import measure
from ..results.names import setting_name
from ..scan.steps import scan_steps
from ..text import counted, rough_time
from .experiments import Forecast, Forecaster, planned_hosts
from .named_rails import rails_named
from .needs import needs_of, spell_bytes

EXPERIMENTS_SHOWN = 40
HOSTS_SHOWN = 16
MAX_BUFFER_BYTES = 4 << 40  # Stands in for a host's free memory.
MOST_RETURNED = 1000


@dataclass(frozen=True)
class _Trial:
    """What the planner makes of one of an experiment's trials."""

    transport: Transport
    flows: int
    queue_pairs: Counter[str]  # This and the next are by host.
    memory_bytes: Counter[str]


def preview(
    benchmark: Benchmark,
    fleet: Mapping[str, Host],
    transports: Sequence[Transport],
    topology: Topology | None = None,
) -> Iterator[str]:
    forecasts = Forecaster(fleet, transports, topology).forecasts(benchmark)
    settings: dict[str, list[Forecast]] = {}
    for one in forecasts:
        settings.setdefault(setting_name(one.experiment.name, one.experiment.point), []).append(one)
    trials = {
        name: _plan(repeats[0].experiment, fleet, transports, topology) for name, repeats in settings.items()
    }

    experiments, hosts = counted(len(benchmark.experiments), "experiment"), counted(len(fleet), "host")
    yield f"Plan of {benchmark.name}: {experiments} on {hosts}"
    for name, (first, *others) in list(settings.items())[:EXPERIMENTS_SHOWN]:
        repeats = f", {1 + len(others)} times" if others else ""
        # Beside each of a scan's flows, another times READs.
        flows = 2 * first.flows if first.experiment.is_scan else trials[name].flows
        yield f"  {name}: {counted(flows, 'flow')} over {trials[name].transport}, {_time([first])}{repeats}"
        if first.links_covered is not None:
            yield f"    It will cover {counted(first.links_covered, 'switch link')}."
    if len(settings) > EXPERIMENTS_SHOWN:
        yield f"  and {len(settings) - EXPERIMENTS_SHOWN:,} more"
    if topology:
        yield preview_topology(topology, fleet)
    yield from _peaks(list(trials.values()))
    yield f"Expected traffic, one experiment at a time: {_time(forecasts)}."
    needs = needs_of(forecasts)
    whole = _time(forecasts, needs.set_up_s + needs.total.report_s)
    yield (
        f"With about {rough_time(needs.set_up_s)} of set-up and {rough_time(needs.total.report_s)} for the reports: "
        f"{whole}. Deployment, and rechecks of any fault, come on top."
    )
    if transports[0] == "verbs" and any(one.is_scan for one in benchmark.experiments):
        yield "Ports that share a PCIe link or a cable take turns in a scan, and each turn takes that time again."
    yield (
        f"The control node needs about {spell_bytes(needs.total.memory_bytes)} of memory, and "
        f"{spell_bytes(needs.total.disk_bytes)} of disk for the results."
    )
    rails = counted(rails_named(benchmark), "rail")
    yield f"No host was contacted. One that lists no ports in rdmalab_devices is taken to have {rails}."
    yield from (f"Warning: {warning}" for warning in benchmark.warnings)
    if benchmark.equivalent_file:
        yield f"\nThis benchmark file does the same as the command:\n\n{benchmark.equivalent_file}"


def planned_experiments(benchmark: Benchmark) -> list[Any]:
    """The first ones, as results.json has those that did not run."""
    first = enumerate(benchmark.experiments[:MOST_RETURNED])
    return [to_plain(measure(one, ExperimentRecord(index), {})[0]) for index, one in first]


def _peaks(trials: Sequence[_Trial]) -> Iterator[str]:
    queue_pairs: Counter[str] = Counter()
    memory_bytes: Counter[str] = Counter()
    for trial in trials:
        queue_pairs |= trial.queue_pairs
        memory_bytes |= trial.memory_bytes
    yield "The most that each host needs at once:"
    for host, size_bytes in memory_bytes.most_common(HOSTS_SHOWN):
        yield f"  {host}: {counted(queue_pairs[host], 'queue pair')}, {size_bytes / 2**20:,.2f} MiB of buffers"
    if len(memory_bytes) > HOSTS_SHOWN:
        yield f"  and {counted(len(memory_bytes) - HOSTS_SHOWN, 'host')} with no more memory than these"


def _plan(
    experiment: Experiment,
    fleet: Mapping[str, Host],
    transports: Sequence[Transport],
    topology: Topology | None,
) -> _Trial:
    hosts = planned_hosts(experiment)
    transport = choose_transport(experiment.traffic, transports, [fleet[host] for host in hosts])[0]
    if not experiment.is_scan:
        return _plan_trial(Trial(experiment.traffic, hosts, transport, experiment.seed), fleet)
    pair = _plan_trial(next(scan_steps(experiment, hosts, fleet, transport, None, topology))[0], fleet)
    # Every host comes to play both parts of that trial.
    return dataclasses.replace(
        pair,
        queue_pairs=Counter(dict.fromkeys(hosts, max(pair.queue_pairs.values(), default=0))),
        memory_bytes=Counter(dict.fromkeys(hosts, max(pair.memory_bytes.values(), default=0))),
    )


def _plan_trial(trial: Trial, fleet: Mapping[str, Host]) -> _Trial:
    anywhere = tuple(
        dataclasses.replace(entry, gid_index=None, gid_subnet=None, pkey=None, cpus={}, pinning="none")
        for entry in trial.traffic
    )
    plan, assignments = make_plan(dataclasses.replace(trial, traffic=anywhere), fleet)
    queue_pairs: Counter[str] = Counter()
    memory_bytes: Counter[str] = Counter()
    for host, assignment in assignments.items():
        for job in assignment.jobs:
            queue_pairs[host] += len(job.queue_pairs)
            memory_bytes[host] += lay_out(assignment.traffic[job.entry], job).total_bytes(
                len(job.queue_pairs)
            )
        if memory_bytes[host] > MAX_BUFFER_BYTES:
            raise RdmalabError(
                f"{host} would need {memory_bytes[host] / 2**30:,.0f} GiB of buffers, and the limit is "
                f"{MAX_BUFFER_BYTES >> 30:,} GiB. Lower size, outstanding or queue_pairs."
            )
    return _Trial(trial.transport, len(plan.flows), queue_pairs, memory_bytes)


def _time(forecasts: Sequence[Forecast], more_s: float = 0) -> str:
    time_s = sum(one.traffic_s for one in forecasts) + more_s
    if all(entry.duration_s is not None for one in forecasts for entry in one.experiment.traffic):
        return rough_time(time_s)
    return f"{rough_time(time_s)} and the time to reach the count" if time_s else "as long as the count takes"
