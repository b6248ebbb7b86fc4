"""A run that judges a topology by itself: it sends no traffic, and asks no host."""

from __future__ import annotations

import time

from ..fabric.signals.own_fleet import fleet_of
from ..model.benchmark import Benchmark
from ..model.link_limits import LinkLimits
from ..model.link_readings import Sweep
from ..model.record import Run, RunRecord
from ..model.topology import Topology


def inspection_of(topology: Topology, saved: Sweep, limits: LinkLimits) -> RunRecord:
    fleet, now = fleet_of(topology, saved), time.time()
    run = Run(
        Benchmark("inspect", ()),
        tuple(fleet),
        ("verbs",),
        now,
        topology=topology,
        link_limits=limits,
        is_inspection=True,
    )
    return RunRecord(run, fleet, ended_at=now)
