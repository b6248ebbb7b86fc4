"""Logs in to a host without Ansible, by the settings of Ansible's own connection to it."""

from __future__ import annotations

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# ssh takes the first value that it meets, so these go before the user's.
_OPTIONS = (
    "ControlMaster=no",  # A shared connection would keep a tunnel's port open after we leave.
    "ControlPath=none",
    "BatchMode=yes",
    "ExitOnForwardFailure=yes",
    "LogLevel=INFO",  # The level at which ssh names the port that it was given.
    "RemoteCommand=none",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=4",
)
# mktemp makes a file that only this user can read.
_RUN_PARCEL = 'parcel=$(mktemp) || exit; cat >"$parcel" && "$@" "$parcel"; rm -f "$parcel"'


@dataclass(frozen=True)
class Login:
    ssh: tuple[str, ...]  # The command up to what the host is to run. It is empty for the control node.
    command: str  # For the host's shell. It ends in a `parcel_command`.

    def deliver(self, parcel: Path, timeout_s: float) -> str:
        """Run the parcel on the host, and return what was printed."""
        with parcel.open("rb") as packed:
            return subprocess.run(
                [*(self.ssh or ("sh", "-c")), self.command],
                stdin=packed,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=timeout_s,
                errors="replace",
                check=False,
            ).stdout


def parcel_command(*python: str) -> str:
    """Runs the parcel that is its input, and leaves no file."""
    return shlex.join(["sh", "-c", _RUN_PARCEL, "sh", *python])


def ssh_of(connection: Any) -> tuple[str, ...] | None:
    """A Login's `ssh`, or None if the connection plugin is neither `ssh` nor `local`."""
    plugin, setting = connection.transport.rpartition(".")[2], connection.get_option
    if plugin != "ssh":
        return () if plugin == "local" else None
    command = [setting("ssh_executable"), "-T"]
    command += [word for option in _OPTIONS for word in ("-o", option)]
    command += shlex.split(setting("ssh_args") or "")
    if not setting("host_key_checking"):
        command += ["-o", "StrictHostKeyChecking=no"]
    for flag, name in (("-p", "port"), ("-l", "remote_user"), ("-i", "private_key_file")):
        if setting(name):
            command += [flag, str(setting(name))]
    command += ["-o", f"ConnectTimeout={setting('timeout')}"]
    command += shlex.split(f"{setting('ssh_common_args') or ''} {setting('ssh_extra_args') or ''}")
    return (*(str(word) for word in command if word != "-q"), "--", str(setting("host")))
