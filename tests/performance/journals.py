"""Journals of large runs on 8 RoCE rails. The planner makes their plans, and their measurements are made up.

They are written a line at a time, so that making one takes little memory.
"""

import random
import re

from _rdmalab.blame.scan_hosts import ScanHosts
from _rdmalab.model.fleet import Gid, Host, Port
from _rdmalab.model.histogram import Histogram, bucket_of
from _rdmalab.model.measurement import (
    FlowCount,
    Measurement,
    OpCount,
    PortCounters,
    QueuePairCount,
    WorkerCount,
)
from _rdmalab.model.plan import Trial
from _rdmalab.model.record import Outcome, Run
from _rdmalab.model.series import Series
from _rdmalab.model.sightings import PortSample, Sightings, sample_step_s
from _rdmalab.planning.plan import make_plan
from _rdmalab.scan.rounds import full_rounds
from _rdmalab.scan.steps import scan_steps
from _rdmalab.store import journal
from _rdmalab.store.journal_format import (
    JOURNAL,
    ExperimentBegan,
    ExperimentEnded,
    Measured,
    RunEnded,
    SecondsReported,
    Sighted,
    TrialBegan,
    TrialEnded,
    encode,
)
from _rdmalab.store.seconds import Column, pack
from support.benchmarks import load
from support.fleets import DEVICE

RAILS = 8
STARTED_AT = 1_700_000_000.0
_OPS_PER_S = 742_000  # Of 64 KiB, which fills a port of 400 Gb/s.
_BUCKETS = 150
_COUNTERS = ("port_xmit_data", "port_rcv_data", "rx_bits_phy", "rx_corrected_bits_phy", "np_cnp_sent")
_VARIANTS = 64  # So that no compression finds the same measurement twice.
_PIECE_S = 30


def fleet_of(hosts):
    def port(number, rail):
        gid = Gid(3, f"::ffff:10.{rail}.{_address(number)}", "roce_v2", f"eth{rail}")
        return Port(
            f"mlx5_{rail}", mtu=4096, link_gbps=400, gids=(gid,), pkeys=(0xFFFF,), capabilities=DEVICE
        )

    return {
        name: Host(
            name,
            f"rack{number // 32}",
            machine=name,
            cpus=tuple(range(64)),
            ports=tuple(port(number, rail) for rail in range(RAILS)),
        )
        for number, name in enumerate(f"node{number:04}" for number in range(hosts))
    }


def write_full_scan(folder, hosts):
    """The shipped `acceptance` in mode `full`, with 1% of noise. One port of node0003 sends at 70%."""
    fleet, draw = fleet_of(hosts), random.Random(1)
    benchmark = _begin(folder, fleet, "acceptance", overrides="mode=full")
    first = next(scan_steps(benchmark.experiments[0], tuple(fleet), fleet, "verbs", None))[0]
    plan, numbers = make_plan(first, fleet)[0], {name: number for number, name in enumerate(fleet)}
    a, b = plan.flows[0].from_.host, plan.flows[0].to.host

    def template(slow_rail=None):
        """The lines of that first trial, cut at each thing that differs for another pair."""
        counts = [_count(plan, flow, draw, 0.7 if flow.from_.rail == slow_rail else 1) for flow in plan.flows]
        outcome = Outcome(first, plan, {a: _measurement(plan, counts, draw), b: _measurement(plan, [], draw)})
        lines = b"".join(map(encode, journal.trial_lines(-1, 0, outcome))).decode()
        lines = lines.replace('"started_at":null', f'"started_at":{STARTED_AT}')
        return re.split(f"({'|'.join(map(re.escape, words(a, b, -1, 0)))})", lines)

    def words(from_, to, trial_id, step):
        addresses = (f'.{_address(numbers[name])}"' for name in (from_, to))
        return from_, to, *addresses, f'{{"id":{trial_id},"', f'"step":{step},'

    healthy, slow = [template() for _ in range(_VARIANTS)], template(RAILS - 1)
    rounds = full_rounds(ScanHosts({name: host.rack for name, host in fleet.items()}))
    steps = (pairs for planned in rounds for pairs in (planned, [pair[::-1] for pair in planned]))
    trials = ((step, pair) for step, pairs in enumerate(steps) for pair in pairs)
    with (folder / JOURNAL).open("a") as stream:
        for trial_id, (step, pair) in enumerate(trials):
            new = dict(zip(words(a, b, -1, 0), words(*pair, trial_id, step)))
            parts = slow if pair[0] == "node0003" else healthy[trial_id % _VARIANTS]
            stream.write("".join(new[part] if place % 2 else part for place, part in enumerate(parts)))
    journal.append(folder, [ExperimentEnded(0), RunEnded()])
    return benchmark, fleet


