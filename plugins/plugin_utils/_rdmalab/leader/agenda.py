"""The trials that a run asks for, once its fleet is known. No I/O."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Callable

from ..benchmark.flow_ends import involved_hosts
from ..errors import RdmalabError
from ..model.benchmark import Experiment, Transport
from ..model.fleet import Host
from ..model.plan import Decision, Trial
from ..model.record import Run
from ..model.steps import Steps
from ..planning.agreement import choose_transport
from ..planning.burn_in_ring import over_the_fabric
from ..planning.collectives import leaves_for
from ..planning.scheduler import Booking
from ..preflight.probes import probe_steps
from ..scan.steps import scan_steps
from ..search.steps import search_steps


def begin_preflight(run: Run, fleet: Mapping[str, Host]) -> Steps:
    # Raises if nobody can use any transport: one error for the run, not one for each experiment.
    choose_transport((), run.transports, list(fleet.values()))
    return probe_steps(run, fleet)


def bookings(run: Run, ended: Collection[int]) -> list[Booking]:
    """What the scheduler needs to know of each experiment that is still to run."""
    booked = []
    for index, experiment in enumerate(run.benchmark.experiments):
        placement = experiment.placement
        if index in ended:
            continue
        if placement.count is None:
            # If the patterns use nobody, planning says so in the experiment's turn.
            with contextlib.suppress(RdmalabError):
                placement = replace(placement, hosts=involved_hosts(experiment.traffic, placement.hosts))
        booked.append(Booking(index, placement, experiment.overlap))
    return booked


def begin_experiment(
    run: Run,
    experiment: Experiment,
    team: tuple[str, ...],
    fleet: Mapping[str, Host],
    in_legs: Callable[[Trial], Steps] | None = None,
) -> tuple[tuple[Decision, ...], Steps]:
    """How its transport was chosen, and its trials. `team` is whom the scheduler gave it.

    `in_legs` makes the trials of an experiment that can go on without a lost host.
    """
    members = [fleet[name] for name in team if name in fleet]
    transport = run.transports[0]
    decisions: tuple[Decision, ...] = ()
    if members:
        transport, decisions = choose_transport(experiment.traffic, run.transports, members)
    # Patterns choose by position, so they must see the whole placement, and not only whom they use.
    hosts = experiment.placement.hosts if experiment.placement.count is None else team
    if in_legs:
        whole = Trial(experiment.traffic, hosts, transport, experiment.seed)
        return decisions, in_legs(over_the_fabric(whole, fleet, run.topology))
    return decisions, _steps(run, experiment, hosts, fleet, transport)


def _steps(
    run: Run, experiment: Experiment, hosts: tuple[str, ...], fleet: Mapping[str, Host], transport: Transport
) -> Steps:
    leaves = leaves_for(
        experiment.traffic, {name: fleet[name] for name in hosts if name in fleet}, run.topology
    )
    if experiment.search:
        yield from search_steps(experiment, hosts, transport, leaves)
    elif experiment.is_scan:
        yield from scan_steps(experiment, hosts, fleet, transport, run.retest, run.topology)
    else:
        yield [Trial(experiment.traffic, hosts, transport, experiment.seed, leaves=leaves)]
