"""`rdmalab_launcher=slurm`, on three real slurmd daemons that share this machine."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from support.playbooks import TINY, wait_until
from support.slurm import slurm_cluster

NODES = ["n1", "n2", "n3"]
SCAN = {"rdmalab_benchmark": {"traffic": [{"pattern": "scan", "duration": "200ms", "warmup": "50ms"}]}}
# Each notes its call, and the mode of any file that it is given. `ssh` must never be needed.
WRAPPER = """#!/bin/sh
echo "{name} $*" >>{log}
for word; do [ -f "$word" ] && stat -c "mode %a %n" "$word" >>{log}; done
exec {real} "$@"
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with slurm_cluster(tmp_path_factory.mktemp("cluster") / "slurm", NODES, run_jobs=True) as running:
        yield running


class Job:
    def __init__(self, slurm, user, *arguments, **variables):
        self.slurm, self.output, self.calls = slurm, user.folder / "job.log", user.folder / "calls"
        tools = user.folder / "tools"
        tools.mkdir()
        for name, real in (("sbcast", "/usr/bin/sbcast"), ("srun", "/usr/bin/srun"), ("ssh", "false")):
            (tools / name).write_text(WRAPPER.format(name=name, real=real, log=self.calls))
            (tools / name).chmod(0o755)
        variables = {
            "rdmalab_launcher": "slurm",
            "rdmalab_transport": "tcp",
            "rdmalab_results_dir": str(user.results_dir),
            **variables,
        }
        inventory = user.write("allocation.yml", {"plugin": "rdmalab.bench.slurm_allocation"})
        command = [
            "ansible-playbook",
            "run_benchmark.yml",
            "-i",
            inventory,
            *arguments,
            "-e",
            json.dumps(variables),
        ]
        submitted = subprocess.run(
            [
                "sbatch",
                "--parsable",
                "--nodes=3",
                f"--output={self.output}",
                "--wrap",
                shlex.join(map(str, command)),
            ],
            env={
                **user.environment,
                **slurm.variables,
                "PATH": f"{tools}:{user.bin_dir}:{user.environment['PATH']}",
            },
            cwd=user.cwd,
            capture_output=True,
            text=True,
            check=True,
        )
        self.id = submitted.stdout.strip()

    def wait(self):
        wait_until(lambda: not self.slurm.call("squeue", "--noheader"), "the job has ended")
        return self.output.read_text()

    @property
    def parcel(self):
        (sent,) = [line for line in self.calls.read_text().splitlines() if line.startswith("sbcast ")]
        return Path(sent.split()[-1])


def assert_nothing_is_left(user, job):
    user.leaves_nothing()
    assert not job.parcel.exists()
    assert [path.name for path in user.state.iterdir() if not path.name.endswith("-leader")] == []


def test_one_sbcast_and_one_srun_start_a_scan(slurm, user):
    job = Job(slurm, user, **SCAN)
    output = job.wait()
    assert user.results()["coverage"]["ports_tested"] == 3, output
    calls = job.calls.read_text()
    assert [line.split()[0] for line in calls.splitlines()] == ["sbcast", "mode", "srun", "mode"]
    assert calls.count("mode 600 ") == 2
    assert "PRIVATE KEY" not in calls + output
    assert_nothing_is_left(user, job)


def test_nothing_is_left_after_scancel(slurm, user):
    job = Job(slurm, user, rdmalab_benchmark="burn_in", rdmalab_set="rate=100/s,size=1KiB,duration=1h")
    wait_until(lambda: job.output.exists() and "b/s" in job.output.read_text(), "the traffic runs")
    assert not job.parcel.exists()
    slurm.call("scancel", job.id)
    job.wait()
    assert_nothing_is_left(user, job)


def test_hosts_outside_the_job_and_nodes_outside_the_play_cost_the_others_nothing(slurm, user):
    more = user.write("more.yml", {"followers": {"hosts": {"elsewhere": {}}}})
    job = Job(slurm, user, "-i", more, "--limit", "n1,n2,elsewhere", **SCAN)
    assert "not a node of this Slurm job" in " ".join(job.wait().split())
    assert user.results()["coverage"]["ports_tested"] == 2
    assert_nothing_is_left(user, job)


def test_outside_a_job_it_says_so(user):
    user.play("run_benchmark.yml", rdmalab_launcher="slurm", **TINY).fails().says("works only in a Slurm job")
    user.leaves_nothing()
