"""A way to the leader for a host that cannot dial it: `ssh -R` from the control node.

The host runs `cat`, fed from a pipe that only the leader holds open. However the leader ends,
`cat` sees the end of its input, and the tunnel closes.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from .._rdmalab.errors import RdmalabError

TIMEOUT_S = 60
_NO_CONNECTION = "connect to host|Could not resolve|Connection (closed|reset|timed out)"


class NoLoginError(RdmalabError):
    """The host is unreachable."""


class Tunnel:
    def __init__(self, login: Sequence[str], leader_port: int, follower: str, lifeline: Path) -> None:
        self._command = [login[0], "-R", f"127.0.0.1:0:127.0.0.1:{leader_port}", *login[1:], "cat >/dev/null"]
        self._lifeline = lifeline
        name = hashlib.sha256(repr((follower, self._command)).encode()).hexdigest()[:16]
        self._log = lifeline.with_name(f"tunnel-{name}.log")

    def port(self) -> int | None:
        """The port on the host's loopback, if the tunnel is open."""
        if not self._log.exists():
            return None
        with self._log.open("ab") as log:
            return None if _claim(log) else self._allocated_port()

    def open(self) -> int:
        with self._log.open("ab") as log:
            process = self._start(log) if _claim(log) else None
        deadline = time.monotonic() + TIMEOUT_S
        while (port := self._allocated_port()) is None:
            if (process and process.poll() is not None) or time.monotonic() > deadline:
                if process:
                    process.kill()
                why = self._why_not_open()
                raise NoLoginError(why) if re.search(_NO_CONNECTION, why) else RdmalabError(why)
            time.sleep(0.02)
        return port

    def _start(self, log: IO[bytes]) -> subprocess.Popen[bytes]:
        log.truncate(0)
        # A blocking open would wait for ever if the leader had just left.
        lifeline = os.open(self._lifeline, os.O_RDONLY | os.O_NONBLOCK)
        try:
            if _has_no_writer(lifeline):
                raise RdmalabError("the leader has left, so there is nothing to open a tunnel to.")
            os.set_blocking(lifeline, True)
            return subprocess.Popen(
                self._command, stdin=lifeline, stdout=log, stderr=log, start_new_session=True
            )
        finally:
            os.close(lifeline)

    def _why_not_open(self) -> str:
        said = self._log.read_text(errors="replace").strip()[-500:] or "no answer"
        if re.search("forwarding failed|Permission denied", said):
            said += (
                "\nA tunnel needs a login by key, and AllowTcpForwarding in the host's sshd. If the host can "
                "reach the control node directly, set rdmalab_leader_address and rdmalab_tunnel=false."
            )
        return f"cannot open an SSH tunnel to the leader: {said}"

    def _allocated_port(self) -> int | None:
        found = re.search(rb"Allocated port (\d+) for", self._log.read_bytes())
        return int(found[1]) if found else None


def _claim(log: IO[bytes]) -> bool:
    """Lock the log. ssh closes every inherited file but its three streams, so its log is its lock."""
    try:
        fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _has_no_writer(pipe: int) -> bool:
    try:
        return os.read(pipe, 1) == b""
    except BlockingIOError:
        return False
