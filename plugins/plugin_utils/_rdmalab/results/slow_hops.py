"""The hops that held a collective up.

A member that waits for a block says nothing about the cause, since one slow hop makes all the others wait. So
each sender times its own messages until they are acknowledged, and hops that carry the same are compared.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..model.measurement import HopCount
from ..model.record import Outcome
from ..model.results import SlowHop

_FEWEST_MESSAGES = 4
_LEAST_EXCESS_NS = 20_000  # More than a few switches and a long cable add.
_LEAST_SHARE = 0.2  # Of an iteration's time.
_LEAST_RATIO = 1.5
_LEAST_NOISY_RATIO = 3


def slow_hops(outcome: Outcome, entry: str, rail: int, iteration_ns: float) -> Iterator[SlowHop]:
    by_load: dict[tuple[int, int], list[tuple[str, HopCount]]] = defaultdict(list)
    for host, measured in outcome.measurements.items():
        workers = (worker for worker in measured.workers if (worker.entry, worker.rail) == (entry, rail))
        for hop in (hop for worker in workers for hop in worker.hops if hop.messages >= _FEWEST_MESSAGES):
            by_load[hop.message_bytes, hop.per_iteration].append((host, hop))
    # There a wait for a CPU can hold up any message, so only a hop's quickest shows what its path can do.
    noisy = outcome.trial.transport == "tcp" or bool(outcome.plan and outcome.plan.crowded)
    ratio = _LEAST_NOISY_RATIO if noisy else _LEAST_RATIO
    for alike in by_load.values():
        times_ns = [hop.min_ns if noisy else _mean_ns(hop) for _, hop in alike]
        typical_ns = sorted(times_ns)[len(alike) // 4]
        for (host, hop), time_ns in zip(alike, times_ns):
            allowed_ns = typical_ns * hop.sharing
            excess_ns = time_ns - allowed_ns
            if (
                time_ns >= ratio * allowed_ns
                and excess_ns >= _LEAST_EXCESS_NS
                and excess_ns * hop.per_iteration >= _LEAST_SHARE * iteration_ns
            ):
                yield SlowHop(host, hop.peer, rail, hop.message_bytes, time_ns / 1e3, typical_ns / 1e3)


def _mean_ns(hop: HopCount) -> float:
    """Without the slowest message, since what happened once may have been a pause of the host's."""
    return (hop.sum_ns - hop.max_ns) / (hop.messages - 1)
