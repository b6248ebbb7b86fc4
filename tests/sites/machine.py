"""What these tests need of the machine that they run on."""

import os
import shlex
import shutil

import pytest


def need_root(purpose):
    if os.geteuid() != 0:
        pytest.fail(f"This test needs root, to {purpose}. Run `sudo make sites`.", pytrace=False)


def need_program(name):
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    return found or pytest.fail(f"This test needs {name}. Run `make packages`.", pytrace=False)


def run_playbooks_under(user, *command):
    """From now on, this user's ansible-playbook is the last argument of `command`."""
    line = shlex.join(map(str, [*command, user.bin_dir / "ansible-playbook"]))
    user.write("ansible-playbook", f'#!/bin/sh\nexec {line} "$@"\n').chmod(0o700)
    user.bin_dir = user.folder


def unplug(user):
    """Give this user's playbooks a network with nothing but loopback."""
    script = f'{need_program("ip")} link set lo up && exec "$@"'
    run_playbooks_under(user, need_program("unshare"), "--map-root-user", "--net", "sh", "-c", script, "sh")
