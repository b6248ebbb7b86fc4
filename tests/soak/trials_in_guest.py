"""Plays trials on the guest's Soft-RoCE devices, with every host's part in this one process.

It runs in the guest, and leaves out the daemons, which make a trial several times slower under emulation.
"""

import ctypes
import dataclasses
import gc
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from _rdmalab.follower.work import Work
from _rdmalab.host.description import describe_host
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.model.plan import Trial
from _rdmalab.planning.plan import make_plan
from _rdmalab.preflight.rails import choose_rails

_KERNEL_OBJECTS = "for kind in qp cq mr pd cm_id ctx; do rdma resource show $kind; done"
_PR_SET_THP_DISABLE = 41


def fleet_of(count):
    guest = describe_host("guest", None, None, ())
    hosts = [dataclasses.replace(guest, name=f"node{n}", devices=(f"rxe{n}",)) for n in range(1, count + 1)]
    return {host.name: host for host in choose_rails(hosts)}


def play(assignments, fleet, pool):
    """One trial. Returns each host's measurement."""
    works = {name: Work(assignment, fleet[name]) for name, assignment in assignments.items()}
    try:
        offers = [work.create() for work in works.values()]
        peers = [
            {end: what for offer in offers for end, what in offer.get(name, {}).items()} for name in works
        ]
        list(pool.map(Work.connect, works.values(), peers))
        at_ns = time.monotonic_ns()
        for work in works.values():
            work.start(at_ns)
        while not all(work.wait(0.05) for work in works.values()):
            if any(work.failure for work in works.values()):
                break
        measurements = [work.finish() for work in works.values()]
        assert [work.failure for work in works.values() if work.failure] == []
        return measurements
    finally:
        for work in works.values():
            work.close()


def held():
    gc.collect()
    status = Path("/proc/self/status").read_text()
    listed = subprocess.run(_KERNEL_OBJECTS, shell=True, capture_output=True, check=True).stdout
    return {
        "memory_kib": int(re.search(r"RssAnon:\s*(\d+)", status)[1]),
        "pinned_kib": int(re.search(r"VmPin:\s*(\d+)", status)[1]),
        "threads": len(list(Path("/proc/self/task").iterdir())),
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
        "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
        "kernel_objects": len(listed.splitlines()),
    }


def main(rounds, trials):
    """Prints what the process holds after each round. Every trial has both vendors' memory, and rdma_cm."""
    # Otherwise the kernel may at any time round a part of the heap up to a huge page, which looks like growth.
    assert ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    fleet = fleet_of(2)
    keys = {"memory": "cuda", "to_memory": "rocm", "setup": "rdma_cm", "validate": True}
    entry = Entry("e", (Op("write", 64, 64),), count=1, outstanding=1, pinning="none", **keys)
    _, assignments = make_plan(Trial((entry,), tuple(fleet), "verbs"), fleet)
    no_export = Path(os.environ["GPU_STAND_IN"], "no_export")
    with ThreadPoolExecutor(len(fleet)) as pool:
        for _ in range(rounds):
            for method in ("dma_buf", "peer_memory") * (trials // 2):
                no_export.touch() if method == "peer_memory" else no_export.unlink(missing_ok=True)
                measurements = play(assignments, fleet, pool)
                assert sum(flow.ops for each in measurements for flow in each.flows) == 1
                assert [one.method for each in measurements for one in each.registrations] == [method] * 2
            print(json.dumps(held()), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
