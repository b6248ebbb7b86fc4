"""How long a team may take over each stage of a trial. `base_s` is the leader's `setup_s`."""

from __future__ import annotations

from dataclasses import dataclass

from ..model.benchmark import Entry
from ..model.plan import Plan, Trial, traffic_s
from ..planning.schedules import ALGORITHMS

_SETUP_S_PER_QUEUE_PAIR = 0.1


@dataclass(frozen=True)
class Deadlines:
    queue_pairs: int
    # None when an entry ends only at its count: then each of its operations has a deadline instead.
    longest_traffic_s: float | None

    @classmethod
    def of(cls, plan: Plan) -> Deadlines:
        timed = all(entry.duration_s is not None for entry in plan.traffic)
        ends_s = (traffic_s([entry]) + _overrun_s(entry, plan) for entry in plan.traffic)
        return cls(sum(flow.queue_pairs for flow in plan.flows), max(ends_s, default=0) if timed else None)

    @classmethod
    def before_planning(cls, trial: Trial) -> Deadlines:
        """For a trial that lists its flows, as a scan's does."""
        queue_pairs = sum(
            flow.queue_pairs or entry.queue_pairs for entry in trial.traffic for flow in entry.flows
        )
        return cls(queue_pairs, cls.of(Plan(trial.traffic, ())).longest_traffic_s)

    def setup_s(self, base_s: float) -> float:
        return base_s + _SETUP_S_PER_QUEUE_PAIR * self.queue_pairs

    def traffic_s(self, base_s: float) -> float | None:
        return None if self.longest_traffic_s is None else base_s / 10 + self.longest_traffic_s


def _overrun_s(entry: Entry, plan: Plan) -> float:
    """How long a healthy entry may go on after its time is up, to finish what it has begun.

    A round of bursts is never cut short: each sink in turn has its burst, and then its whole rest. Nor is
    a collective's iteration, in which each round of messages may take as long as one operation.
    """
    if entry.traits.is_collective and entry.algorithm:
        ends = (end for flow in plan.flows if flow.entry == entry.name for end in (flow.from_, flow.to))
        rounds = ALGORITHMS[entry.pattern, entry.algorithm[0]].rounds(len({end.host for end in ends}))
        return (rounds + 1) * entry.op_timeout_s
    if entry.burst is None:
        return entry.op_timeout_s
    sinks = {flow.to for flow in plan.flows if flow.entry == entry.name}
    return len(sinks) * (entry.op_timeout_s + entry.burst.rest_s)
