"""Carries a parcel to the nodes of the Slurm job that we run in: one `sbcast`, and one `srun`."""

from __future__ import annotations

import os
import re
import secrets
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ...module_utils._errors import DeploymentError
from .._rdmalab.errors import RdmalabError
from .._rdmalab.slurm.nodes import host_list
from .parcels import answers_in

_SRUN_OPTIONS = (
    "--ntasks-per-node=1",
    "--overlap",  # The job's other steps keep their processors.
    "--cpu-bind=none",  # Planning pins each thread near its card.
    "--mpi=none",
    "--propagate=NONE",  # The control node's limit on locked memory may be far lower than the nodes'.
    "--input=all",
    # One node's failure must not end the others' followers.
    "--kill-on-bad-exit=0",
    "--no-kill",
    "--wait=0",
)
_TASK_FAILED = re.compile(r"^srun: error: (\S+): tasks? ", re.MULTILINE)
_LOOK_S = 0.2


class SlurmStep:
    def __init__(
        self, python: str, folder: Path, timeout_s: float, on_answers: Callable[[int], None]
    ) -> None:
        if not os.environ.get("SLURM_JOB_NODELIST"):
            raise RdmalabError(
                "rdmalab_launcher=slurm works only in a Slurm job, and SLURM_JOB_NODELIST is not set. Run Ansible "
                "under sbatch or salloc, or leave rdmalab_launcher out."
            )
        self.nodes = host_list(os.environ["SLURM_JOB_NODELIST"])
        self._python, self._folder, self._timeout_s, self._on_answers = python, folder, timeout_s, on_answers

    def deliver(self, parcel: Path) -> str:
        """`sbcast` reaches every node of the job, so each must run the parcel, if only to delete it.

        `srun` goes on for as long as the followers do.
        """
        there = f"/tmp/rdmalab-parcel-{secrets.token_hex(16)}"
        count = len(self.nodes)
        # Without --force, nodes that share a /tmp would refuse each other's copy. It keeps the file's mode, 0600.
        sent = _start(["sbcast", "--force", "--preserve", str(parcel), there], subprocess.PIPE)
        said, _ = sent.communicate()
        if sent.returncode:
            raise DeploymentError(f"sbcast failed: {said.decode(errors='replace').strip()[-500:]}")
        command = ["srun", f"--nodes={count}", f"--ntasks={count}", *_SRUN_OPTIONS, "--job-name=rdmalab"]
        with tempfile.NamedTemporaryFile(prefix="srun-", dir=self._folder) as log:
            step = _start([*command, self._python, there, "--in-job"], log.fileno())
            assert step.stdin
            with step.stdin:
                return self._await_answers(step, Path(log.name))

    def _await_answers(self, step: subprocess.Popen[bytes], log: Path) -> str:
        deadline = time.monotonic() + self._timeout_s
        while True:
            is_over = step.poll() is not None or time.monotonic() > deadline
            printed = log.read_text(errors="replace")
            heard = {node for node, _ in answers_in(printed)}
            heard.update(node for nodes in _TASK_FAILED.findall(printed) for node in host_list(nodes))
            self._on_answers(len(heard))
            if is_over or heard.issuperset(self.nodes):
                return printed
            time.sleep(_LOOK_S)


def _start(command: list[str], output: int) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd="/",
            start_new_session=True,
        )
    except FileNotFoundError:
        raise DeploymentError(f"rdmalab_launcher=slurm needs Slurm's {command[0]} on the PATH.") from None
