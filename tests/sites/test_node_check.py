"""The node check's guide, on the real libmlx5 with no card, and under a real slurmd."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support import manual
from support.mlx5 import mlx5_environment
from support.playbooks import wait_until
from support.slurm import slurm_cluster

GUIDE = "docs/guides/node-check.md"
NODES = ("gpu01", "gpu02")
# The stand-in's rates are those of this machine's processor, so the scan must allow any rate and much noise.
SCAN = "rdmalab_benchmark=acceptance -e rdmalab_set=floor=1Mb/s,sensitivity=90%,duration=0.2s"

pytestmark = pytest.mark.timeout(1800)


def check(user, node, *arguments):
    """With nothing in its environment, and from a folder that it must not import from."""
    (user.folder / "argparse.py").write_text("raise SystemExit(0)")
    command = [user.folder / node / "bin/rdmalab-node-check", "--state", user.folder / "counters", *arguments]
    return subprocess.Popen(
        command, env={"PATH": os.defpath}, cwd=user.folder, stdout=subprocess.PIPE, text=True
    )


def answer(process):
    return process.communicate(timeout=120)[0].strip(), process.returncode


def plant(user, node, fault):
    file = user.folder / node / "sys" / fault
    file.touch()
    return file


def test_the_guide(user, clone):
    manual.install(user, clone)
    hosts = {
        node: {
            "rdmalab_environment": mlx5_environment(user.folder / node, devices=2),
            "rdmalab_prefix": str(user.folder / node),
        }
        for node in NODES
    }
    user.inventory(hosts, rdmalab_transport="verbs", rdmalab_python="/usr/bin/python3", ansible_become=False)
    install, try_it, remove = manual.commands(GUIDE)
    user.type(install).fails().says("No scan in").says("found gpu01 good")
    user.type(f"ansible-playbook rdmalab.bench.run_benchmark -i hosts.yml -e {SCAN}").passes()
    user.type(f"{install} --check").passes().says("changed=1")
    assert not (user.folder / "gpu01/lib").exists()
    user.type(install).passes().says("changed=1")
    assert "changed=1" not in user.type(install).passes().words
    user.type("ansible-playbook rdmalab.bench.teardown -i hosts.yml").passes()
    user.type(f"PATH=$PATH:{user.folder}/gpu01/bin {try_it}").passes().says("2 ports as accepted")
    installed = [path for path in (user.folder / "gpu01/lib").rglob("*") if not path.name.startswith(".")]
    assert [path for path in installed if not path.stat().st_mode & 0o004] == []

    assert {answer(copy)[1] for copy in [check(user, "gpu01", "--loopback") for _ in range(8)]} == {0}
    stuck = plant(user, "gpu01", "stuck1")
    assert answer(check(user, "gpu01", "--timeout=3")) == (
        "rdmalab-node-check: the RDMA devices did not answer within 3 s",
        1,
    )
    stuck.unlink()
    assert answer(check(user, "gpu01", "--timeout=soon"))[1] == 2

    down = drains_under_slurm(user)
    textfile = user.folder / "check.prom"
    report, _ = answer(check(user, "gpu02", "--json", "--textfile", textfile))
    assert [(one["device"], one["symptom"]) for one in json.loads(report)["faults"]] == [("mlx5_1", "down")]
    subprocess.run(["promtool", "check", "metrics"], input=textfile.read_bytes(), check=True)
    down.unlink()

    user.type(remove).passes()
    assert [path for node in NODES for path in (user.folder / node).glob("*/rdmalab-node-check")] == []


def drains_under_slurm(user):
    """The nodes are all this machine, so each has its own prefix. The script also notes how each check ended."""
    script, settings = ("\n".join(manual.commands(GUIDE, language)) for language in ("bash", "ini"))
    own = f"export SLURM_CONF={user.folder}/slurm/slurm.conf\nPATH={user.folder}/$SLURMD_NODENAME/bin"
    ran = f'\necho "$reason" >> {user.folder}/$SLURMD_NODENAME/checks\n'
    health = user.write("rdma-health", script.replace("PATH=/usr/local/bin", own) + ran)
    health.chmod(0o755)
    settings = settings.replace("/usr/local/sbin", str(user.folder)).replace("=300", "=2")

    def checks(node):
        log = Path(user.folder, node, "checks")
        return log.read_text().splitlines() if log.exists() else []

    with slurm_cluster(user.folder / "slurm", NODES, run_jobs=True, settings=settings) as slurm:
        wait_until(lambda: all(map(checks, NODES)), "each node has been checked")
        assert slurm.drained() == {}
        down, before = plant(user, "gpu02", "down1"), len(checks("gpu01"))
        wait_until(lambda: slurm.drained() and len(checks("gpu01")) > before, "a node is drained")
        assert slurm.drained() == {"gpu02": checks("gpu02")[-1]}
        assert slurm.drained()["gpu02"].startswith("rdmalab-node-check: mlx5_1:1 is down (Polling).")
    assert all("2 ports as accepted" in line for line in checks("gpu01"))
    return down
