"""Deployment without Ansible: the program of a parcel, which plugin_utils/_deployment/parcels.py packs.

A parcel is a zip file that Python runs. It holds this folder's code, parts for the cache, and an order with a key for
each of its nodes. It prints the answer as one line, and deletes itself.

With `--in-job` it is a task of `srun`. It then deletes itself only once its input ends, since nodes may share a
folder, and stays for as long as its follower does, since Slurm ends whatever a finished task leaves behind.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from ._daemon import Daemon
from ._errors import DeploymentError
from ._host import Answer, HostDeployer, HostRequest

ONLY_NODE = "this"  # The name of the one order in a parcel that is not for a job.
ANSWER = "rdmalab answer: "
_LONGEST_MESSAGE = 700  # srun may mix the tasks' lines from 1,024 bytes on.
_LOOK_S = 0.5


def main() -> None:
    parcel, in_job = Path(sys.argv[0]), "--in-job" in sys.argv
    node = os.environ["SLURMD_NODENAME"] if in_job else ONLY_NODE
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    started = None
    try:
        try:
            answer, started = _carry_out(parcel, node)
        except (DeploymentError, OSError) as error:
            answer = {"failed": True, "msg": str(error)[:_LONGEST_MESSAGE]}
        print(ANSWER + json.dumps([node, answer]), flush=True)
        if in_job:
            sys.stdin.read()
            parcel.unlink(missing_ok=True)
            while started and started.is_running():
                time.sleep(_LOOK_S)
    finally:
        parcel.unlink(missing_ok=True)
        if started and in_job:
            _clear_away(started, answer["pid"])


def _carry_out(parcel: Path, node: str) -> tuple[Answer, Daemon | None]:
    """The answer, and the follower if this has started one."""
    with zipfile.ZipFile(parcel) as packed, tempfile.TemporaryDirectory() as scratch:
        if f"orders/{node}" not in packed.namelist():
            return {}, None
        job, plain, key = json.loads(packed.read(f"orders/{node}"))
        order = HostRequest(**plain)
        order.archives = {name: packed.extract(member, scratch) for name, member in order.archives.items()}
        host = HostDeployer(order, key, scratch)
        answer = host.compile() if job == "compile" else host.start()
    return answer, host.daemon if answer.get("changed") else None


def _clear_away(follower: Daemon, pid: int) -> None:
    with follower.exclusively():
        if follower.started_with().get("pid") in (
            None,
            pid,
        ):  # A later run may have put another in its place.
            follower.stop()
            shutil.rmtree(follower.path, ignore_errors=True)
