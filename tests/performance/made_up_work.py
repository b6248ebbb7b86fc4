"""What a healthy host with eight 400 Gb/s RoCE rails would tell its leader, in the sizes that a real one would."""

import functools
import json
import math
import random

from _rdmalab import codec
from _rdmalab.follower.progress import final_totals
from _rdmalab.model.fleet import FoundPort, Gid, HostDescription, Port
from _rdmalab.model.histogram import Histogram, bucket_of
from _rdmalab.model.measurement import (
    FlowCount,
    Measurement,
    OpCount,
    PortCounters,
    QueuePairCount,
    WorkerCount,
)
from _rdmalab.model.series import Series
from _rdmalab.store.seconds import Column, pack
from _rdmalab.wire import control_pb2 as pb
from support.fleets import DEVICE

RAILS = 8
HOSTS_IN_A_RACK = 32
PORT_BYTES_PER_S = 48_500_000_000
MESSAGE_BYTES = 65536
HISTOGRAM_BUCKETS = 64
COUNTERS = ("port_xmit_data", "port_rcv_data", "rx_bits_phy", "rx_corrected_bits_phy")


def describe(number):
    def port(rail):
        address = f"::ffff:10.{rail}.{number // 250}.{number % 250 + 1}"
        gids = [
            Gid(index, text, version, f"eth{rail}")
            for index, (text, version) in enumerate(
                (text, version)
                for text in (f"fe80::{rail + 1:x}:{number + 1:x}", address)
                for version in ("roce_v1", "roce_v2")
            )
        ]
        return Port(
            f"mlx5_{rail}",
            mtu=4096,
            link_gbps=400,
            gids=tuple(gids),
            pkeys=(0xFFFF,),
            capabilities=DEVICE,
            netdev=f"eth{rail}",
            pci_address=f"0000:{rail + 1:02x}:00.0",
            local_cpus=tuple(range(rail // 4 * 32, rail // 4 * 32 + 32)),
            subnet=f"10.{rail}.0.0/16",
            counters=COUNTERS,
        )

    name = f"n{number}"
    return HostDescription(
        name,
        f"rack{number // HOSTS_IN_A_RACK}",
        machine=name,
        network=name,
        cpus=tuple(range(64)),
        found=tuple(FoundPort(port(rail), cabled=True) for rail in range(RAILS)),
    )


class MadeUpWork:
    def __init__(self, assignment_json):
        plain = json.loads(assignment_json)
        self.names = [entry["name"] for entry in plain["traffic"]]
        self._entries = tuple((entry["name"], entry.get("duration_s") or 0.001) for entry in plain["traffic"])
        self.traffic_s = max(
            sum(entry.get(key) or 0 for key in ("delay_s", "warmup_s", "duration_s", "cooldown_s"))
            for entry in plain["traffic"]
        )
        self.attributes = {}
        for job in plain["jobs"]:
            for end in job["queue_pairs"]:
                peer = plain["routes"][end["route"]]["peer"]
                if peer not in self.attributes:
                    self.attributes[peer] = pb.QueuePairList()
                connected = {"qp_number": 70_000, "first_psn": 1 << 23, "buffer_address": 1 << 46}
                self.attributes[peer].queue_pairs.add(
                    id=end["id"], dials=end["dials"], connected={**connected, "remote_keys": [1 << 20]}
                )
        self.workers = tuple(
            (job["entry"], job["rail"], job["role"], _counted_flows(job))
            for job in plain["jobs"]
            if job.get("threaded", True)
        )

        self._sent_s = 0

    def progress(self, running_s):
        """Every heartbeat brings its new seconds, as those of a trial's first minutes do."""
        new_s, self._sent_s = int(running_s) - self._sent_s, int(running_s)
        return _progress(self.workers, new_s)

    def measured(self):
        """The fields of FinishExperiment."""
        return _measured(self._entries, self.workers, not self._sent_s)


def _counted_flows(job):
    if job["role"] == "member":
        return tuple(flow for flow, _ in job.get("credits", ()))
    return tuple(dict.fromkeys(end["flow"] for end in job["queue_pairs"] if job["role"] == "sender"))


def _progress(workers, new_s):
    flows = [
        flow for _, _, role, counted in workers for flow in (counted[:1] if role == "member" else counted)
    ]
    rate = PORT_BYTES_PER_S * RAILS // max(1, len(flows))
    totals = pb.Totals(flows=flows, bytes=[30 * rate] * len(flows), bytes_per_s=[rate] * len(flows))
    piece = _piece(len(flows), new_s, rate) if new_s and flows else b""
    return pb.Progress(seconds=piece, totals=totals, bytes_per_s=rate * len(flows))


@functools.cache
def _piece(flows, length, rate):
    """Rates vary, or they would pack better than real ones. The leader does not look at the flows' numbers."""
    draw, usual = random.Random(1), rate // MESSAGE_BYTES
    ops = ([draw.randrange(usual * 9 // 10, usual + 1) for _ in range(length)] for _ in range(flows))
    series = (Series(one, (count * MESSAGE_BYTES for count in one)) for one in ops)
    return pack(Column(0, flow, 0, seconds) for flow, seconds in enumerate(series))


@functools.lru_cache(maxsize=4)
def _measured(entries, workers, with_seconds):
    first = bucket_of(4000)
    latency = Histogram(
        tuple(range(first, first + HISTOGRAM_BUCKETS)), (1000,) * HISTOGRAM_BUCKETS, 4000, 6000, 10**9
    )
    flows = []
    for entry, _, _, counted in workers:
        duration_s = entries[entry][1]
        rate = PORT_BYTES_PER_S // max(1, len(counted))
        size = int(rate * duration_s)
        ops = size // MESSAGE_BYTES
        by_op = (OpCount(0, ops, size, latency if len(counted) < 2000 else None),)
        seconds = ((rate // MESSAGE_BYTES, rate),) * math.ceil(duration_s) * with_seconds
        queue_pairs = (QueuePairCount(0, ops, size),)
        flows += [FlowCount(flow, duration_s, by_op, queue_pairs, seconds) for flow in counted]
    before, after = dict.fromkeys(COUNTERS, 10**13), dict.fromkeys(COUNTERS, 10**13 + 10**10)
    after["rx_corrected_bits_phy"] = 10**13 + 100
    measurement = Measurement(
        tuple(flows),
        tuple(WorkerCount(entries[entry][0], rail, True, cpu=rail) for entry, rail, _, _ in workers),
        counters=tuple(PortCounters(rail, before, after) for rail in range(RAILS)),
        start_late_s=0.0001,
    )
    progress = pb.Progress(totals=final_totals(measurement))
    return {"measurement": codec.dumps(measurement), "progress": progress, "start_late_s": 0.0001}
