"""Reading a long run's seconds as they come. The test counts in the engine's table, as a worker's thread would."""

import contextlib
import ctypes
import mmap

import pytest
from _rdmalab.engine import binding, readout
from _rdmalab.engine.handles import Buffers, Workspace
from _rdmalab.engine.worker import Worker
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.model.plan import Trial
from _rdmalab.planning.layout import lay_out
from _rdmalab.planning.plan import make_plan
from support.preflight_fleets import healthy_fleet

NIGHT_S = 12 * 3600


@pytest.fixture
def worker_of():
    with contextlib.ExitStack() as owned:

        def make(host="a", hosts=("a", "b", "c"), **settings):
            entry = Entry("e", (Op("write", 64, 64),), duration_s=NIGHT_S, **settings)
            assignment = make_plan(Trial((entry,), hosts, "verbs"), healthy_fleet())[1][host]
            job = assignment.jobs[0]
            entry = assignment.traffic[job.entry]
            workspace = Workspace(job, entry, lay_out(entry, job), Buffers(0, 0))
            return owned.enter_context(contextlib.closing(Worker(assignment, 0, host, workspace)))

        yield make


def count_until(worker, end):
    """In second s, the flow in column c does s + c operations of 64 bytes. Second `end` has begun."""
    table, columns = worker.structures.seconds, len(worker.structures.flows)
    amounts = (binding.RawAmount * (table.rows * columns)).from_address(table.address)
    for second in range(worker.status.whole_seconds, end + 1):
        for column in range(columns):
            amounts[second * columns + column] = (second + column, 64 * (second + column))
    worker.status.whole_seconds = end


def resident_pages(worker):
    table = worker.structures.seconds
    size_bytes = table.rows * len(worker.structures.flows) * ctypes.sizeof(binding.RawAmount)
    pages = ctypes.create_string_buffer(-(-size_bytes // mmap.PAGESIZE))
    assert not ctypes.CDLL(None).mincore(ctypes.c_void_p(table.address), ctypes.c_size_t(size_bytes), pages)
    return sum(page & 1 for page in pages.raw)


def test_a_night_is_read_once_and_whole_in_memory_that_does_not_grow(worker_of):
    worker = worker_of(pattern="outcast")
    flows = worker.structures.flows
    assert len(flows) == 2
    for first in range(0, NIGHT_S, 30):
        count_until(worker, first + 30)
        new = readout.seconds_since(worker, first, 1000)
        for column, flow in enumerate(flows):
            expected = range(first + column, first + column + 30)
            assert list(zip(*new[flow])) == [(ops, 64 * ops) for ops in expected]
        assert resident_pages(worker) <= 2


def test_a_late_reader_loses_nothing_and_may_ask_again(worker_of):
    worker = worker_of(pattern="outcast")
    flow = worker.structures.flows[0]
    count_until(worker, 5000)
    for first in (0, 0, 2000, 2000, 4000, 5000):
        ops, _ = readout.seconds_since(worker, first, 2000)[flow]
        assert list(ops) == list(range(first, min(first + 2000, 5000)))


def test_the_last_part_of_a_second_comes_only_after_the_thread_has_ended(worker_of):
    worker = worker_of(pattern="outcast")
    flow = worker.structures.flows[0]
    count_until(worker, 3)
    worker.status.measured_ns = 3_500_000_000
    assert list(readout.seconds_since(worker, 2, 10)[flow][0]) == [2]
    worker.join()
    assert list(readout.seconds_since(worker, 2, 10)[flow][0]) == [2, 3]
    assert [count.seconds for count in readout.flow_counts(worker, with_seconds=False)] == [(), ()]


def test_an_end_that_counts_nothing_has_no_seconds(worker_of):
    worker = worker_of("b", pattern="outcast")
    worker.status.whole_seconds = 3
    assert readout.seconds_since(worker, 0, 10) == {}


def test_a_collectives_root_gives_each_flow_its_blocks(worker_of):
    worker = worker_of(pattern="allreduce", algorithm=("ring",))
    count_until(worker, 3)
    worker.status.measured_ns = 3_000_000_000
    ((flow, (_, sizes)),) = readout.seconds_since(worker, 0, 10).items()
    assert (flow, list(sizes)) == (worker.job.credits[0][0], [0, 64, 2 * 64])
    assert [count.seconds[2][1] for count in readout.flow_counts(worker)] == [8 * 64] * 3
