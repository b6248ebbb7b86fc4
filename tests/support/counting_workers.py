"""Real workers that never run, whose tables of seconds a test fills as the engine would."""

import contextlib
import ctypes
from array import array

from _rdmalab.engine.handles import Buffers, Workspace
from _rdmalab.engine.worker import Worker
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.model.plan import Trial
from _rdmalab.planning.layout import lay_out
from _rdmalab.planning.plan import make_plan
from support.fleets import roce_fleet

NIGHT_S = 12 * 3600


@contextlib.contextmanager
def counting_worker(flows, pattern="outcast"):
    """The first host's, in a night's trial with that many others."""
    hosts = tuple(f"n{number}" for number in range(flows + 1))
    entry = Entry("night", (Op("write", 64, 64),), pattern, duration_s=NIGHT_S + 3600)
    assignment = make_plan(Trial((entry,), hosts, "verbs"), roce_fleet(hosts))[1]["n0"]
    job, entry = assignment.jobs[0], assignment.traffic[0]
    workspace = Workspace(job, entry, lay_out(entry, job), Buffers(0, 0))
    with contextlib.closing(Worker(assignment, 0, "n0", workspace)) as worker:
        yield worker


def count_second(worker, ops):
    """One more whole second, in which each flow did that many operations of 64 bytes."""
    row = array("Q", (ops, 64 * ops) * len(worker.structures.flows)).tobytes()
    ctypes.memmove(worker.structures.seconds.address + worker.status.whole_seconds * len(row), row, len(row))
    worker.status.whole_seconds += 1
