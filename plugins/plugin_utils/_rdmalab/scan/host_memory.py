"""Runs the slow flows of a GPU scan again from host memory. blame/gpu_paths.py judges them."""

from __future__ import annotations

from collections.abc import Iterator

from ..blame.causes import group_causes
from ..blame.diagnosis import Diagnosis
from ..blame.gpu_paths import may_be_a_gpu_path, slow_flows
from ..blame.survey import Survey
from .packing import PlannedStep, quiet_steps

_TRIES = 2  # The better one counts, since noise only takes away.


def host_memory_steps(survey: Survey, diagnosis: Diagnosis) -> Iterator[PlannedStep]:
    causes = (
        filter(may_be_a_gpu_path, group_causes(survey, diagnosis.suspects)) if survey.entry.uses_gpu else ()
    )
    flows = [(survey.routing.transfer_of(one),) for cause in causes for one in slow_flows(cause)]
    for _ in range(_TRIES):
        for step in quiet_steps(dict.fromkeys(flows), survey):
            step.host_memory = True
            yield step
