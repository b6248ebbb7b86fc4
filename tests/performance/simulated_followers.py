"""Many followers in one process, each with its own TLS connection and certificate, under a real leader.

    python -m performance.simulated_followers SCENARIO FOLDER HOSTS

They send no traffic, and make up what they measure. The program prints what the leader used, as JSON. It is a
program of its own, since it must not share gRPC with its parent.
"""

import asyncio
import collections
import gc
import json
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import grpc
from _rdmalab import codec
from _rdmalab.wire import channel
from _rdmalab.wire import control_pb2 as pb
from _rdmalab.wire.authority import Authority
from _rdmalab.wire.own_planning import plan_as_member
from support.cluster import VERSION, Cluster

from .made_up_work import MadeUpWork, describe
from .processes import cpu_so_far_s

IDLE_S = 12
SCAN_STEPS = 3
LARGE_ASSIGNMENT_BYTES = 50_000
# A last experiment tells the followers that the one before is over, so that no results need be written.
LAST = {"traffic": [{"name": "last", "pattern": "pairs", "from": "n0", "to": "n1", "count": 1}]}


class Fleet:
    def __init__(self, cluster, count):
        self.cluster = cluster
        self.followers = [Follower(self, number) for number in range(count)]
        self.paced = True  # Whether traffic takes its time.
        self.lost = set()
        self.marks = collections.defaultdict(list)  # When things happened, and the leader's CPU time by then.
        self.over = asyncio.Event()
        self.most_trials = None
        self.crash = None
        self._plans = {}
        self._turn = asyncio.Lock()
        self.helper = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.longest_stall_s = 0  # Of this process. If it is seconds, any loss is the simulation's own fault.

    async def time_stalls(self):
        while True:
            began = time.monotonic()
            await asyncio.sleep(0.2)
            self.longest_stall_s = max(self.longest_stall_s, time.monotonic() - began - 0.2)

    async def join(self):
        authority, turnstile = Authority.of_leader(self.cluster.folder), asyncio.Semaphore(32)

        async def join(follower):
            async with turnstile:
                credentials = await self.work_out(authority.issue_follower, follower.name)
                await follower.join(self.cluster.ready.address, credentials)

        await asyncio.gather(*map(join, self.followers))

    async def run(self, experiment):
        hosts = [follower.name for follower in self.followers]
        benchmark = {"experiments": [experiment, LAST]}
        command = await asyncio.to_thread(self.cluster.submit, benchmark, hosts=hosts, transports=["verbs"])
        reading = asyncio.create_task(asyncio.to_thread(command.process.stdout.read))
        await asyncio.wait([reading, asyncio.create_task(self.over.wait())], return_when="FIRST_COMPLETED")
        assert self.over.is_set(), reading.result()
        if self.crash:
            raise self.crash
        assert "n0" not in self.lost, (
            f"{len(self.lost)} were lost. Our longest stall: {self.longest_stall_s:.1f} s"
        )

    def plan(self, order, name):
        """A member's own plan, if the leader wants one, and its assignment. A team's is worked out only once."""
        if not order.HasField("inputs"):
            return b"", order.assignment
        if not (worked_out := self._plans.pop(order.attempt.trial, None)):
            plan, assignments = plan_as_member(order.inputs)
            worked_out = self._plans[order.attempt.trial] = codec.dumps(plan), assignments
        plan_json, assignments = worked_out
        return plan_json, codec.dumps(assignments[name])

    async def work_out(self, function, *arguments, large=False):
        """All followers share one event loop. So that none's work holds up the heartbeats, they take turns."""
        if large:
            return await asyncio.get_running_loop().run_in_executor(self.helper, function, *arguments)
        async with self._turn:
            await asyncio.sleep(0)
            return function(*arguments)

    def mark(self, event):
        self.marks[event].append((time.monotonic(), self.cpu_s()))

    def cpu_s(self):
        return cpu_so_far_s(self.cluster.leader.pid)

    def peak_mb(self):
        status = Path(f"/proc/{self.cluster.leader.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def journal_mb(self):
        return (self.cluster.results_dir / "latest" / "journal.jsonl").stat().st_size / 1e6


class Follower:
    def __init__(self, fleet, number):
        self.name = f"n{number}"
        self._fleet = fleet
        self._number = number
        self._running = None
        self._streams = {}

    async def join(self, address, credentials, version=VERSION):
        options = channel.keepalive(idle_s=5, answer_s=60)
        dialled = channel.dial(address, credentials, options, connect=grpc.aio.secure_channel)
        self._calls = channel.calls(dialled, "Following")
        await self._call("SeekQuorum", pb.JoinRequest(name=self.name, session=self.name, version=version))
        self._tasks = [asyncio.create_task(self._until_lost(job)) for job in (self._beat, self._follow)]

    async def _call(self, name, request):
        if name not in channel.STREAMS:
            return await self._calls[name](request)
        if name not in self._streams:
            self._streams[name] = self._calls[name]()
        await self._streams[name].write(request)
        return await self._streams[name].read()

    async def _until_lost(self, job):
        try:
            await job()
        except grpc.RpcError:
            self._fleet.lost.add(self.name)
            if self._number == 0:
                self._fleet.over.set()
        except Exception as error:
            self._fleet.crash = error
            self._fleet.over.set()

    async def _beat(self):
        while True:
            heartbeat = pb.HeartbeatRequest(session=self.name)
            if self._running:
                attempt, work, started_at = self._running
                heartbeat.attempt.CopyFrom(attempt)
                heartbeat.progress.CopyFrom(work.progress(time.monotonic() - started_at))
            await self._call("Heartbeat", heartbeat)

    async def _follow(self):
        done = 0
        while True:
            order = await self._call("GetReady", pb.OrderRequest(session=self.name, after=done))
            done = order.number
            if order.HasField("attempt"):
                await self._carry_out(order)
            else:
                self._fleet.mark("described")
                host = await self._fleet.work_out(lambda: codec.dumps(describe(self._number)))
                await self._call("DescribeHost", pb.HostDescription(session=self.name, order=done, host=host))

    async def _carry_out(self, order):
        fleet, large = self._fleet, len(order.assignment) > LARGE_ASSIGNMENT_BYTES

        async def barrier(name, **fields):
            return await self._call(
                name, pb.BarrierRequest(session=self.name, attempt=order.attempt, **fields)
            )

        plan, assignment = await fleet.work_out(fleet.plan, order, self.name)
        work = await fleet.work_out(MadeUpWork, assignment, large=large)
        marks = self._number == 0 and not work.names[0].endswith("_probe")
        if marks:
            fleet.mark("ordered")
            if work.names == ["last"] or len(fleet.marks["ordered"]) == fleet.most_trials:
                fleet.over.set()
        await barrier("GetQueuePairAttributes", attributes=work.attributes, plan=plan)
        start_ns = (await barrier("StartExperiment")).start_ns
        if fleet.paced:
            await asyncio.sleep(start_ns / 1e9 - time.monotonic())
        if marks:
            fleet.mark("started")
        if fleet.paced:
            self._running = order.attempt, work, time.monotonic()
            await asyncio.sleep(work.traffic_s)
        if marks:
            fleet.mark("sent")
        await barrier("EndTraffic")
        self._running = None
        await barrier("FinishExperiment", **await fleet.work_out(work.measured, large=large))


async def start(fleet):
    await asyncio.sleep(1)
    before_s = fleet.cpu_s()
    await asyncio.sleep(IDLE_S)
    idle_cores = (fleet.cpu_s() - before_s) / IDLE_S
    await fleet.run({"traffic": [{"pattern": "ring", "count": 1, "rails": [0]}]})
    return {
        "idle_cores": idle_cores,
        "start_s": fleet.marks["started"][0][0] - fleet.marks["described"][0][0],
    }


async def scan_step(fleet):
    """The first step is left out, since it also pays for what a scan does once."""
    fleet.most_trials = SCAN_STEPS + 2
    await fleet.run({"duration": "1s", "warmup": "200ms", "traffic": [{"pattern": "scan", "mode": "full"}]})
    (began_at, before_s), *_, (ended_at, after_s) = fleet.marks["ordered"][1:]
    return {"cpu_s": (after_s - before_s) / SCAN_STEPS, "wall_s": (ended_at - began_at) / SCAN_STEPS}


async def full_scan(fleet):
    fleet.paced = False
    await fleet.run({"duration": "1s", "warmup": "200ms", "traffic": [{"pattern": "scan", "mode": "full"}]})
    return {"steps": len(fleet.marks["ordered"]) - 1}


async def wide(fleet, pattern):
    await fleet.run({"duration": "30s", "warmup": "0s", "traffic": [{"pattern": pattern, "size": "64KiB"}]})
    (began_at, before_s), (ended_at, after_s) = fleet.marks["started"][0], fleet.marks["sent"][0]
    return {"cores": (after_s - before_s) / (ended_at - began_at), "set_up_cpu_s": before_s}


SCENARIOS = {
    "start": start,
    "scan_step": scan_step,
    "full_scan": full_scan,
    "uniform_random": lambda fleet: wide(fleet, "uniform_random"),
    "alltoall": lambda fleet: wide(fleet, "alltoall"),
}


async def simulate(scenario, folder, count):
    with Cluster(folder, 0) as cluster:
        fleet = Fleet(cluster, int(count))
        timing = asyncio.create_task(fleet.time_stalls())
        try:
            await fleet.join()
            figures = await SCENARIOS[scenario](fleet)
            used = {"all_cpu_s": fleet.cpu_s(), "peak_mb": fleet.peak_mb(), "journal_mb": fleet.journal_mb()}
            print(
                json.dumps({**figures, **used, "lost": len(fleet.lost), "stall_s": fleet.longest_stall_s}),
                flush=True,
            )
        finally:
            cluster.leader.kill()  # Or it would write results, and wait for followers that never take their leave.
            timing.cancel()
            fleet.helper.shutdown(cancel_futures=True)
    os._exit(0)  # Closing a thousand channels in good order takes longer than the simulation.


if __name__ == "__main__":
    gc.disable()  # Its passes would stall every follower at once.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    asyncio.run(simulate(*sys.argv[1:]))
