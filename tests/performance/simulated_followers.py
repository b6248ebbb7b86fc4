"""Many followers in one process, each with its own TLS connection and certificate. They send no traffic.

Prints what it measured, as JSON. It is a program of its own, since it must not share gRPC with its parent.
"""

import asyncio
import json
import os
import resource
import sys
import time
from pathlib import Path

import grpc
from _rdmalab import codec
from _rdmalab.leader.journal import read_record
from _rdmalab.leader.team import STAGES
from _rdmalab.model.fleet import Host
from _rdmalab.wire import channel
from _rdmalab.wire import control_pb2 as pb
from _rdmalab.wire.authority import Authority
from support.cluster import VERSION, Cluster

IDLE_S = 12


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def join(cluster, name, credentials, turnstile):
    async with turnstile:
        dialled = channel.dial(cluster.ready.address, credentials, connect=grpc.aio.secure_channel)
        calls = channel.calls(dialled, "Following")
        await calls["SeekQuorum"](pb.JoinRequest(name=name, session=name, version=VERSION))
    return calls, asyncio.create_task(send_heartbeats(calls, name))


async def send_heartbeats(calls, name):
    while True:
        await calls["Heartbeat"](pb.HeartbeatRequest(session=name))


async def carry_out_orders(calls, name):
    """Returns when it was asked to describe its host, and when it was told to start."""
    order = await calls["GetReady"](pb.OrderRequest(session=name))
    times = {"quorum": time.monotonic()}
    host = Host(name, machine=name, network=name, cpus=(0, 1), addresses=("127.0.0.1",))
    await calls["DescribeHost"](pb.HostDescription(session=name, order=order.number, host=codec.dumps(host)))
    order = await calls["GetReady"](pb.OrderRequest(session=name, after=order.number))
    for stage in STAGES:
        reply = await calls[stage.barrier](pb.BarrierRequest(session=name, attempt=order.attempt))
        if stage.barrier == "StartExperiment":
            times["start"] = max(time.monotonic(), reply.start_ns / 1e9)
    return times


async def simulate(cluster, count):
    authority, turnstile = Authority.of_leader(cluster.folder), asyncio.Semaphore(32)
    credentials = {f"n{number}": authority.issue_follower(f"n{number}") for number in range(count)}
    joined = await asyncio.gather(
        *(join(cluster, name, keys, turnstile) for name, keys in credentials.items())
    )
    working = asyncio.gather(
        *(carry_out_orders(calls, name) for (calls, _), name in zip(joined, credentials))
    )
    await asyncio.sleep(1)
    before_s = cpu_s(cluster.leader.pid)
    await asyncio.sleep(IDLE_S)
    idle_cores = (cpu_s(cluster.leader.pid) - before_s) / IDLE_S
    await asyncio.to_thread(
        cluster.run, {"traffic": [{"pattern": "ring", "count": 1}]}, hosts=list(credentials)
    )
    times = await working
    return {
        "idle_cores": idle_cores,
        "start_s": max(one["start"] for one in times) - min(one["quorum"] for one in times),
        "lost": count
        - len(read_record(cluster.results_dir / "latest").fleet)
        + sum(task.done() for _, task in joined),
    }


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with Cluster(sys.argv[1], 0) as running:
        print(json.dumps(asyncio.run(simulate(running, int(sys.argv[2])))))
        running.leader.kill()  # Or it would wait for followers that will never take their leave.
