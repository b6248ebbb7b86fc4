"""A real snmpd on loopback."""

import contextlib
import os
import socket
import subprocess

from .ibsim import program
from .playbooks import wait_until

COMMUNITY, AUTH_PASSWORD, PRIVACY_PASSWORD = "n0t-publ1c", 'a "quoted" #password', "private-enough"
V3 = {
    "user": "bench",
    "auth": "SHA-256",
    "auth_password": AUTH_PASSWORD,
    "privacy_password": PRIVACY_PASSWORD,
}


@contextlib.contextmanager
def snmpd(folder, settings=""):
    """Yields its port."""
    folder.mkdir()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "agent.conf").write_text(
        f"rocommunity {COMMUNITY} 127.0.0.1\n"
        f"createUser bench SHA-256 '{AUTH_PASSWORD}' AES {PRIVACY_PASSWORD}\nrouser bench priv\n{settings}"
    )
    log = folder / "log"
    command = [
        program("snmpd"),
        "-f",
        "-C",
        "-c",
        folder / "agent.conf",
        "-Lf",
        log,
        "-I",
        "-smux",
        f"udp:127.0.0.1:{port}",
    ]
    with subprocess.Popen(
        command, env={**os.environ, "SNMP_PERSISTENT_DIR": str(folder), "MIBS": ""}
    ) as agent:
        try:
            wait_until(lambda: log.exists() and "NET-SNMP version" in log.read_text(), "snmpd starts")
            yield port
        finally:
            agent.kill()
