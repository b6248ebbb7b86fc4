"""A follower's key on its way to the host, which is when a command line or a log could catch it."""

import base64
import re

import pytest
from sites.machine import need_program, run_playbooks_under

# Every P-256 key in PKCS #8 starts so, with or without its PEM heading.
KEY_START = base64.b64encode(bytes.fromhex("308187020100301306072a8648ce3d0201")[:15]).decode()
# Modules log their arguments on the host. This sends that to a file, whatever logger the machine has.
SYSLOG_TO_FILE = """
import sys, syslog
sys.modules["systemd"] = None
syslog.syslog = lambda _, message: print(message, file=open({path!r}, "a"), flush=True)
"""


@pytest.mark.parametrize("pipelining", ["true", "false"])
def test_no_command_line_environment_log_or_file_left_behind_has_a_key(user, pipelining):
    commands, log = user.folder / "commands", user.folder / "ansible.log"
    user.environment.update(ANSIBLE_PIPELINING=pipelining, ANSIBLE_LOG_PATH=str(log))
    syslog = user.folder / "syslog"
    user.write("sitecustomize.py", SYSLOG_TO_FILE.format(path=str(syslog)))
    user.environment["PYTHONPATH"] = str(user.folder)
    every_exec = ("-f", "--seccomp-bpf", "-v", "-s", "1000000", "-e", "trace=execve", "-o", commands)
    run_playbooks_under(user, need_program("strace"), *every_exec)
    benchmark = {"duration": "3s", "traffic": [{"rate": "100/s"}]}
    play = user.run("-i", user.inventory({"a": {}, "b": {}}), "-vvvv", rdmalab_benchmark=benchmark)

    play.says("experiment 1 of 1")
    assert {KEY_START in key.read_text() for key in user.key_files()} == {True}
    play.passes()

    assert len(re.findall(r'"_rdmalab", "follower"', commands.read_text())) == 2
    assert " EXEC " in log.read_text()  # So the log is as verbose as the run.
    assert re.search(r"Invoked with.* key=(?!None)", syslog.read_text())
    files = [path for path in user.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if KEY_START.encode() in path.read_bytes()]
