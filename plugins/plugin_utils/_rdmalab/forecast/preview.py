"""What --check prints: the real planner's work, on stand-ins for hosts that nobody has contacted."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..blame.survey import Survey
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
from ..planning.needs import needs_of, spell_bytes
from ..planning.plan import make_plan
from ..results.experiments import measure
from ..results.names import setting_name
from ..scan.forecast import forecast
from ..text import counted, rough_time
from .named_rails import rails_named

EXPERIMENTS_SHOWN = 40
HOSTS_SHOWN = 16
MAX_BUFFER_BYTES = 4 << 40  # Stands in for a host's free memory.
MOST_RETURNED = 1000


@dataclass
class _Cost:
    transport: Transport
    flows: int = 0
    time_s: float = 0
    open_ended: bool = False  # It ends at a count, so `time_s` is only the least that it takes.
    links_covered: int | None = None
    queue_pairs: Counter[str] = field(default_factory=Counter)
    memory_bytes: Counter[str] = field(default_factory=Counter)


def preview(
    benchmark: Benchmark,
    fleet: Mapping[str, Host],
    transports: Sequence[Transport],
    topology: Topology | None = None,
) -> Iterator[str]:
    settings: dict[str, list[Experiment]] = {}
    for experiment in benchmark.experiments:
        settings.setdefault(setting_name(experiment.name, experiment.point), []).append(experiment)
    costs = {name: _cost(repeats[0], fleet, transports, topology) for name, repeats in settings.items()}

    experiments, hosts = counted(len(benchmark.experiments), "experiment"), counted(len(fleet), "host")
    yield f"Plan of {benchmark.name}: {experiments} on {hosts}"
    for name, cost in list(costs.items())[:EXPERIMENTS_SHOWN]:
        repeats = f", {len(settings[name])} times" if settings[name][1:] else ""
        took = _time(cost.time_s, cost.open_ended)
        yield f"  {name}: {counted(cost.flows, 'flow')} over {cost.transport}, {took}{repeats}"
        if cost.links_covered is not None:
            yield f"    It will cover {counted(cost.links_covered, 'switch link')}."
    if len(costs) > EXPERIMENTS_SHOWN:
        yield f"  and {len(costs) - EXPERIMENTS_SHOWN:,} more"
    if topology:
        yield preview_topology(topology, fleet)
    yield from _peaks(list(costs.values()))
    total_s = sum(cost.time_s * len(settings[name]) for name, cost in costs.items())
    open_ended = any(cost.open_ended for cost in costs.values())
    yield f"Expected traffic, one experiment at a time: {_time(total_s, open_ended)}."
    needs = needs_of(benchmark, fleet, transports[0])
    whole_s = total_s + needs.set_up_s + needs.total.report_s
    yield (
        f"With about {rough_time(needs.set_up_s)} of set-up and {rough_time(needs.total.report_s)} for the "
        f"reports: {_time(whole_s, open_ended)}. Deployment, and rechecks of any fault, come on top."
    )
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


def _peaks(costs: Sequence[_Cost]) -> Iterator[str]:
    queue_pairs: Counter[str] = Counter()
    memory_bytes: Counter[str] = Counter()
    for cost in costs:
        queue_pairs |= cost.queue_pairs
        memory_bytes |= cost.memory_bytes
    yield "The most that each host needs at once:"
    for host, size_bytes in memory_bytes.most_common(HOSTS_SHOWN):
        yield f"  {host}: {counted(queue_pairs[host], 'queue pair')}, {size_bytes / 2**20:,.2f} MiB of buffers"
    if len(memory_bytes) > HOSTS_SHOWN:
        yield f"  and {counted(len(memory_bytes) - HOSTS_SHOWN, 'host')} with no more memory than these"


def _cost(
    experiment: Experiment,
    fleet: Mapping[str, Host],
    transports: Sequence[Transport],
    topology: Topology | None,
) -> _Cost:
    hosts = experiment.placement.hosts[: experiment.placement.count]
    cost = _Cost(choose_transport(experiment.traffic, transports, [fleet[host] for host in hosts])[0])
    first = experiment.traffic[0]
    if not first.traits.is_scan:
        trial = Trial(experiment.traffic, hosts, cost.transport, experiment.seed)
        cost.flows = _add_needs(cost, trial, fleet)
        trial_s = max(
            one.delay_s + one.warmup_s + (one.duration_s or 0) + one.cooldown_s for one in trial.traffic
        )
        cost.time_s = trial_s * (experiment.search.steps if experiment.search else 1)
    else:
        scan = forecast(Survey(first, hosts, fleet, cost.transport == "verbs", topology), cost.transport)
        trial, cost.time_s, cost.links_covered = scan.trial, scan.traffic_s, scan.links_covered
        cost.flows = _add_needs(cost, trial, fleet) * scan.trials
        # The hosts take turns at the two parts of that trial.
        cost.queue_pairs = Counter(dict.fromkeys(hosts, max(cost.queue_pairs.values(), default=0)))
        cost.memory_bytes = Counter(dict.fromkeys(hosts, max(cost.memory_bytes.values(), default=0)))
    cost.open_ended = any(entry.duration_s is None for entry in trial.traffic)
    return cost


def _add_needs(cost: _Cost, trial: Trial, fleet: Mapping[str, Host]) -> int:
    """Return the number of flows."""
    anywhere = tuple(
        dataclasses.replace(entry, gid_index=None, gid_subnet=None, pkey=None, cpus={}, pinning="none")
        for entry in trial.traffic
    )
    plan, assignments = make_plan(dataclasses.replace(trial, traffic=anywhere), fleet)
    for host, assignment in assignments.items():
        for job in assignment.jobs:
            layout = lay_out(assignment.traffic[job.entry], job)
            cost.queue_pairs[host] += len(job.queue_pairs)
            cost.memory_bytes[host] += layout.area_bytes * (1 if layout.shared else len(job.queue_pairs))
        if cost.memory_bytes[host] > MAX_BUFFER_BYTES:
            raise RdmalabError(
                f"{host} would need {cost.memory_bytes[host] / 2**30:,.0f} GiB of buffers, and the limit is "
                f"{MAX_BUFFER_BYTES >> 30:,} GiB. Lower size, outstanding or queue_pairs."
            )
    return len(plan.flows)


def _time(time_s: float, open_ended: bool) -> str:
    if not open_ended:
        return rough_time(time_s)
    return f"{rough_time(time_s)} and the time to reach the count" if time_s else "as long as the count takes"
