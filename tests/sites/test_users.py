"""Ordinary users of one machine, each with the default folders."""

import contextlib
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from _rdmalab.deploy.wheels import REQUIREMENTS
from sites.machine import need_program, need_root, run_playbooks_under
from sites.pythons import make_venv, pip
from support.playbooks import User, copy_of_the_clone
from support.workloads import flow_ops, passed

# Any other may be in a home folder, where other users cannot run it.
SYSTEM_PYTHON = "/usr/bin/python3"
ENDLESS = {"duration": "10min", "traffic": [{"rate": "100/s"}]}


@pytest.fixture(scope="module")
def public():
    """What an administrator installs for everyone: Ansible, the collection, wheels and inventories."""
    need_root("make two users")
    with tempfile.TemporaryDirectory(prefix="rdmalab-site-", dir="/tmp") as name:
        folder = Path(name)
        copy_of_the_clone(folder / "clone")
        make_venv(SYSTEM_PYTHON, folder / "venv", "ansible-core", "pip")
        pip("--python", folder / "venv", "download", "--quiet", "--dest", folder / "wheels", *REQUIREMENTS)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield folder


class Account(User):
    def __init__(self, public, name):
        entry = pwd.getpwnam(name)
        super().__init__(public / name, public / "clone", None, public / "venv" / "bin")
        self.home, self.state = Path(entry.pw_dir), Path(f"/tmp/rdmalab-{entry.pw_uid}")
        self.uid, self.results_dir = entry.pw_uid, self.home / "results"
        self.environment = {"HOME": entry.pw_dir, "USER": name, "PATH": os.defpath, "LANG": "C.UTF-8"}
        self._become = [
            need_program("setpriv"),
            f"--reuid={name}",
            f"--regid={entry.pw_gid}",
            "--clear-groups",
        ]
        self.folder.mkdir()
        run_playbooks_under(self, *self._become)

    def run(self, *arguments, **variables):
        return super().run(*arguments, rdmalab_wheels=str(self.cwd.parent / "wheels"), **variables)

    def can_read(self, path):
        return subprocess.run([*self._become, "test", "-r", path], check=False).returncode == 0


@contextlib.contextmanager
def new_account(public):
    name = f"rdmalab-{secrets.token_hex(4)}"
    home = public / f"home-{name}"
    subprocess.run(
        [need_program("useradd"), "--system", "--create-home", "--home-dir", home, name], check=True
    )
    with contextlib.ExitStack() as undo:
        # Forced, since daemons that have just been killed may not have been reaped.
        undo.callback(subprocess.run, [need_program("userdel"), "--force", name], check=True)
        home.chmod(0o755)
        account = Account(public, name)
        assert not account.state.exists(), f"an earlier user with this uid left {account.state}: remove it"
        undo.callback(shutil.rmtree, account.state, ignore_errors=True)
        undo.callback(account.clean_up)
        yield account


@pytest.fixture
def first(public):
    with new_account(public) as account:
        yield account


@pytest.fixture
def second(public):
    with new_account(public) as account:
        yield account


def test_two_users_of_one_inventory_neither_wait_for_nor_stop_nor_read_each_other(first, second):
    site = ("--limit", "rack_a")
    # With an address, each leader wants the default port.
    route = {"rdmalab_leader_address": "127.0.0.1", "rdmalab_transport": "tcp"}
    endless = first.run(*site, **route, rdmalab_benchmark=ENDLESS).says("experiment 1 of 1")
    daemons, keys = first.processes(), first.key_files()
    assert len(daemons) == 3
    assert {(first.can_read(key), second.can_read(key)) for key in keys} == {(True, False)}

    second.run(*site, **route, rdmalab_keep=True).passes()
    assert passed(second.results())["traffic"][0]["ops"] == 100
    second.play("playbooks/teardown.yml", *site, rdmalab_force=True).passes()
    second.leaves_nothing()

    assert endless.process.poll() is None
    assert first.processes() == daemons


def test_no_key_goes_in_a_folder_that_another_user_made(first, second):
    first.state.mkdir()
    first.state.chmod(0o777)
    os.chown(first.state, second.uid, -1)

    first.run("--limit", "rack_a").fails().says(str(first.state)).says("RDMALAB_STATE_DIR")
    assert not list(first.state.iterdir())


def test_hosts_fill_one_home_at_once_and_keep_no_state_there(first):
    first.run(rdmalab_transport="tcp", rdmalab_keep=True).passes()

    (entry,) = passed(first.results())["traffic"]
    assert {host for flow in flow_ops(entry) for host in flow} == {
        f"node0{number}" for number in (1, 2, 3, 4)
    }
    deployed = first.home / ".cache" / "rdmalab" / "host"
    parts = sorted(path for path in deployed.iterdir() if path.is_dir())
    assert [part.name.partition("-")[0] for part in parts] == ["engine", "program", "wheels"]
    state = {path.name for path in first.state.glob("*/*")}
    assert {"lock", "keys", "ready.json"} <= state
    assert not [path for path in first.home.rglob("*") if path.name in state]

    # Another lab of the same home must not take the files from under this one.
    other = first.inventory({"other": {}}, ansible_python_interpreter=SYSTEM_PYTHON)
    first.play("playbooks/teardown.yml", "-i", other).passes()
    assert all(part.exists() for part in parts)
    first.play("playbooks/teardown.yml").passes()
    assert not any(part.exists() for part in parts)
    first.leaves_nothing()
