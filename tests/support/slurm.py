"""A real Slurm on loopback, with its own configuration, munge key and ports.

with slurm_cluster(tmp_path / "slurm", ["gpu1", "gpu2"]) as slurm:
    user.environment.update(slurm.variables)
    user.play("playbooks/drain.yml").passes()
    assert list(slurm.drained()) == ["gpu2"]
"""

import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from .ibsim import program
from .playbooks import wait_until
from .services import free_ports, listens, serving

_SETTINGS = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket={munge}
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmdSpoolDir={folder}/spool-%n
PlugStackConfig={folder}/no-plugins
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SlurmdTimeout=0
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
{more}
{nodes}
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "SBATCH"))},
            **self.variables,
        }

    def call(self, name, *arguments):
        done = subprocess.run(
            [program(name), *arguments], env=self.environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def update(self, node, state, reason=None):
        self.call(
            "scontrol", "update", f"NodeName={node}", f"State={state}", *[f"Reason={reason}"] * bool(reason)
        )

    def drained(self):
        """The reason of each node that is drained or down, as `sinfo -R` gives it."""
        lines = self.call("sinfo", "--list-reasons", "--Node", "--noheader", "--format=%N %E").splitlines()
        return dict(line.split(" ", 1) for line in lines)


@contextlib.contextmanager
def slurm_cluster(folder, nodes, run_jobs=False, settings=""):
    """With `run_jobs`, each node has a slurmd. Draining needs none. `settings` go in slurm.conf."""
    host = socket.gethostname()
    # Slurm binds to the address of the machine's name, so this is all that keeps it on loopback.
    assert socket.gethostbyname(host).startswith("127."), f"/etc/hosts must give {host} a loopback address."
    address = socket.gethostbyname(host)
    (folder / "state").mkdir(parents=True)
    slurm = Slurm(folder)
    # A node is UNKNOWN until its slurmd registers, and Slurm gives an error for resuming such a node.
    state = "UNKNOWN" if run_jobs else "IDLE"
    port, *node_ports = free_ports(1 + len(nodes))
    with contextlib.ExitStack() as stack:
        # The path of a socket must be short.
        munge = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="munge"))) / "socket"
        lines = [
            f"NodeName={node} NodeHostname={host} NodeAddr={address} Port={its} CPUs=1 State={state}"
            for node, its in zip(nodes, node_ports)
        ]
        (folder / "slurm.conf").write_text(
            _SETTINGS.format(
                host=host.partition(".")[0],
                address=address,
                port=port,
                user=getpass.getuser(),
                munge=munge,
                folder=folder,
                more=settings,
                nodes="\n".join(lines),
            )
        )

        def start(log, *command, ready):
            stack.enter_context(serving(folder / log, *command, ready=ready, environment=slurm.environment))

        key = munge.with_name("key")
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        munge.parent.chmod(0o755)
        files = [f"--{name}-file={munge.with_name(name)}" for name in ("key", "pid", "seed")]
        start("munged.log", "munged", "--foreground", f"--socket={munge}", *files, ready=munge.exists)
        start("slurmctld.log", "slurmctld", "-D", "-c", ready=lambda: listens(port, address))
        if run_jobs:
            for node, its in zip(nodes, node_ports):
                start(
                    f"slurmd-{node}.log",
                    "slurmd",
                    "-D",
                    "-N",
                    node,
                    ready=lambda its=its: listens(its, address),
                )
            wait_until(
                lambda: slurm.call("sinfo", "--noheader", "--format=%T") == "idle\n", "every node is idle"
            )
            stack.callback(_end_jobs, slurm)
        yield slurm


def _end_jobs(slurm):
    slurm.call("scancel", "--partition=all")
    wait_until(lambda: not slurm.call("squeue", "--noheader"), "no job is left")
