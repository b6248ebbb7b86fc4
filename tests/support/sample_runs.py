"""Whole made-up runs, for the tests and the benchmark of the reports."""

import dataclasses
import itertools
import random

from _rdmalab.model.benchmark import Expectation, Experiment, Limit, Placement, Rate
from _rdmalab.model.measurement import ErrorEvent, OpCount
from _rdmalab.model.plan import LATENCY_SUFFIX
from _rdmalab.model.record import ExperimentRecord, Failure

from .records import READ, entry, experiment, flow, histogram_of, host, outcome, record


def scan_turn(from_, to, gbps_by_rail, latencies=None, purpose="scan", **ending):
    """One pair's trial. With `latencies`, a histogram for each rail. A recheck runs on the last rail only."""
    twin = "scan" + LATENCY_SUFFIX
    flows = []
    for rail, gbps in list(enumerate(gbps_by_rail))[-1 if purpose == "recheck" else 0 :]:
        untested = "the host is absent" if gbps is None else None
        reads = {"by_op": (OpCount(0, 1000, 8000, latencies[rail]),)} if latencies else None
        flows.append(flow(from_, to, gbps and 0.01, (3,), of=twin, rail=rail, count=reads, untested=untested))
        flows.append(flow(from_, to, gbps, (500,), of="scan", rail=rail, untested=untested))
    traffic = [entry(twin, (READ,), pattern="explicit"), entry("scan", pattern="explicit", delay_s=2)]
    return outcome(flows, traffic, purpose=purpose, **ending)


def scan_of(turns, **settings):
    names = tuple(sorted({name for turn in turns for name in turn.trial.hosts}))
    scan = entry("scan", pattern="scan", sensitivity_percent=45)  # Its messages are too small to fill a link.
    asked = Experiment("accept", (scan,), Placement(names), **settings)
    numbered, step, busy = [], 0, set()
    for turn in turns:  # Turns share a step until a host comes again, and each recheck runs alone.
        if turn.trial.purpose == "recheck" or not busy.isdisjoint(turn.trial.hosts):
            step, busy = step + 1, set()
        busy.update(turn.trial.hosts)
        numbered.append(dataclasses.replace(turn, trial=dataclasses.replace(turn.trial, step=step)))
    return asked, ExperimentRecord(0, tuple(numbered), ended=True)


def scan_run(hosts, rails):
    """A full scan with 1% noise, in which node03's last rail sends at 70%."""
    draw = random.Random(1)
    fleet = [host(f"node{index:02}", rails, f"rack{index // 8 + 1}") for index in range(hosts)]
    shapes = [
        histogram_of([round(2800 + draw.lognormvariate(5, 0.9)) for _ in range(3000)]) for _ in range(20)
    ]

    def turn(from_, to, purpose):
        slow = [from_ == "node03" and rail == rails - 1 for rail in range(rails)]
        rates = [draw.gauss(380, 3.8) * (0.7 if bad else 1) for bad in slow]
        return scan_turn(from_, to, rates, draw.choices(shapes, k=rails), purpose)

    turns = [turn(a.name, b.name, "scan") for a, b in itertools.permutations(fleet, 2)]
    turns += [turn("node03", partner, "recheck") for partner in ("node00", "node01", "node02")]
    expect = (Expectation("scan", "gbps", min=Limit(90, "link")),)
    return record(scan_of(turns, expect=expect), fleet=fleet)


def varied_run(first="a", name="test", factor=1):
    """A size sweep, a load sweep with repeats, a broken experiment, and one that was never reached."""
    draw = random.Random(2)

    def pairs(gbps, latency_us, **planned):
        return [
            flow(
                a,
                b,
                gbps * factor * draw.gauss(1, 0.005),
                [latency_us * (1 + draw.expovariate(5)) for _ in range(1500)],
                seconds=5,
                **planned,
            )
            for a, b in ((first, "c"), ("b", "d"))
        ]

    sizes = [
        experiment(outcome(pairs(min(380, size / 20), 2 + size / 400)), name, point={"size": size})
        for size in (64 << shift for shift in range(0, 14, 2))
    ]
    loads = [
        experiment(
            outcome(
                pairs(
                    min(gbps, 350), 800 / (405 - gbps), offered_gbps=gbps, offered_ops_per_s=gbps * 100_000
                ),
                [entry(rate=Rate(gbps, "gbps"))],
            ),
            "load_latency",
            point={"load.rate": gbps},
            repeat=repeat,
            expect=(Expectation("load", "p99_us", max=Limit(100)),),
        )
        for gbps in (50, 150, 250, 350, 400)
        for repeat in range(3)
    ]
    broken = outcome(
        [flow(first, "c", 100, count={"errors": {"retry_exceeded": 1}}), flow("b", "d", 380)],
        failure=Failure("traffic", "retry exceeded to c", first),
        measured={first: {"events": (ErrorEvent(0, "retry_exceeded", 2.5, "no answer from c"),)}},
    )
    unreached = dataclasses.replace(experiment(broken)[0], name="unreached")
    fleet = [host(one, rack=rack) for one, rack in ((first, "r10"), ("b", "r2"), ("c", "r10"), ("d", "r2"))]
    return record(*sizes, *loads, experiment(broken, "broken"), (unreached, None), fleet=fleet)
