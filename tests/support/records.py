"""Records of runs: read from a journal, or made up with numbers that are easy to check by hand."""

import dataclasses
from collections import Counter

from _rdmalab.model.benchmark import Benchmark, Entry, Experiment, Op, Placement
from _rdmalab.model.fleet import Endpoint, Gid, Host, Port
from _rdmalab.model.histogram import Histogram, bucket_of
from _rdmalab.model.measurement import FlowCount, Measurement, OpCount, QueuePairCount
from _rdmalab.model.plan import Flow, Path, Plan, Trial
from _rdmalab.model.record import ExperimentRecord, Outcome, Run, RunRecord
from _rdmalab.store.journal import collect
from _rdmalab.store.replay import LEADER_GONE, replay

SIZE = 1250  # So that 100,000 operations a second are 1 Gb/s.
WRITE = Op("write", SIZE, SIZE)
READ = Op("read", SIZE, SIZE)
STARTED_AT = 1_700_000_000.0


def read_record(run_dir, interruption=LEADER_GONE):
    """The whole of a journal, in memory."""
    return collect(replay(run_dir, interruption))


def histogram_of(values_ns):
    counts = sorted(Counter(map(bucket_of, values_ns)).items())
    buckets, samples = zip(*counts)
    return Histogram(buckets, samples, min(values_ns), max(values_ns), sum(values_ns))


def entry(name="load", ops=(WRITE,), **settings):
    return Entry(name, ops, **{"duration_s": 2, **settings})


def op_count(gbps, latency_us=(10,), op=0, seconds=2):
    ops = round(gbps * 100_000 * seconds)
    latency = histogram_of([round(value * 1000) for value in latency_us]) if latency_us else None
    return OpCount(op, ops, ops * SIZE, latency)


def flow(from_, to, gbps=None, latency_us=(10,), *, of="load", rail=0, seconds=2, count=None, **planned):
    """A planned flow and what was counted for it. `count` changes fields of the FlowCount."""
    plan = Flow(0, of, Endpoint(from_, rail), Endpoint(to, rail), path=Path(4096), **planned)
    if gbps is None and count is None:
        return plan, None
    counted = FlowCount(0)
    if gbps is not None:
        by_op = op_count(gbps, latency_us, seconds=seconds)
        each = (by_op.ops // seconds, by_op.bytes // seconds)
        counted = FlowCount(
            0, seconds, (by_op,), (QueuePairCount(0, by_op.ops, by_op.bytes),), (each,) * seconds
        )
    return plan, dataclasses.replace(counted, **(count or {}))


def outcome(
    flows, traffic=None, *, transport="verbs", purpose="traffic", failure=None, measured=None, **plan
):
    """`measured` gives further fields of each host's Measurement."""
    traffic = tuple(traffic or [entry()])
    planned = tuple(dataclasses.replace(one, id=index) for index, (one, _) in enumerate(flows))
    hosts = tuple(sorted({end.host for one in planned for end in (one.from_, one.to)}))
    counts = {host: [] for host in hosts}
    for one, (_, count) in zip(planned, flows):
        if count:
            counts[(one.to if one.pulled else one.from_).host].append(dataclasses.replace(count, flow=one.id))
    team = sorted({end.host for one in planned if not one.untested for end in (one.from_, one.to)})
    measurements = {host: Measurement(tuple(counts[host]), **(measured or {}).get(host, {})) for host in team}
    trial = Trial(traffic, hosts, transport, purpose=purpose)
    return Outcome(trial, Plan(traffic, planned, **plan), measurements, failure, STARTED_AT + 1, 0.0002)


def host(name, rails=1, rack=None, **port):
    ports = tuple(
        Port(
            f"mlx5_{rail}",
            **{
                "mtu": 4096,
                "link_gbps": 400,
                "firmware": "28.40",
                "driver": "mlx5_core",
                "gids": (Gid(3, f"::ffff:10.{rail}.0.1", "roce_v2"),),
                **port,
            },
        )
        for rail in range(rails)
    )
    return Host(name, rack, machine=name, ports=ports, kernel="6.8")


def experiment(trial, name="test", **settings):
    """An experiment that ran as one trial, and its record."""
    asked = Experiment(name, trial.trial.traffic, Placement(trial.trial.hosts), **settings)
    return asked, ExperimentRecord(0, (trial,), ended=True)


def record(*experiments, fleet=None, run=None, warnings=(), **ending):
    """Each item is an Outcome, or an Experiment and its record, which is None if it never began."""
    pairs = [experiment(one) if isinstance(one, Outcome) else one for one in experiments]
    names = tuple(
        sorted(
            {name for asked, _ in pairs for name in asked.placement.hosts} | {one.name for one in fleet or ()}
        )
    )
    benchmark = Benchmark("test", tuple(asked for asked, _ in pairs), warnings)
    return RunRecord(
        Run(benchmark, names, ("verbs",), STARTED_AT, "0.1.0", **(run or {})),
        {one.name: one for one in fleet or map(host, names)},
        experiments=tuple(
            dataclasses.replace(ran, index=index) for index, (_, ran) in enumerate(pairs) if ran
        ),
        **ending,
    )