def write_night(folder, hosts, duration_s):
    """A ring in both directions on every rail. The first flow gets half its rate in one second."""
    fleet, draw = fleet_of(hosts), random.Random(1)
    traffic = [{"pattern": "ring", "bidirectional": True, "duration": duration_s, "on_error": "reconnect"}]
    benchmark = _begin(folder, fleet, {"name": "night", "traffic": traffic})
    trial = Trial(benchmark.experiments[0].traffic, tuple(fleet), "verbs")
    plan = make_plan(trial, fleet)[0]
    journal.append(folder, [TrialBegan(0, 0, trial, plan)])
    noise = Series(*zip(*((ops, ops << 16) for ops in (_ops(draw) // 2 for _ in range(duration_s + 5000)))))
    for host in fleet:
        flows = [flow for flow in plan.flows if flow.from_.host == host]
        series = {flow.id: noise[flow.id * 61 % 5000 :][:duration_s] for flow in flows}
        if 0 in series:
            series[0].ops[duration_s // 3] //= 2
            series[0].sizes[duration_s // 3] //= 2
        pieces = (
            pack(Column(0, flow, first, its[first : first + _PIECE_S]) for flow, its in series.items())
            for first in range(0, duration_s, _PIECE_S)
        )
        journal.append(folder, (SecondsReported.of(0, host, piece) for piece in pieces))
        step_s = sample_step_s(duration_s)
        ends_s = range(step_s, duration_s + 1, step_s)
        journal.append(folder, (Sighted(0, host, _sightings(end_s, draw)) for end_s in ends_s))
        counts = [_count(plan, flow, draw, ops=sum(series[flow.id].ops)) for flow in flows]
        journal.append(folder, [Measured(0, host, _measurement(plan, counts, draw))])
    journal.append(folder, [TrialEnded(0, None, STARTED_AT, 0.001), ExperimentEnded(0), RunEnded()])
    return benchmark, fleet


def _begin(folder, fleet, source, **request):
    racks = {name: host.rack for name, host in fleet.items()}
    benchmark = load(source, hosts=tuple(fleet), groups={"all": tuple(fleet)}, racks=racks, **request)
    folder.mkdir(parents=True)
    run = Run(benchmark, tuple(fleet), ("verbs",), STARTED_AT)
    journal.append(folder, [run, *fleet.values(), ExperimentBegan(0)])
    return benchmark


def _sightings(end_s, draw):
    def sample(rail):
        rises = {"rx_corrected_bits_phy": draw.randrange(1, 10**4), "np_cnp_sent": draw.randrange(1, 10**6)}
        return PortSample(
            rail, end_s, round(draw.uniform(120, 125), 2), round(draw.uniform(200, 300), 2), rises
        )

    return Sightings(samples=tuple(map(sample, range(RAILS))))


def _address(number):
    return f"{number // 250}.{number % 250 + 1}"


def _ops(draw):
    return round(_OPS_PER_S * draw.gauss(1, 0.01))


def _count(plan, flow, draw, share=1, ops=None):
    """Given `ops`, its seconds were reported on the way."""
    entry = next(entry for entry in plan.traffic if entry.name == flow.entry)
    size, is_short = entry.ops[0].max_bytes, ops is None
    ops = round(_ops(draw) * share * entry.duration_s) if is_short else ops
    least_ns = draw.randrange(2500, 2600) if size == 8 else draw.randrange(120_000, 125_000)
    buckets = range(bucket_of(least_ns), bucket_of(least_ns) + _BUCKETS)
    counts = tuple(1 + int(ops / 20 * draw.uniform(0.9, 1.1) * 0.95**place) for place in range(_BUCKETS))
    latency = Histogram(tuple(buckets), counts, least_ns, 3 * least_ns, int(1.1 * least_ns * sum(counts)))
    shares = [ops // flow.queue_pairs + draw.randrange(9) for _ in range(flow.queue_pairs)]
    queue_pairs = tuple(QueuePairCount(index, part, part * size) for index, part in enumerate(shares))
    seconds = ((ops, ops * size),) if is_short else ()
    return FlowCount(flow.id, entry.duration_s, (OpCount(0, ops, ops * size, latency),), queue_pairs, seconds)


def _measurement(plan, counts, draw):
    def counters(rail):
        before = {name: draw.randrange(10**13) for name in _COUNTERS}
        rises = {name: draw.randrange(100 if "corrected" in name else 10**9) for name in _COUNTERS}
        rises["rx_bits_phy"] += 4 * 10**11
        return PortCounters(rail, before, {name: was + rises[name] for name, was in before.items()})

    workers = [WorkerCount(entry.name, rail, True, rail) for entry in plan.traffic for rail in range(RAILS)]
    return Measurement(tuple(counts), tuple(workers), counters=tuple(map(counters, range(RAILS))))
