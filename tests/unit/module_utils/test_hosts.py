import os
import sys

import pytest
from _rdmalab.deploy import compiler, wheels
from _rdmalab.errors import RdmalabError
from _rdmalab.launch import DaemonFolder

from plugins.module_utils import _kind, _route
from plugins.module_utils._daemon import Daemon, state_root
from plugins.module_utils._errors import DeploymentError
from plugins.module_utils._kind import choose_python


def test_modules_and_daemons_name_the_same_files(tmp_path):
    ours = Daemon("follower", "a", {"RDMALAB_STATE_DIR": str(tmp_path / "state")})
    theirs = DaemonFolder(ours.path)
    for name in ("settings", "lock", "ready", "failed", "log", "keys", "credentials"):
        assert getattr(ours, name) == getattr(theirs, name)


def test_a_stale_pid_is_never_signalled(tmp_path):
    daemon = Daemon("follower", "a", {"RDMALAB_STATE_DIR": str(tmp_path / "state")})
    with daemon.exclusively():
        daemon.lock.touch()
        (daemon.path / "started.json").write_text(f'{{"pid": {os.getpid()}}}')
        assert daemon.stop() is False


@pytest.mark.parametrize("name", ["open", "link"])
def test_keys_go_only_in_a_private_folder(tmp_path, name):
    (tmp_path / "private").mkdir(mode=0o700)
    (tmp_path / "link").symlink_to("private")
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o755)
    with pytest.raises(DeploymentError, match="0700"):
        state_root({"RDMALAB_STATE_DIR": str(tmp_path / name)})


@pytest.mark.parametrize(
    ("client", "chosen"), [("192.0.2.1", "192.0.2.1"), ("192.0.2.9", None), ("127.0.0.1", None)]
)
def test_a_jump_host_is_not_taken_for_the_control_node(monkeypatch, client, chosen):
    monkeypatch.setenv("SSH_CONNECTION", f"{client} 50000 192.0.2.2 22")
    assert _route.leader_address("another machine", ["192.0.2.1"]) == chosen
    assert _route.leader_address(_route.network_identity(), []) == "127.0.0.1"


def test_an_old_python_is_refused_by_its_version(tmp_path):
    python = tmp_path / "python"
    python.write_text("""#!/bin/sh\necho '["3.8", "x86_64", "2.31", 1]'\n""")
    python.chmod(0o700)
    with pytest.raises(DeploymentError, match=r"is Python 3\.8.*rdmalab_python"):
        choose_python(str(python), os.environ)


@pytest.mark.parametrize("version", ["3.9", "3.12"])
def test_the_system_python_with_pyverbs_is_found_by_its_versioned_name(tmp_path, monkeypatch, version):
    for name, has_pyverbs in (("python3", 0), ("python3-config", 1), (f"python{version}", 1)):
        (tmp_path / name).write_text(
            f"""#!/bin/sh\necho '["{version}", "x86_64", "2.34", {has_pyverbs}]'\n"""
        )
        (tmp_path / name).chmod(0o700)
    monkeypatch.setattr(_kind, "SYSTEM_BIN", tmp_path)
    assert choose_python(None, {})[0] == str(tmp_path / f"python{version}")


def test_pyverbs_is_found_through_the_followers_environment(tmp_path):
    (tmp_path / "pyverbs").mkdir()
    assert choose_python(sys.executable, {"PYTHONPATH": str(tmp_path)})[1].pyverbs
    assert not choose_python(sys.executable, {})[1].pyverbs


def test_no_wheel_may_need_a_newer_glibc_than_the_hosts():
    tags = wheels.platform_tags("aarch64", "2.28")
    assert (tags[0], tags[-1]) == ("manylinux_2_28_aarch64", "manylinux2014_aarch64")
    assert "manylinux_2_17_aarch64" in tags


def test_a_folder_without_the_wheels_gives_the_command_that_fills_it(tmp_path):
    with pytest.raises(RdmalabError, match=r"pip download .*--python-version 3\.9 .*aarch64.*grpcio"):
        wheels.fetch(tmp_path, "3.9", "aarch64", "2.28", tmp_path)


def test_an_engine_is_not_sent_to_an_older_glibc():
    library = b"\0GLIBC_2.2.5\0GLIBC_2.34\0"
    assert [compiler.loads_with(library, glibc) for glibc in ("2.4", "2.28", "2.34")] == [False, False, True]


def test_a_missing_header_or_compiler_names_the_package(tmp_path, monkeypatch):
    with pytest.raises(RdmalabError, match="libibverbs-dev"):
        compiler.compile_engine(tmp_path / "engine.so", True, ["-nostdinc", "-include", "infiniband/verbs.h"])
    monkeypatch.setenv("CC", "none")
    with pytest.raises(RdmalabError, match="install gcc"):
        compiler.compile_engine(tmp_path / "engine.so", False)
