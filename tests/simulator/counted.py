"""Fabrics with 32 uplinks to a leaf, whose switches' counters are read around a scan."""

from __future__ import annotations

import dataclasses
import random
from dataclasses import dataclass

from _rdmalab.model.benchmark import Benchmark
from _rdmalab.model.link_readings import LinkReadings
from _rdmalab.model.record import ExperimentRecord, Run, RunRecord
from _rdmalab.model.results import Results
from _rdmalab.model.topology import Link
from _rdmalab.verdicts.assemble import assemble

from .design import Design
from .faults import bad_link
from .scanning import experiment_for, play
from .site import Site
from .switch_ports import SwitchPorts

UPLINKS = 32
ROUTINGS = ("adaptive", "sprayed")
PLANTS = ("slow", "lossy", "nothing", "tenants")


@dataclass(frozen=True)
class CountedRun:
    site: Site
    record: RunRecord
    readings: LinkReadings
    bad: Link | None

    def results(self) -> Results:
        return assemble(self.record, readings=self.readings)

    def score(self, results: Results) -> tuple[bool, list[str]]:
        """Whether exactly one error names the bad cable by both its ends and no other, and the other errors."""
        cable = {self.bad.from_, self.bad.to} if self.bad else None
        errors = [one for one in results.findings if one.severity == "error"]
        right = [
            one for one in errors if {end for link in one.links for end in (link.from_, link.to)} == cable
        ]
        return len(right) == 1, [one.message for one in errors if one not in right]


def counted_run(
    routing: str, plant: str, seed: int, leaves: int | None = None, gbps: int | None = None
) -> CountedRun:
    draw = random.Random(f"{routing} {plant} {seed}")
    leaves = leaves or draw.choice((2, 3, 4, 6))
    design = Design(
        hosts=leaves * UPLINKS - draw.choice((0, 0, 1, 3)),
        rails=1,
        gbps=(gbps or draw.choice((200, 400)),),
        tiers=3 if leaves > 3 and draw.random() < 0.4 else 2,
        leaf_cables=UPLINKS,
        routing=routing,
        topology=True,
    )
    site = Site(design, seed)
    ports, bad = SwitchPorts(site, sprays=routing == "sprayed"), None
    if plant in ("slow", "lossy"):
        of_leaves = [link for link, (switch, _) in enumerate(site.switches.ends) if switch < leaves]
        link, both_ways = draw.choice(of_leaves) ^ draw.randrange(2), draw.random() < 0.5
        bad = site.switches.link(link)
        lost_share = 10 ** draw.uniform(-6, -2)
        # Each lost packet costs the 50 or so that were sent after it.
        loss = draw.uniform(0.25, 0.9) if plant == "slow" else min(0.5, 50 * lost_share)
        bad_link(site, link, loss, both_ways, lossy=plant == "lossy")
        for each in (link, link ^ 1) if both_ways else (link,):
            if plant == "slow":
                ports.speed[each] = 1 - loss
            else:
                ports.damage[each] = lost_share
    for _ in range(draw.randint(1, 4) if plant == "tenants" else 0):
        share, is_static = draw.uniform(0.05, 0.9), draw.random() < 0.5
        paths = ports.add_tenant(*draw.sample(range(leaves), 2), share, is_static)
        for link in paths.ravel():
            resource = site.links[link]
            site.resources.gbps[resource] = max(
                1, site.resources.gbps[resource] - share * site.link_gbps / len(paths)
            )

    experiment = experiment_for(site, "cover")
    outcomes = tuple(outcome for step, _ in play(site, experiment) for outcome in step)
    topology = site.topology()
    topology = dataclasses.replace(topology, host_cables=(*topology.host_cables, *ports.tenant_cables))
    run = Run(Benchmark("acceptance", (experiment,)), site.names, ("verbs",), 0, topology=topology)
    ran = ExperimentRecord(0, outcomes, ended=True)
    record = RunRecord(run, site.fleet(), experiments=(ran,), ended_at=site.clock_s)
    return CountedRun(site, record, ports.readings(outcomes), bad)
