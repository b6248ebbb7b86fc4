"""A made-up fabric with planted faults. It answers a scan's trials, so blame can be scored against truth."""

from __future__ import annotations

import functools
import random
from collections import Counter
from dataclasses import dataclass, replace

from _rdmalab.model.benchmark import Entry, Experiment, Op, Placement
from _rdmalab.model.fleet import Endpoint, Gid, Host, Port
from _rdmalab.model.histogram import Histogram, bucket_of
from _rdmalab.model.measurement import FlowCount, Measurement, OpCount, PortCounters, WorkerCount
from _rdmalab.model.plan import Flow, Path, Plan
from _rdmalab.model.record import ExperimentRecord, Outcome
from _rdmalab.scan.blame import blame
from _rdmalab.scan.rounds import ScanHosts
from _rdmalab.scan.steps import scan_rounds, scan_steps

KINDS = ("port", "host", "rail", "uplink", "path", "fleet")
MESSAGE_BYTES = 65536
HEALTHY_GBPS = 386  # Of a ceiling of 392.1.
GID = Gid(3, "::ffff:192.0.2.1", "roce_v2")
PATH = Path(4096, GID, GID)


@dataclass(frozen=True)
class Fault:
    kind: str
    slowdown: float = 0
    name: str | None = None  # A host or a rack; for a path, the sender.
    rail: int | None = None
    direction: str = "both"
    peer: str | None = None
    # Other ways to be bad.
    dead: bool = False
    loss: float = 0
    latency_factor: float = 1
    cpu_limited: bool = False
    dips: bool = False
    only_in_rounds: bool = False

    def is_named_by(self, finding):
        ports = [(port.host, port.rail, port.direction) for port in finding.ports]
        if finding.kind != self.kind or finding.severity != "error":
            return False
        if self.kind == "port":
            return ports == [(self.name, self.rail, self.direction)]
        if self.kind == "host":
            return {(host, direction) for host, _, direction in ports} == {(self.name, self.direction)}
        if self.kind == "path":
            back = self.direction == "both"
            sides = ("both", "both") if back else ("send", "receive")
            return set(ports) == {(self.name, self.rail, sides[0]), (self.peer, self.rail, sides[1])}
        if self.kind == "uplink":
            way = {"send": "when sending", "receive": "when receiving", "both": "in both directions"}
            return (
                f"uplink of rack {self.name} is" in finding.message and way[self.direction] in finding.message
            )
        return self.kind == "fleet" or {rail for _, rail, _ in ports} == {self.rail}


