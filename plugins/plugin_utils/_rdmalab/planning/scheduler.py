"""Which experiment runs where, and when. Pure logic, after Dryad's local scheduler.

Waiting work sits in host, rack and cluster queues, and idle followers take from them in that order. A job
gets all of its hosts at once or none, so there is no deadlock. A job without `overlap` runs alone and in
its turn. Others may pass the oldest only a few times before its hosts are kept for it.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..model.benchmark import Placement
from ..model.fleet import Host
from ..text import counted

# How many younger jobs may take hosts that the oldest could use.
PASSES = 4
# How far into each queue a follower looks, so that a long campaign costs no more for each job.
_LOOKAHEAD = 16
_CLUSTER = "cluster"


@dataclass(frozen=True)
class Booking:
    id: int  # Rises with each job submitted.
    placement: Placement
    overlap: bool = False


@dataclass(frozen=True)
class Started:
    job: int
    hosts: tuple[str, ...]  # In the placement's order. Without a `count`, all of it, lost hosts too.


@dataclass(frozen=True)
class Refused:
    job: int
    reason: str


class Scheduler:
    """Each job ends once: it is Refused, or Started and then finished."""

    def __init__(self, hosts: Sequence[Host]) -> None:
        self._living = {host.name: host for host in hosts}
        # The places of lost hosts still say what is near them.
        self._places = dict(self._living)
        self._running: dict[int, tuple[Booking, tuple[str, ...]]] = {}
        self._busy: set[str] = set()
        # Jobs are admitted to the queues one batch at a time: a run of overlapping ones, or one other.
        self._later: collections.OrderedDict[int, Booking] = collections.OrderedDict()
        self._waiting: collections.OrderedDict[int, Booking] = collections.OrderedDict()
        self._queues: dict[str, collections.OrderedDict[int, Booking]] = {}
        self._refused: list[Refused] = []
        self._passes: collections.Counter[int] = collections.Counter()

    def submit(self, job: Booking) -> None:
        self._later[job.id] = job

    def finish(self, job_id: int) -> None:
        self._busy.difference_update(self._running.pop(job_id)[1])

    def lose(self, host: str) -> None:
        self._living.pop(host, None)
        for job in list(self._waiting.values()):
            self._dequeue_if_hopeless(job)

    def poll(self) -> list[Started | Refused]:
        """Start whatever can start now."""
        events: list[Started | Refused] = []
        while True:
            self._admit()
            events += self._refused
            self._refused = []
            started = self._dispatch()
            events += started
            if not started:
                return events

    @property
    def done(self) -> bool:
        return not (self._later or self._waiting or self._running or self._refused)

    def queue_lengths(self) -> dict[str, int]:
        """How many jobs wait for each place. A job may wait in several queues."""
        jobs = itertools.chain(self._waiting.values(), self._later.values())
        return dict(collections.Counter(name for job in jobs for name in self._queue_names(job)))

    def _admit(self) -> None:
        while self._later:
            job = next(iter(self._later.values()))
            ahead = itertools.chain(self._waiting.values(), (job for job, _ in self._running.values()))
            first = next(ahead, None)
            if first and not (first.overlap and job.overlap):
                return
            self._waiting[job.id] = self._later.pop(job.id)
            for name in self._queue_names(job):
                self._queues.setdefault(name, collections.OrderedDict())[job.id] = job
            self._dequeue_if_hopeless(job)

    def _dispatch(self) -> list[Started]:
        started = []
        tried = set()
        for job in self._in_order_of_taking():
            if job.id in tried or job.id not in self._waiting:
                continue
            tried.add(job.id)
            oldest = next(iter(self._waiting.values()))
            contested = set() if job is oldest else set(self._candidates(oldest))
            team = self._team(job, kept=contested if self._passes[oldest.id] >= PASSES else set())
            if team is not None:
                self._passes[oldest.id] += not contested.isdisjoint(team)
                self._dequeue(job)
                self._running[job.id] = (job, team)
                self._busy.update(team)
                started.append(Started(job.id, team))
        return started

    def _in_order_of_taking(self) -> Iterator[Booking]:
        idle = [host for name, host in self._living.items() if name not in self._busy]
        machines = {_machine(host) for host in idle}
        # Followers on one machine are one place, so each also takes from its neighbours' queues.
        hosts = [f"host {host.name}" for host in self._places.values() if _machine(host) in machines]
        racks = {f"rack {host.rack}" for host in idle}
        for level in (hosts, racks, [_CLUSTER]):
            queues = [self._queues[name] for name in level if name in self._queues]
            jobs = {job.id: job for queue in queues for job in itertools.islice(queue.values(), _LOOKAHEAD)}
            yield from (jobs[job_id] for job_id in sorted(jobs))
        # One whose hosts are all lost is in no living follower's queue, and must still end.
        yield from list(itertools.islice(self._waiting.values(), 1))

    def _team(self, job: Booking, kept: set[str]) -> tuple[str, ...] | None:
        placement = job.placement
        candidates = self._candidates(job)
        free = [name for name in candidates if name not in self._busy and name not in kept]
        if placement.count is None:
            return placement.hosts if len(free) == len(candidates) else None
        if len(free) < placement.count or (placement.required and placement.host not in (None, *free)):
            return None
        chosen = set(sorted(free, key=lambda name: self._distance(placement, name))[: placement.count])
        return tuple(name for name in placement.hosts if name in chosen)

    def _candidates(self, job: Booking) -> list[str]:
        placement = job.placement
        living = [name for name in placement.hosts if name in self._living]
        if placement.count is not None and placement.required and placement.rack is not None:
            return [name for name in living if self._living[name].rack == placement.rack]
        return living

    def _distance(self, placement: Placement, name: str) -> tuple[bool, bool, bool]:
        host, wanted = self._places[name], self._places.get(placement.host or "")
        rack = self._wanted_rack(placement)
        elsewhere = wanted is None or _machine(host) != _machine(wanted)
        return host is not wanted, elsewhere, rack is None or host.rack != rack

    def _wanted_rack(self, placement: Placement) -> str | None:
        wanted = self._places.get(placement.host or "")
        return wanted.rack if wanted and placement.rack is None else placement.rack

    def _queue_names(self, job: Booking) -> list[str]:
        placement = job.placement
        if placement.count is None:
            return [f"host {name}" for name in placement.hosts]
        rack = self._wanted_rack(placement)
        names = [] if placement.host is None else [f"host {placement.host}"]
        names += [] if rack is None else [f"rack {rack}"]
        return names[:1] if placement.required and names else [*names, _CLUSTER]

    def _dequeue_if_hopeless(self, job: Booking) -> None:
        placement = job.placement
        if placement.count is None:
            return
        candidates = self._candidates(job)
        if placement.required and placement.host not in (None, *candidates):
            reason = f"it requires the host {placement.host}, which is not available to it"
        elif len(candidates) < placement.count:
            where = f" in rack {placement.rack}" if placement.required and placement.rack else ""
            reason = (
                f"it needs {counted(placement.count, 'host')}{where}, and {len(candidates)} can take part"
            )
        else:
            return
        self._dequeue(job)
        self._refused.append(Refused(job.id, reason))

    def _dequeue(self, job: Booking) -> None:
        del self._waiting[job.id]
        self._passes.pop(job.id, None)
        for name in self._queue_names(job):
            del self._queues[name][job.id]


def _machine(host: Host) -> str:
    return host.machine or host.name
