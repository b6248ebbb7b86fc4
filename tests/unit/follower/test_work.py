import contextlib
import os
from dataclasses import replace

from _rdmalab.follower import work
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.model.plan import Trial
from _rdmalab.planning.plan import make_plan
from support.engine import engine_path
from support.preflight_fleets import healthy_fleet


def test_each_jobs_buffers_and_queues_are_made_on_the_cpus_near_its_card(monkeypatch):
    affinity, seen = {0, 1, 2}, []
    monkeypatch.setenv("RDMALAB_ENGINE", str(engine_path()))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(affinity))
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cpus: affinity.clear() or affinity.update(cpus))

    class Transport(contextlib.ExitStack):
        def create(self, workspace):
            seen.append(("queues", workspace.job.rail, set(affinity)))
            return ()

    def allocate(entry, job, size_bytes, real=work.allocate):
        seen.append(("buffers", job.rail, set(affinity)))
        return real(entry, job, size_bytes)

    monkeypatch.setattr(work, "Resources", lambda *_: Transport())
    monkeypatch.setattr(work, "allocate", allocate)
    fleet = healthy_fleet()
    _, assignments = make_plan(
        Trial((Entry("e", (Op("write", 8, 8),), count=1),), ("a", "b"), "verbs"), fleet
    )
    ports = tuple(replace(port, local_cpus=cpus) for port, cpus in zip(fleet["a"].ports, [(2, 3), (0, 1)]))
    with contextlib.closing(work.Work(assignments["a"], replace(fleet["a"], ports=ports))) as trial:
        trial.create()
    assert seen == [("buffers", 0, {2}), ("queues", 0, {2}), ("buffers", 1, {0, 1}), ("queues", 1, {0, 1})]
    assert affinity == {0, 1, 2}
