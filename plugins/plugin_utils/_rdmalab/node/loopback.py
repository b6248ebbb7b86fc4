"""Writes from each port to itself. That tests the card, its PCIe link and the driver, and not the cable."""

from __future__ import annotations

import dataclasses
import time

from ..errors import RdmalabError
from ..follower.work import Work
from ..model.benchmark import Entry, ExplicitFlow, Op
from ..model.fleet import Host, Port
from ..model.plan import Trial
from ..planning.plan import make_plan

# Small enough for the 64 KiB that an old default of `ulimit -l` allows to be locked.
_WRITE = Op("write", 4096, 4096)
_WRITES = 64


def loopback_problem(host: Host, port: Port) -> str | None:
    alone = dataclasses.replace(host, ports=(port,))
    entry = Entry(
        "loopback",
        (_WRITE,),
        pattern="explicit",
        flows=(ExplicitFlow(host.name, host.name, 0, 0),),
        count=_WRITES,
        outstanding=1,
        pinning="none",  # Jobs own the cores.
        retries=2,
    )
    try:
        _, assignments = make_plan(Trial((entry,), (host.name,), "verbs"), {host.name: alone})
        work = Work(assignments[host.name], alone)
        try:
            work.connect(work.create()[host.name])
            work.start(time.monotonic_ns())
            while not work.wait(0.05) and not work.failure:
                pass
            failure, done = work.failure, sum(flow.ops for flow in work.finish().flows)
        finally:
            work.close()
    except RdmalabError as error:
        return str(error)
    return failure or (None if done == _WRITES else f"only {done} of {_WRITES} WRITEs completed")
