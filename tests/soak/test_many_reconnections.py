"""A flow that breaks hundreds of times leaves nothing behind, and loses no count."""

import contextlib
import gc
import os
import socket
import threading
import time
from pathlib import Path

import pytest
from _rdmalab import codec
from _rdmalab.follower import kept_flow
from _rdmalab.follower.rails import Rails
from _rdmalab.follower.reconnecting import ReconnectingWork
from _rdmalab.model.benchmark import Entry, Op, Rate
from _rdmalab.model.fleet import Host, HostDescription
from _rdmalab.model.plan import Trial
from _rdmalab.model.sightings import Sightings
from _rdmalab.planning.plan import make_plan
from support.cluster import wait_for
from support.engine import engine_path

FLEET = {name: Host(name, cpus=(0,), addresses=("127.0.0.1",)) for name in "ab"}
# The latency histograms and the allocator fill up at first. One generation that leaked would hold over 100 KB.
SETTLING, MEASURED = 300, 300


def held():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    return pages * os.sysconf("SC_PAGE_SIZE"), descriptors, threading.active_count()


@pytest.mark.parametrize("pulled", [False, True])
def test_memory_descriptors_and_threads_stay_flat(monkeypatch, pulled):
    monkeypatch.setenv("RDMALAB_ENGINE", str(engine_path()))
    monkeypatch.setattr(kept_flow, "_RETRY_S", 0)
    monkeypatch.setattr(kept_flow, "_LOOK_S", 0.002)
    # In an incast by READ, the end that posts is the one that listens.
    entry = Entry(
        "e", (Op("read" if pulled else "write", 65536, 65536),), "incast", duration_s=3600,
        rate=Rate(1000, "ops_per_s"), queue_pairs=2, on_error="reconnect", pinning="none",
    )  # fmt: skip
    _, assignments = make_plan(Trial((entry,), ("a", "b"), "tcp"), FLEET)
    works, ended = {}, []
    with contextlib.ExitStack() as stack:
        for name in FLEET:
            rails = Rails(HostDescription(name))
            works[name] = ReconnectingWork(assignments[name], rails, lambda one: works[one.to].deliver(one))
            stack.callback(works[name].close)
        ends = {
            end: one for work in works.values() for own in work.create().values() for end, one in own.items()
        }
        for name in "ba":
            works[name].connect(ends)
        start_ns = time.monotonic_ns()
        for work in works.values():
            work.start(start_ns)
        poster = works["a" if pulled else "b"]
        reader, [kept] = poster.progress_reader(), poster._flows.values()

        def recoveries():
            news = reader.news(time.monotonic())
            for batch in news.progress.sightings:
                ended.extend(1 for one in codec.loads(Sightings, batch.sightings).breaks if one.length_s)
            news.mark_sent()
            return len(ended)

        for number in range(SETTLING + MEASURED):
            if number == SETTLING:
                before = held()
            descriptor = kept._work.threaded()[0].structures.queue_pairs[number % 2].socket
            with socket.socket(fileno=os.dup(descriptor)) as connection:
                connection.shutdown(socket.SHUT_RDWR)
            wait_for(lambda number=number: recoveries() > number, "the flow to be back", 20)
        after = held()
        [count] = poster.finish(with_seconds=False).flows

    print(before, after)
    assert after[0] - before[0] < 2048 * MEASURED
    assert after[1:] == before[1:]
    assert len(ended) == sum(count.errors.values()) == SETTLING + MEASURED
    assert count.ops >= 2 * len(ended)
