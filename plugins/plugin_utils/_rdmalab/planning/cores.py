"""Which core each worker gets, and which machines have too few."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ..errors import RdmalabError
from ..model.assignment import Job
from ..model.benchmark import Entry
from ..model.fleet import Host
from ..model.plan import Trial

_Place = tuple[str, int]  # A host, and a job's place among its jobs.


class Cores:
    """Pins the jobs that it is given, in place."""

    def __init__(
        self, trial: Trial, traffic: Sequence[Entry], fleet: Mapping[str, Host], jobs: Mapping[str, list[Job]]
    ) -> None:
        self._trial = trial
        self._traffic = traffic
        self._fleet = fleet
        self._jobs = jobs
        self.crowded: set[str] = set()
        self.notes: list[str] = []
        machines: dict[str, list[str]] = defaultdict(list)
        for name in jobs:
            machines[fleet[name].machine or name].append(name)
        followers = Counter(host.machine or host.name for host in fleet.values())
        for machine, names in machines.items():
            self._share_machine(names, followers[machine])

    def _share_machine(self, names: Sequence[str], followers: int) -> None:
        places = [(name, at) for name in names for at, job in enumerate(self._jobs[name]) if job.threaded]
        taken = self._pin_as_asked(places)
        cores = len({cpu for name in names for cpu in self._fleet[name].cpus})
        # Other teams may be at work on this machine. They are taken to be as busy, on cores that we cannot know.
        neighbours = not self._trial.alone and followers > len(names)
        busy = len(places) * followers / len(names) if neighbours else len(places)
        if busy > cores or any(count > 1 for count in taken.values()):
            self.crowded.update(names)
        elif not neighbours:
            for place in places:
                self._pin_near_device(place, taken, spare=cores > busy)
        self._refuse_unpinned(places)

    def _pin_as_asked(self, places: Sequence[_Place]) -> Counter[int]:
        taken: Counter[int] = Counter()
        turns: Counter[tuple[str, int]] = Counter()
        for name, at in places:
            job = self._jobs[name][at]
            entry = self._traffic[job.entry]
            if not (asked := entry.cpus.get(name)):
                continue
            cpu = asked[turns[name, job.entry] % len(asked)]
            turns[name, job.entry] += 1
            problem = (
                f"traffic entry '{entry.name}' asks for CPU {cpu}, which the follower on {name} cannot use"
            )
            if cpu in self._fleet[name].cpus:
                self._pin((name, at), cpu, taken)
            elif entry.strict_pinning:
                raise RdmalabError(f"{problem}. Change `cpus`, or turn strict_pinning off.")
            else:
                self.notes.append(f"{problem}, so that thread is not pinned.")
        return taken

    def _pin_near_device(self, place: _Place, taken: Counter[int], spare: bool) -> None:
        host, job = self._fleet[place[0]], self._jobs[place[0]][place[1]]
        entry = self._traffic[job.entry]
        free = [cpu for cpu in host.cpus if cpu not in taken]
        if entry.pinning == "none" or entry.cpus.get(host.name) or not free:
            return
        near = host.ports[job.rail].local_cpus if self._trial.transport == "verbs" else ()
        # CPU 0 takes most of a system's own work.
        self._pin(
            place, min(free, key=lambda cpu: (bool(near) and cpu not in near, spare and cpu == 0)), taken
        )

    def _refuse_unpinned(self, places: Sequence[_Place]) -> None:
        for name, at in places:
            job = self._jobs[name][at]
            entry = self._traffic[job.entry]
            if entry.strict_pinning and entry.pinning != "none" and job.cpu is None:
                raise RdmalabError(
                    f"{name} has no free core for a thread of traffic entry '{entry.name}'. "
                    "Use fewer threads, give `cpus`, or turn strict_pinning off."
                )

    def _pin(self, place: _Place, cpu: int, taken: Counter[int]) -> None:
        jobs = self._jobs[place[0]]
        jobs[place[1]] = dataclasses.replace(jobs[place[1]], cpu=cpu)
        taken[cpu] += 1
