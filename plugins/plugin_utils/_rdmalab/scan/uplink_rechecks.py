"""Steps that fill the uplinks of a suspected rack, in turn with those of its like."""

from __future__ import annotations

import random
from collections.abc import Iterator

from ..blame.crossings import Crossing, Transfer
from ..blame.diagnosis import Diagnosis
from ..blame.grading import Grading
from ..blame.survey import Survey
from ..blame.uplinks import LOADED_STEPS, is_cleared, like_racks, suspect_uplinks
from ..model.fleet import Endpoint
from .packing import PlannedStep


def uplink_steps(
    survey: Survey, diagnosis: Diagnosis, grading: Grading, draw: random.Random
) -> Iterator[PlannedStep]:
    """The caller adds each step's outcomes to the survey before it asks for the next."""
    for place in suspect_uplinks(survey, diagnosis, grading.least_loss):
        like = draw.sample(like_racks(survey, place), len(like_racks(survey, place)))
        for number in range(LOADED_STEPS):
            yield _loaded_step(survey, place, str(place.rack), draw)
            yield _loaded_step(survey, place, like[number % len(like)], draw)
            grading.update()
            if is_cleared(survey, diagnosis, place):
                break


def _loaded_step(survey: Survey, suspect: Crossing, rack: str, draw: random.Random) -> PlannedStep:
    """All the hosts of `rack` cross its uplinks, with partners spread over the racks that are not suspected."""
    racks = survey.hosts.racks
    groups = [
        draw.sample(hosts, len(hosts))
        for hosts in survey.hosts.by_rack()
        if racks[hosts[0]] not in (rack, suspect.rack)
    ]
    draw.shuffle(groups)
    partners = (
        hosts[place] for place in range(max(map(len, groups))) for hosts in groups if place < len(hosts)
    )
    step = PlannedStep()
    for host, partner in zip((host for host in racks if racks[host] == rack), partners):
        pair = (host, partner) if suspect.sends else (partner, host)
        for rail in survey.turn_of(survey.capacities.rails[0] if suspect.rail is None else suspect.rail):
            step.add([Transfer(Endpoint(pair[0], rail), Endpoint(pair[1], rail))])
    return step
