"""Trials that their own members plan.

Planning a scan's hundreds of pairs would be most of the leader's work. Planning is a pure function, so the leader
sends each member its inputs instead. Every member sends its plan back, and the leader checks that they agree.
If they do not, or if one cannot plan, the trial is tried again with a plan of the leader's.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from .. import codec
from ..errors import FeatureError, RdmalabError
from ..model.assignment import Assignment
from ..model.fleet import Host
from ..model.plan import Plan, Trial
from ..planning.plan import make_plan
from . import control_pb2 as pb

FEATURE = "own planning"


class PlanningInputs:
    """The leader's end, for one fleet."""

    def __init__(self, fleet: Mapping[str, Host]) -> None:
        self.fleet = fleet
        self._encoded = functools.cache(lambda name: codec.dumps(fleet[name]))
        self._sound = {name for name, host in fleet.items() if not any(port.problem for port in host.ports)}
        self._machines: dict[str, list[str]] = defaultdict(list)
        for name, host in fleet.items():
            self._machines[host.machine or name].append(name)

    def suits(self, trial: Trial) -> bool:
        """Whether every host is likely to get a part."""
        return self._sound.issuperset(trial.hosts)

    def of(self, trial_json: bytes, hosts: Sequence[str]) -> pb.PlanningInputs:
        # Planning shares a machine's cores among all its followers.
        machines = dict.fromkeys(self.fleet[name].machine or name for name in hosts)
        names = (name for machine in machines for name in self._machines[machine])
        return pb.PlanningInputs(trial=trial_json, hosts=map(self._encoded, names))


def plan_as_member(inputs: pb.PlanningInputs) -> tuple[Plan, dict[str, Assignment]]:
    trial = codec.loads(Trial, inputs.trial)
    try:
        plan, assignments = make_plan(trial, {host.name: host for host in map(_host, inputs.hosts)})
    except RdmalabError as error:
        raise FeatureError(FEATURE, str(error)) from None
    if len(assignments) < len(trial.hosts):
        raise FeatureError(FEATURE, "some of the trial's hosts have no flow that can be tested")
    return plan, assignments


@functools.lru_cache(maxsize=256)
def _host(text: bytes) -> Host:
    return codec.loads(Host, text)
