"""The manual's batch job, and the drain playbook's rarer cases, on a real Slurm."""

import json
import re
import sys

import pytest
from support.faulty_runs import HOSTS, scan_results, stored
from support.playbooks import BIN, ROOT, TINY, wait_until
from support.slurm import slurm_cluster

EXAMPLES = dict(
    re.findall(r"```\w+\n(?:#!.*\n)?# (\S+)\n((?s:.*?))```", (ROOT / "docs/slurm.md").read_text())
)
NODES = ["gpu08", "gpu09", "gpu10", "gpu11", "gpu13"]


@pytest.fixture
def slurm(user):
    with slurm_cluster(user.folder / "slurm", HOSTS) as slurm:
        user.environment.update(slurm.variables)
        yield slurm


def submit(user, slurm, *arguments):
    """Run a job to its end, with the user's environment and the collection installed, and return its output."""
    slurm.environment.update(user.environment)
    slurm.environment["PATH"] = f"{BIN}:{user.environment['PATH']}"
    installed = user.folder / "ansible/collections/ansible_collections/rdmalab"
    installed.mkdir(parents=True)
    (installed / "bench").symlink_to(user.cwd)
    output = user.folder / "job.out"
    slurm.call("sbatch", f"--chdir={user.folder}", f"--output={output}", *arguments)
    wait_until(lambda: not slurm.call("squeue", "--noheader"), "the job has ended")
    return output.read_text()


def test_the_manuals_job_runs_on_the_nodes_that_it_was_given(user):
    user.write("allocation.yml", EXAMPLES["allocation.yml"])
    script = user.write("check-fabric.sh", "#!/bin/sh\n" + EXAMPLES["check-fabric.sh"])
    # All the nodes are this machine, whose loopback is too uneven for a scan to pass.
    script.write_text(script.read_text().replace("=acceptance", "=smoke"))
    (user.folder / "group_vars").mkdir()
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    user.write("group_vars/followers.yml", {**local, "rdmalab_transport": "tcp"})
    with slurm_cluster(user.folder / "slurm", NODES, run_jobs=True) as slurm:
        output = submit(user, slurm, "--exclude=gpu10", script)
        assert "JobState=COMPLETED" in slurm.call("scontrol", "show", "job", "1"), output
    results = json.loads((user.results_dir / "job-1/latest/results.json").read_text())
    assert (results["status"], results["followers"]) == ("passed", ["gpu08", "gpu09", "gpu11", "gpu13"])


def test_a_heterogeneous_job_gives_all_its_nodes_with_their_racks(user):
    user.write(
        "allocation.yml", EXAMPLES["allocation.yml"] + "compose: {ansible_host: inventory_hostname ~ '-m'}"
    )
    user.write("topology.conf", "SwitchName=leaf Nodes=gpu[08-13]\n")
    user.write("racks.yml", {"plugin": "rdmalab.bench.slurm_topology", "path": "topology.conf"})
    command = "ansible-inventory -i racks.yml -i allocation.yml --list --output listed.json"
    script = user.write(
        "job.sh", f"#!/bin/sh\n#SBATCH -w gpu[09-10]\n#SBATCH hetjob\n#SBATCH -w gpu13\n{command}\n"
    )
    with slurm_cluster(user.folder / "slurm", NODES, run_jobs=True) as slurm:
        assert "WARNING" not in submit(user, slurm, script)
    listed = json.loads(
        (user.folder / "listed.json").read_text(), object_hook=lambda one: one.get("__ansible_unsafe", one)
    )
    assert listed["followers"]["hosts"] == ["gpu09", "gpu10", "gpu13"]
    assert listed["_meta"]["hostvars"]["gpu13"] == {"ansible_host": "gpu13-m", "rdmalab_rack": "leaf"}


def test_outside_a_job_nothing_runs_even_beside_another_inventory(user):
    user.environment = {
        name: value for name, value in user.environment.items() if not name.startswith("SLURM")
    }
    allocation = user.write("allocation.yml", EXAMPLES["allocation.yml"])
    other = user.write("other.ini", "bystander ansible_connection=local\n")
    user.run("-i", other, "-i", allocation).fails().says("not a Slurm job").says("There are no followers")


def test_a_real_retest_resumes_the_node_and_a_preflight_does_not(user, slurm):
    inventory = ("-i", user.inventory({name: {} for name in HOSTS[:2]}))
    user.run(*inventory).passes()
    # Loopback has no cable to spoil, so the fault is written into the results.
    results, first = user.results(), (user.results_dir / "latest").resolve()
    results["findings"] = [
        {"kind": "host", "severity": "error", "message": "Slow.", "hosts": ["gpu2"], "experiment": 0}
    ]
    results["verdicts"][1].update(verdict="bad", reason="Slow.")
    (first / "results.json").write_text(json.dumps(results))
    user.play("playbooks/drain.yml", *inventory).passes().says("changed=1")
    user.play("playbooks/drain.yml", *inventory).passes().says("changed=0")

    user.play("playbooks/preflight.yml", *inventory).passes()
    user.play("playbooks/drain.yml", *inventory).passes().says("is open")
    user.run(*inventory, rdmalab_retest=str(first), **TINY).passes()
    user.play("playbooks/drain.yml", *inventory, "--check").passes().says("Would resume gpu2")
    assert list(slurm.drained()) == ["gpu2"]
    user.play("playbooks/drain.yml", *inventory, rdmalab_slurm_host="gpu1").passes().says("Resumed gpu2")
    assert slurm.drained() == {}


def test_a_node_that_went_down_for_its_repair_is_resumed_too(user, slurm):
    stored(scan_results("gpu2"), user.results_dir / "latest")
    user.play("playbooks/drain.yml").passes()
    slurm.update("gpu2", "DOWN", slurm.drained()["gpu2"])
    retest = stored(scan_results(hour=1), user.results_dir / "retest")
    user.play("playbooks/drain.yml", rdmalab_run=retest).passes()
    assert slurm.drained() == {}


def test_a_bad_host_that_slurm_lacks_fails_the_play_after_the_others_are_drained(user, slurm):
    slow = ("gpu2.example.org", "gpu[3-4]")
    stored(scan_results(*slow, hosts=(*HOSTS[2:], *slow)), user.results_dir / "latest")
    user.play("playbooks/drain.yml").fails().says("found gpu[3-4] bad, but no single node")
    assert list(slurm.drained()) == ["gpu2"]


def test_what_stops_a_drain_is_named(user, slurm):
    user.play("playbooks/drain.yml").fails().says("rdmalab_run: there is no")
    stored(scan_results("gpu2"), user.results_dir / "latest")
    user.play("playbooks/drain.yml", rdmalab_drain_limit="0.5").fails().says("rdmalab_drain_limit: ")
    user.environment["SLURM_CONF"] = str(user.write("empty.conf", "ClusterName=none\n"))
    user.play("playbooks/drain.yml").fails().says("`scontrol --all show nodes` failed")
    assert slurm.drained() == {}
