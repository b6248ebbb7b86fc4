"""The `control` commands: the operator's end of the protocol. __main__.py describes each."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Callable, Optional

import grpc

from .. import codec
from ..errors import RdmalabError
from ..launch import Credentials, DaemonFolder, Holder, LeaderSettings, LeaderStatus, Ready, Submission
from ..store.replay import LEADER_GONE
from ..wire import control_pb2 as pb
from ..wire.channel import calls, dial, keepalive
from ..wire.values import from_message
from . import run_folder
from .patience import too_long_a_silence, usual_patience_with_leader_s

# It is given `run_dir` and the run's folder, or the name and the value of a field of RunEvent.
OnNews = Callable[[str, str], None]

_ANSWER_S = 30
# The leader waits 10 s for its followers, and for as long as its last reports take.
_EXIT_S = 120
_DYING_S = 3  # A process that is ending may close its connections a little before it is gone.


@dataclass(frozen=True)
class _Cancel:
    run: Optional[str] = None


@dataclass(frozen=True)
class _Shutdown:
    force: bool = False
    holder: Optional[Holder] = None


def control(
    folder: DaemonFolder, action: str, request: bytes, on_news: OnNews
) -> LeaderStatus | run_folder.Conclusion:
    if action == "submit":
        return submit(folder, codec.loads(Submission, request), on_news)
    return _ask(folder, action.capitalize(), _message(action, request))


def submit(folder: DaemonFolder, submission: Submission, on_news: OnNews) -> run_folder.Conclusion:
    run_dir = run_folder.create(submission)
    on_news("run_dir", str(run_dir))
    request = pb.SubmitRequest(
        holder=asdict(submission.holder), run_dir=str(run_dir), patience_s=submission.patience_s
    )
    patience_s = submission.patience_s or usual_patience_with_leader_s(submission.benchmark)
    interruption = LEADER_GONE
    if leader := _find(folder):
        with dial(leader[0].address, leader[1], keepalive(idle_s=1, answer_s=patience_s)) as channel:
            try:
                for event in calls(channel, "Operating")["Submit"](request):
                    if event.error:
                        raise RdmalabError(event.error)
                    if event.status:
                        return run_folder.Conclusion(event.status, str(run_dir))
                    kind = event.WhichOneof("event")
                    on_news(kind, str(getattr(event, kind)))
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                    interruption = error.details() or interruption
                elif not _wait_for(lambda: not folder.is_running(), _DYING_S):
                    interruption = too_long_a_silence(patience_s)
    try:
        return run_folder.conclude(run_dir, interruption)
    finally:
        folder.clear_if_dead()


def _message(action: str, request: bytes) -> Any:
    if action == "hold":
        settings = codec.loads(LeaderSettings, request)
        return pb.HoldRequest(
            holder=asdict(settings.holder),
            version=settings.version,
            port=settings.port,
            loopback_only=settings.loopback_only,
            keep_s=settings.keep_s,
        )
    if action == "release":
        return pb.Holder(**asdict(codec.loads(Holder, request)))
    if action == "cancel":
        run = codec.loads(_Cancel, request).run
        return pb.CancelRequest(run=str(Path(run).resolve()) if run and "/" in run else run)
    if action == "shutdown":
        return pb.ShutdownRequest(**asdict(codec.loads(_Shutdown, request)))
    return pb.Empty()


def _ask(folder: DaemonFolder, call: str, request: Any) -> LeaderStatus:
    leader = _find(folder)
    if leader is None:
        return LeaderStatus()
    ready, credentials = leader
    process = Holder.of(ready.pid)
    with dial(ready.address, credentials) as channel:
        try:
            status = from_message(LeaderStatus, calls(channel, "Operating")[call](request, timeout=_ANSWER_S))
        except grpc.RpcError as error:
            # The leader may have been exiting.
            if _wait_for(lambda: not process.alive(), _DYING_S):
                folder.clear_if_dead()
                return LeaderStatus()
            raise RdmalabError(
                f"the leader (pid {ready.pid}) does not answer: {error.details()}. "
                f"See {folder.log}, or kill it."
            ) from None
    if not status.running and not _wait_for(lambda: not process.alive(), _EXIT_S):
        raise RdmalabError(f"the leader (pid {ready.pid}) has not exited. See {folder.log}, or kill it.")
    return status


def _find(folder: DaemonFolder) -> tuple[Ready, Credentials] | None:
    """Find the leader that runs in a folder, and wait until it has finished starting."""
    if not _wait_for(lambda: folder.ready.exists() or not folder.is_running(), _ANSWER_S):
        raise RdmalabError(f"the leader has not finished starting. See {folder.log}.")
    try:
        if folder.is_running():
            return folder.read(folder.ready, Ready), folder.read(folder.operator, Credentials)
    except RdmalabError:
        if not _wait_for(lambda: not folder.is_running(), _DYING_S):
            raise
    folder.clear_if_dead()
    return None


def _wait_for(condition: Callable[[], bool], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
