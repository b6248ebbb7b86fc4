"""The leader's status, to and from its protocol message."""

from __future__ import annotations

from dataclasses import asdict

from ..launch import FollowerStatus, Holder, LeaderStatus, RunStatus
from . import control_pb2 as pb


def encode_status(status: LeaderStatus) -> pb.LeaderStatus:
    return pb.LeaderStatus(**asdict(status))


def decode_status(status: pb.LeaderStatus) -> LeaderStatus:
    return LeaderStatus(
        running=status.running,
        accepted=status.accepted,
        version=status.version,
        port=status.port,
        keep_s=status.keep_s,
        holders=tuple(map(decode_holder, status.holders)),
        followers=tuple(
            FollowerStatus(follower.name, follower.rack or None, follower.fingerprint, follower.state)
            for follower in status.followers
        ),
        runs=tuple(map(_decode_run, status.runs)),
        cancelled=tuple(status.cancelled),
    )


def encode_holder(holder: Holder) -> pb.Holder:
    return pb.Holder(pid=holder.pid, start_ticks=holder.start_ticks)


def decode_holder(message: pb.Holder) -> Holder:
    return Holder(message.pid, message.start_ticks)


def _decode_run(run: pb.RunStatus) -> RunStatus:
    return RunStatus(
        id=run.id,
        run_dir=run.run_dir,
        benchmark=run.benchmark,
        state="queued" if run.state == "queued" else "running",
        experiments=run.experiments,
        ended=run.ended,
        running=tuple(run.running),
        queues=dict(sorted(run.queues.items())),
        progress=run.progress,
    )
