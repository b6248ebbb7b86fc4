"""A collective's schedule, as the steps that the engine plays.

With `validate`, a member's value for a block is that block's random words times a factor of the member's own.
So a sum over any members is the same words times the sum of their factors, and is as cheap to check as one value.
"""

from __future__ import annotations

import ctypes
import itertools
import random

from ..model.assignment import Job
from ..model.benchmark import Entry
from ..planning.schedules import Content, ScheduleStep, schedule_of
from . import binding


def raw_steps(entry: Entry, job: Job) -> ctypes.Array[binding.RawStep]:
    inputs, steps, outputs = schedule_of(entry.pattern, entry.algorithm[0], job.rank, job.members)
    if entry.validate:
        # Checking takes a while, and must not count towards the time of a message that is still on its way.
        receivers = dict.fromkeys(step.peer for step in steps if step.action == "send")
        steps = [*steps, *(ScheduleStep("confirm", peer) for peer in receivers)]
    places = {queue_pair.peer_rank: place for place, queue_pair in enumerate(job.queue_pairs)}
    raw = [
        binding.RawStep(binding.ACTIONS.index(action), places.get(peer, 0), source, target, blocks)
        for action, peer, source, target, blocks in steps
        if entry.validate or action != "add"
    ]
    if entry.validate:
        factors = random.Random(0)
        sums = [0, *itertools.accumulate(factors.getrandbits(64) | 1 for _ in range(job.members))]
        senders = dict.fromkeys(step.peer for step in steps if step.action == "receive") or {0: None}

        def about(action: str, content: Content) -> binding.RawStep:
            # A wrong block is counted against the peer that it is from, or else the last that sent us any.
            direct = len(content.ranks) == 1 and content.ranks[0] in senders
            peer = content.ranks[0] if direct else next(reversed(senders))
            return binding.RawStep(
                binding.ACTIONS.index(action),
                places.get(peer, 0),
                target=content.slot,
                block=content.block,
                factor=(sums[content.ranks.stop] - sums[content.ranks.start]) % 2**64,
            )

        raw += [about("check", one) for one in outputs] + [about("fill", one) for one in inputs]
    return (binding.RawStep * len(raw))(*raw)
