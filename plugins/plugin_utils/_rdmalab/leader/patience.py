"""How long a daemon may be silent before it is given up. `rdmalab_patience` replaces both defaults.

A lost follower costs the run one host, and its partners stand idle until it is given up, so the leader waits only
briefly. A lost leader costs the whole run, so the longer the run, the longer everyone waits for it.
"""

from __future__ import annotations

from typing import NamedTuple

from ..launch import LeaderSettings
from ..model.benchmark import Benchmark
from ..model.plan import traffic_s
from ..text import rough_time

_SHARE_OF_THE_RUN = 0.1
_SHORTEST_FOR_THE_LEADER_S = 20
_LONGEST_FOR_THE_LEADER_S = 15 * 60


class Patience(NamedTuple):
    with_follower_s: float
    with_leader_s: float

    @classmethod
    def between_runs(cls, settings: LeaderSettings) -> Patience:
        return cls(settings.silence_s, 2 * settings.silence_s)

    @classmethod
    def of_run(cls, settings: LeaderSettings, benchmark: Benchmark, asked_s: float | None) -> Patience:
        return cls(asked_s or settings.silence_s, asked_s or usual_patience_with_leader_s(benchmark))


def usual_patience_with_leader_s(benchmark: Benchmark) -> float:
    run_s = sum(traffic_s(experiment.traffic) for experiment in benchmark.experiments)
    return min(max(_SHORTEST_FOR_THE_LEADER_S, run_s * _SHARE_OF_THE_RUN), _LONGEST_FOR_THE_LEADER_S)


def too_long_a_silence(patience_s: float) -> str:
    return (
        f"the leader on the control node was silent for over {rough_time(patience_s)}, as when it is paused or short "
        "of memory. Raise rdmalab_patience to wait longer, and go on with rdmalab_resume."
    )
