"""A bad link's flows go on over a healthy one. The steps are scripted, to leave the scan little to go by."""

import random

import pytest
from _rdmalab.blame.crossings import Transfer
from _rdmalab.blame.survey import Survey
from _rdmalab.scan.packing import PlannedStep
from _rdmalab.scan.steps import trials_of
from simulator import faults
from simulator.design import QUIET, Design
from simulator.scanning import blame_outcomes, experiment_for
from simulator.site import Site
from simulator.step import run_step

FABRIC = Design(
    hosts=24,
    rails=1,
    tiers=2,
    layout="top_of_rack",
    leaf_cables=8,
    oversubscription=2,
    routing="static",
    topology=True,
    noise=QUIET,
)


@pytest.mark.parametrize("does_well_alone", [True, False])
def test_other_traffic_on_the_next_link_does_not_move_the_blame_to_it(does_well_alone):
    site = Site(FABRIC, 1)
    survey = Survey(experiment_for(site).traffic[0], site.names, site.fleet(), True, site.topology())
    steps = []

    def run(transfers, purpose):
        step = PlannedStep(purpose=purpose).add(transfers)
        trials = trials_of(step, len(steps), survey, "verbs", random.Random(len(steps)))
        steps.append(run_step(site, list(trials))[0])

    ends = list(site.endpoints)
    behind, beyond, elsewhere = ends[:8], ends[8:16], ends[16:]
    bad, healthy = route = survey.routing.route(Transfer(behind[0], beyond[0]))
    targets = [end for end in beyond if survey.routing.route(Transfer(behind[0], end)) == route]
    numbers = {site.switches.link(number): number for number in range(len(site.switches.ends))}
    faults.bad_link(site, numbers[bad], 0.5, lossy=True)

    run(map(Transfer, ends[::2], ends[1::2]), "scan")
    run(map(Transfer, ends[1::2], ends[::2]), "scan")
    site.resources.gbps[site.links[numbers[healthy]]] /= 2
    run(map(Transfer, elsewhere[:2], targets), "scan")
    run(map(Transfer, elsewhere[2:4], targets), "scan")
    site.resources.gbps[site.links[numbers[healthy]]] *= 2
    for sender, receiver in zip(behind, 3 * targets):
        run([Transfer(sender, receiver)], "recheck")
    if does_well_alone:
        run([Transfer(elsewhere[4], targets[0])], "recheck")

    findings = blame_outcomes(site, [outcome for step in steps for outcome in step], "quick")
    named = [one.links for one in findings if one.severity == "error" and one.links]
    assert named == [(bad,) if does_well_alone else (bad, healthy)]
