"""Show the leader's followers and queues."""

from __future__ import annotations

from collections.abc import Iterator

from ..modules.status import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._rdmalab import codec
from ..plugin_utils._rdmalab.launch import LeaderStatus
from ..plugin_utils._rdmalab.text import counted


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        status = self.daemons().control("status")
        plain = codec.to_plain(status)
        return {
            "msg": "\n".join(_lines(status)),
            **{key: plain[key] for key in ("running", "followers", "runs")},
        }


def _lines(status: LeaderStatus) -> Iterator[str]:
    if not status.running:
        yield "No leader is running for this inventory."
        return
    holders = ", ".join(f"pid {holder.pid}" for holder in status.holders) or "nobody"
    yield f"The leader is on port {status.port}, held by {holders}. Its idle limit is {status.keep_s:g} s."
    width = max((len(follower.name) for follower in status.followers), default=0)
    yield "Followers:" if status.followers else "No followers."
    for follower in status.followers:
        yield f"  {follower.name:{width}}  rack {follower.rack or '-'}  {follower.state}"
    yield "Runs:" if status.runs else "No runs."
    for run in status.runs:
        yield f"  {run.id}  {run.state}  {run.ended} of {counted(run.experiments, 'experiment')} ended"
        if run.progress:
            yield f"    {run.progress}"
        yield from (f"    running: {experiment}" for experiment in run.running)
        yield from (f"    waiting in {queue}: {count}" for queue, count in run.queues.items() if count)
