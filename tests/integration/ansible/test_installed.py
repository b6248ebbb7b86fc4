"""The collection away from its clone, with only the oldest ansible-core that we claim.

tests/sites/test_versions.py installs it from git, with the newest too.
"""

import subprocess
import sys
import tarfile

from support.playbooks import TABLE_HEADING, TINY


def galaxy(user, *arguments):
    command = [user.bin_dir / "ansible-galaxy", "collection", *arguments]
    subprocess.run(command, cwd=user.folder, env=user.environment, stdin=subprocess.DEVNULL, check=True)


def tarball(user, clone):
    galaxy(user, "build", clone)
    (built,) = user.folder.glob("rdmalab-bench-*.tar.gz")
    with tarfile.open(built) as archive:
        assert not [
            name for name in archive.getnames() if name.startswith(("tests", "playbooks/collections"))
        ]
    return built


def test_the_installed_playbook_prints_one_table(user, clone):
    venv, core = user.folder / "venv", "ansible-core==2.16.*"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", venv, "install", "--quiet", core], check=True)
    user.bin_dir, user.cwd = venv / "bin", user.folder
    galaxy(user, "install", tarball(user, clone))
    installed = user.folder / "ansible/collections/ansible_collections/rdmalab/bench"

    inventory = installed / "inventories" / "localhost"
    play = user.play("rdmalab.bench.run_benchmark", "-i", inventory, "--limit", "rack_a", **TINY).passes()
    assert play.output.count(TABLE_HEADING) == 1
    assert user.results()["version"]
    user.leaves_nothing()
