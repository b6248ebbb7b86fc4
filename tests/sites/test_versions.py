"""The oldest and the newest Python and ansible-core that we claim."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from sites.pythons import find_python, make_venv, pip
from support.playbooks import ROOT, TABLE_HEADING, TINY
from support.workloads import flow_ops, passed


def test_a_follower_on_python_3_9_works_with_a_newer_one(user):
    old = find_python("3.9")
    hosts = {
        "old": {"ansible_python_interpreter": old, "rdmalab_python": old},
        "new": {"rdmalab_python": sys.executable},
    }
    traffic = [
        {"name": "mix", "pattern": "ring", "ops": [{"op": "write"}, {"op": "read"}, {"op": "send"}]},
        {"name": "pingpong", "pattern": "pingpong"},
        {"name": "broadcast", "pattern": "broadcast"},
    ]
    benchmark = {"traffic": [{**entry, "count": 60, "validate": True} for entry in traffic]}
    user.run("-i", user.inventory(hosts), rdmalab_benchmark=benchmark, rdmalab_keep=True).passes()

    mix, *others = passed(user.results())["traffic"]
    assert flow_ops(mix) == {("old", "new"): 60, ("new", "old"): 60}
    assert all(entry["ops"] for entry in others)
    (pid,) = (pid for pid, log in user.processes().items() if "-old-" in log)
    assert "cygrpc.cpython-39-" in Path(f"/proc/{pid}/maps").read_text()


def oldest_core():
    claim = yaml.safe_load((ROOT / "meta" / "runtime.yml").read_text())["requires_ansible"]
    return find_python("3.10", "3.11", "3.12"), claim.removeprefix(">=")


def newest_core():
    """Left to itself, pip would quietly settle for the newest that the tests' own Python can run."""
    listing = pip("index", "versions", "--ignore-requires-python", "ansible-core")
    return find_python("3.13", "3.14"), re.search(r"\((.+)\)", listing)[1]


@pytest.mark.parametrize("choose", [oldest_core, newest_core])
def test_the_table_prints_once_and_no_key_ever_does(user, clone, choose):
    python, version = choose()
    user.bin_dir = make_venv(python, user.folder / "venv", f"ansible-core=={version}", "pip")
    inventory = ("-i", user.inventory({"a": {}, "b": {}}, ansible_python_interpreter=python))

    user.environment["ANSIBLE_CALLBACKS_ENABLED"] = "rdmalab.bench.results"
    from_the_clone = user.run(*inventory, "-vvvv").passes()

    del user.environment["ANSIBLE_CALLBACKS_ENABLED"]
    user.cwd = user.folder
    install = [user.bin_dir / "ansible-galaxy", "collection", "install", f"git+{clone.as_uri()}"]
    subprocess.run(install, cwd=user.cwd, env=user.environment, stdin=subprocess.DEVNULL, check=True)
    installed = user.play("rdmalab.bench.run_benchmark", *inventory, "-vvvv", **TINY).passes()

    for play in (from_the_clone, installed):
        assert f"[core {version}]" in play.output
        assert play.output.count(TABLE_HEADING) == 1
        assert "PRIVATE KEY" not in play.output
        assert not re.findall(r"\[(?:DEPRECATION )?WARNING\].*", play.output)
    assert passed(user.results())["traffic"][0]["ops"] == 100
    user.leaves_nothing()
