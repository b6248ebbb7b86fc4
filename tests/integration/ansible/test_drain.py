"""The drain playbook, against a real slurmctld. tests/sites/test_slurm.py has the rarer cases."""

import dataclasses

from support.faulty_runs import HOSTS, scan_results, stored
from support.slurm import slurm_cluster

AWKWARD = """It's "slow" {{ 6 * 7 }} $(echo x) `y` [a@b] State=RESUME é"""


def test_bad_hosts_are_drained_and_resumed_and_no_others(user):
    failed = scan_results("gpu2", "gpu3", "gpu5")
    findings = tuple(
        dataclasses.replace(one, message=f"{AWKWARD}\n{one.hosts[0]}") for one in failed.findings if one.hosts
    )
    stored(dataclasses.replace(failed, findings=findings), user.results_dir / "latest")

    with slurm_cluster(user.folder / "slurm", HOSTS) as slurm:
        user.environment.update(slurm.variables)
        slurm.update("gpu5", "DRAIN", "new disk")
        user.play("playbooks/drain.yml").fails().says("rdmalab_drain_limit=25%")
        user.play("playbooks/drain.yml", "--check", rdmalab_drain_limit="25%").passes().says(
            "Would drain gpu3"
        )
        assert slurm.drained() == {"gpu5": "new disk"}

        user.play("playbooks/drain.yml", rdmalab_drain_limit="25%").passes().says("{{ 6 * 7 }}").says(
            "changed=1"
        )
        reason = f"rdmalab: {AWKWARD} HOST (run of 2023-11-14T22:13:20Z, acceptance)"
        assert slurm.drained() == {"gpu5": "new disk"} | {
            one: reason.replace("HOST", one) for one in HOSTS[1:3]
        }

        slurm.update("gpu2", "DRAIN", "mine now")
        retest = stored(scan_results(hour=1), user.results_dir / "retest")
        user.play("playbooks/drain.yml", rdmalab_run=retest).passes().says("Resumed gpu3")
        assert slurm.drained() == {"gpu2": "mine now", "gpu5": "new disk"}
