"""Molecule's `rxe` scenario, which tests/molecule holds."""

import os
import subprocess

import pytest
from support.playbooks import BIN, ROOT

from lab.lab import DIR_VARIABLE


@pytest.mark.timeout(1200)
def test_the_roles_converge_once_and_a_run_agrees_with_the_kernels_counters(cluster, user):
    """The scenario starts daemons of its own, from the files that `cluster` has put on the hosts."""
    environment = {
        **user.environment,
        "PATH": f"{BIN}:{os.environ['PATH']}",
        DIR_VARIABLE: str(cluster.lab.folder),
        "MOLECULE_EPHEMERAL_DIRECTORY": str(user.folder / "molecule"),
    }
    command = [BIN / "molecule", "test", "--scenario-name", "rxe"]
    subprocess.run(command, cwd=ROOT / "tests", env=environment, stdin=subprocess.DEVNULL, check=True)
    user.leaves_nothing()