@dataclass
class Fabric:
    hosts: int = 64
    rails: int = 8
    rack_size: int = 8
    noise: float = 0.01
    faults: tuple[Fault, ...] = ()
    absent: tuple[str, ...] = ()
    shared_cpus: bool = False  # Soft-RoCE on one small machine: no link rate, and pairs slow each other.
    seed: int = 0

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.racks = {f"h{index:02}": f"r{index // self.rack_size}" for index in range(self.hosts)}
        self.fleet = {
            name: Host(name, rack, ports=tuple(self._port(name, rail) for rail in range(self.rails)))
            for name, rack in self.racks.items()
            if name not in self.absent
        }

    def experiment(self, **keys):
        ops = (Op("write", MESSAGE_BYTES, MESSAGE_BYTES),)
        entry = replace(Entry("scan", ops, "scan", duration_s=1), **keys)
        return Experiment("acceptance", (entry,), Placement(tuple(self.racks)))

    def scan(self, retest=None, **keys):
        """Run a whole scan, and return its outcomes."""
        steps = scan_steps(self.experiment(**keys), tuple(self.racks), self.fleet, "verbs", retest)
        outcomes, answers = [], None
        try:
            while True:
                answers = self._answer(steps.send(answers))
                outcomes += answers
        except StopIteration:
            return tuple(outcomes)

    def blame(self, outcomes=None, **keys):
        outcomes = self.scan(**keys) if outcomes is None else outcomes
        return blame(self.experiment(**keys), ExperimentRecord(0, outcomes, ended=True), self.fleet)[0]

    def random_fault(self, kind, mode):
        choose = self.random.choice
        fault = Fault(kind, self.random.uniform(0.08, 0.5), direction=choose(("send", "receive", "both")))
        host, rail = choose(list(self.racks)), self.random.randrange(self.rails)
        if kind == "path":  # A quick scan can only find a path that it takes.
            rounds = scan_rounds(
                self.experiment(mode=mode).traffic[0], ScanHosts(self.racks), self.fleet, None
            )
            host, peer = self.random.sample(choose(choose(rounds)), 2)
            return replace(fault, name=host, peer=peer, rail=rail, direction=choose(("send", "both")))
        places = {
            "port": (host, rail),
            "host": (host, None),
            "rail": (None, rail),
            "uplink": (self.racks[host], None),
        }
        name, rail = places.get(kind, (None, None))
        return replace(fault, name=name, rail=rail)

    def _port(self, name, rail):
        return Port(
            f"mlx5_{rail}",
            mtu=4096,
            link_gbps=None if self.shared_cpus else 400,
            gids=(GID,),
            guid=f"0200:0000:00{name[1:]}:000{rail}",
            pci_address=f"0000:{rail + 16:02x}:00.0",
        )

    def _answer(self, trials):
        pairs = [(trial.traffic[1].flows[0].from_, trial.traffic[1].flows[0].to) for trial in trials]
        crossing = Counter()
        for a, b in pairs:
            if self.racks[a] != self.racks[b]:
                crossing.update([(self.racks[a], "send"), (self.racks[b], "receive")])
        return [self._outcome(trial, *pair, crossing, len(trials)) for trial, pair in zip(trials, pairs)]

    def _outcome(self, trial, poster, target, crossing, pairs_at_once):
        latency, bandwidth = trial.traffic
        untested = "a host is absent" if poster in self.absent or target in self.absent else None
        flows = _flows(latency.name, bandwidth.name, poster, target, self.rails, untested)
        plan = Plan(trial.traffic, flows, crowded=trial.hosts if self.shared_cpus else ())
        if untested:
            return Outcome(trial, plan)
        a, b = (target, poster) if bandwidth.ops[0].op == "read" else (poster, target)
        active = [fault for fault in self.faults if trial.purpose == "scan" or not fault.only_in_rounds]
        forward, backward = self._on_the_way(active, a, b), self._on_the_way(active, b, a)
        usual_gbps = 0.2 / pairs_at_once if self.shared_cpus else HEALTHY_GBPS
        counts, workers, counters = [], [], []
        for rail in range(self.rails):
            faults = [each for each in forward if each[0].rail in (None, rail)]
            either = [fault for fault, _ in faults + backward if fault.rail in (None, rail)]
            if any(fault.dead for fault in either):
                counts += [
                    FlowCount(flow, errors={"retry_exceeded": 1}) for flow in (rail, self.rails + rail)
                ]
                continue
            gbps = usual_gbps * self.random.lognormvariate(0, self.noise)
            latency_ns = (2000 if self.racks[a] == self.racks[b] else 3500) * self.random.lognormvariate(
                0, self.noise
            )
            for fault in set(either):
                latency_ns *= fault.latency_factor
            for fault, side in faults:
                gbps *= self._share(fault, crossing[fault.name, side])
            count = _bandwidth_count(self.rails + rail, _rounded(gbps * 1e9 / 8 / MESSAGE_BYTES))
            for fault, _ in faults:
                if fault.cpu_limited:
                    workers.append(WorkerCount(bandwidth.name, rail, sends=True, cpu_limited=True))
                if fault.loss:
                    gaps = int(fault.loss * count.bytes / PATH.mtu)
                    counters.append(PortCounters(rail, {"out_of_sequence": 7}, {"out_of_sequence": 7 + gaps}))
                if fault.dips:
                    count = _with_dip(count)
            counts += [_latency_count(rail, _rounded(latency_ns)), count]
        measurements = {poster: Measurement(tuple(counts), tuple(workers)), target: Measurement()}
        measurements[b] = replace(measurements[b], counters=tuple(counters))
        return Outcome(trial, plan, measurements)

    def _on_the_way(self, faults, a, b):
        """The faults that traffic from `a` to `b` meets, and on which side."""
        met = []
        for fault in faults:
            ends = (a, b)
            if fault.kind == "uplink":
                ends = (self.racks[a], self.racks[b]) if self.racks[a] != self.racks[b] else ()
            if fault.name is None:
                met += [(fault, None)] * bool(ends)
            elif fault.peer in (None, a, b):
                sides = [side for end, side in zip(ends, ("send", "receive")) if end == fault.name]
                met += [(fault, side) for side in sides if fault.direction in (side, "both")]
        return met

    def _share(self, fault, crossing):
        if fault.kind != "uplink" or fault.name is None:
            return 1 - fault.slowdown
        # A whole uplink has room for all of its rack, so a weak one slows only the rounds that fill it.
        return min(1, (1 - fault.slowdown) * self.rack_size / crossing)


def score(seed, kinds, mode="full"):
    """Plant a fault of each of `kinds`. Returns those that blame missed, and its false accusations."""
    fabric = Fabric(seed=seed)
    faults = {}
    for kind in kinds:
        fault = fabric.random_fault(kind, mode)
        while (kind, fault.name, fault.rail) in faults:
            fault = fabric.random_fault(kind, mode)
        faults[kind, fault.name, fault.rail] = fault
    fabric.faults = tuple(faults.values())
    errors = [finding for finding in fabric.blame(mode=mode) if finding.severity == "error"]
    missed = [fault for fault in fabric.faults if not any(map(fault.is_named_by, errors))]
    wrong = [finding for finding in errors if not any(fault.is_named_by(finding) for fault in fabric.faults)]
    return missed, wrong


def _rounded(value):
    """To 0.1% or better, so that a full scan's 64,512 counts can share a few thousand objects."""
    shift = max(0, int(value).bit_length() - 11)
    return round(value / (1 << shift)) << shift


@functools.cache
def _flows(latency, bandwidth, a, b, rails, untested):
    return tuple(
        Flow(place * rails + rail, name, Endpoint(a, rail), Endpoint(b, rail), path=PATH, untested=untested)
        for place, name in enumerate((latency, bandwidth))
        for rail in range(rails)
    )


@functools.cache
def _bandwidth_count(flow, ops):
    return FlowCount(flow, 1, (OpCount(0, ops, ops * MESSAGE_BYTES),))


@functools.cache
def _latency_count(flow, ns):
    return FlowCount(
        flow, 0.2, (OpCount(0, 100, 800, Histogram((bucket_of(ns),), (100,), ns, ns, 100 * ns)),)
    )


def _with_dip(count):
    seconds = ((count.ops, count.bytes),) * 59 + ((0, 0),)
    return FlowCount(count.flow, 60, (OpCount(0, 59 * count.ops, 59 * count.bytes),), seconds=seconds)
