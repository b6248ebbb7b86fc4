"""From a trial and its hosts to the plan, and to each follower's assignment."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..benchmark.refusals import check_entry
from ..errors import RdmalabError
from ..model.assignment import Assignment, Job
from ..model.benchmark import Entry
from ..model.fleet import Host
from ..model.plan import Decision, Flow, Plan, Trial
from .agreement import Agreement
from .cores import Cores
from .flows import plan_flows
from .gpus import EntryGpus
from .jobs import QueuePairWiring, plan_jobs
from .reach import Reach
from .settings import resolve, without_verbs_settings

_ADJUSTED = {
    "outstanding": "it is bounded by queue_depth, and a burst has its own `ops`",
    "batch": "a chain must fit one queue pair's share of outstanding",
    "signal_every": "it must fit one queue pair's share of outstanding, and is 1 for validate and random picks",
    "threads": "each thread needs a queue pair of its own, so raise queue_pairs",
    "cooldown_s": "a count ends with its last operation",
    "srq": "none of its operations needs a receive",
    "relaxed_ordering": "validate and pingpong rely on the order in which bytes land",
}


def make_plan(
    trial: Trial, fleet: Mapping[str, Host], dropped: Sequence[Decision] = ()
) -> tuple[Plan, dict[str, Assignment]]:
    """Flows that cannot run are planned as untested. `dropped` has the features that failed to set up."""
    traffic: list[Entry] = []
    flows: list[Flow] = []
    decisions: list[Decision] = []
    notes: list[str] = []
    jobs: dict[str, list[Job]] = defaultdict(list)
    wiring = QueuePairWiring()
    for number, asked in enumerate(trial.traffic):
        check_entry(asked, [trial.transport])
        entry, ignored = without_verbs_settings(asked) if trial.transport == "tcp" else (asked, [])
        if ignored:
            notes.append(f"tcp ignored these verbs settings of '{entry.name}': {', '.join(ignored)}.")
        reach, gpus = Reach(entry, fleet, trial), EntryGpus(entry, fleet)
        planned = plan_flows(entry, trial.hosts, reach, gpus, flows, trial.seed)
        flows += planned
        if running := [flow for flow in planned if not flow.untested]:
            wanted, entry = entry, _agree(entry, running, reach, dropped, decisions)
            notes += _adjustments(wanted, entry, running)
            for host, job in plan_jobs(number, entry, running, reach, wiring, trial.seed):
                jobs[host].append(gpus.for_job(host, job))
        traffic.append(entry)
    if trial.transport == "verbs":
        for host, its_jobs in jobs.items():
            _check_resources(fleet[host], traffic, its_jobs)

    cores = Cores(trial, traffic, fleet, jobs)
    used = {end.host for flow in flows for end in (flow.from_, flow.to)}
    plan = Plan(
        tuple(traffic),
        tuple(flows),
        tuple(decisions),
        tuple(dict.fromkeys(notes + cores.notes)),
        idle=tuple(host for host in trial.hosts if host not in used),
        crowded=tuple(host for host in trial.hosts if host in cores.crowded),
    )
    shared = Assignment(
        trial.transport, trial.seed, tuple(map(_for_followers, traffic)), (), (), trace=trial.trace
    )
    return plan, {
        host: dataclasses.replace(
            shared,
            jobs=tuple(jobs[host]),
            routes=tuple(wiring.routes[host]),
            crowded=host in cores.crowded,
            rails=tuple(port.name for port in fleet[host].ports) if trial.transport == "verbs" else (),
        )
        for host in trial.hosts
        if host in jobs
    }


def _agree(
    entry: Entry, flows: Sequence[Flow], reach: Reach, dropped: Sequence[Decision], decisions: list[Decision]
) -> Entry:
    ends = dict.fromkeys(end for flow in flows for end in (flow.from_, flow.to))
    team = Agreement(entry, {end: reach.port(end) for end in ends} if reach.verbs else {})
    entry = resolve(entry, flows, team, reach.verbs)
    if entry.traits.is_collective:
        algorithm = team.algorithm(len({end.host for end in ends}), dropped)
        entry = dataclasses.replace(entry, algorithm=(algorithm,))
    decisions += team.decisions
    return entry


def _adjustments(asked: Entry, used: Entry, flows: Sequence[Flow]) -> Iterator[str]:
    """Notes on what was asked for and could have no effect, or not all of it."""
    for key, reason in _ADJUSTED.items():
        wanted, got = getattr(asked, key), getattr(used, key)
        if wanted not in (None, got):
            outcome = "was not used" if not got else f"was {got}, not {wanted}"
            yield f"In '{used.name}', {key.removesuffix('_s')} {outcome}: {reason}."
    unlabelled = any(flow.path and not flow.path.from_gid for flow in flows)
    # rdma_cm also gives the traffic class to the subnet manager, which may choose the service level by it.
    if unlabelled and ((used.traffic_class and used.setup == "leader") or used.flow_labels):
        yield f"In '{used.name}', traffic_class and flow_labels did nothing: InfiniBand packets had no GRH."


def _for_followers(entry: Entry) -> Entry:
    """Without the lists of hosts, which would make a large team's assignments grow with its square."""
    return dataclasses.replace(entry, from_=None, to=None, flows=(), cpus={})


def _check_resources(host: Host, traffic: Sequence[Entry], jobs: Sequence[Job]) -> None:
    needs: Counter[tuple[int, str]] = Counter()
    for job in jobs:
        entry, count = traffic[job.entry], len(job.queue_pairs)
        separate = entry.pd == "queue_pair" or entry.mr == "dedicated"
        needs[job.rail, "queue_pairs"] += count
        needs[job.rail, "cqs"] += count if entry.cq == "private" else 1
        needs[job.rail, "pds"] += count if entry.pd == "queue_pair" else 1
        needs[job.rail, "mrs"] += entry.mr_count * (count if separate else 1)
    for (rail, resource), need in needs.items():
        port = host.ports[rail]
        if need > (limit := getattr(port.capabilities, resource)):
            raise RdmalabError(
                f"the experiment needs {need} {resource} on {port.device} of {host.name}, which allows {limit}. "
                "Use fewer queue pairs, or let them share (cq, pd, mr)."
            )
