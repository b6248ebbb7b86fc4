"""An sshd of the test's own, on a loopback address."""

import getpass
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.playbooks import wait_until


@contextmanager
def sshd(user, address):
    """Yields the variables that reach it."""
    key, log = user.folder / "key", user.folder / "sshd.log"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with socket.create_server(
        (address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET
    ) as free:
        port = free.getsockname()[1]
    settings = f"ListenAddress [{address}]:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n"
    settings += "PidFile none\nStrictModes no\nPasswordAuthentication no\nSubsystem sftp internal-sftp\n"
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-E", log, "-f", user.write("sshd", settings)]) as server:
        try:
            wait_until(lambda: log.exists() and "listening" in log.read_text(), "sshd listens")
            yield {
                "ansible_connection": "ssh",
                "ansible_host": address,
                "ansible_port": port,
                "ansible_user": getpass.getuser(),
                "ansible_private_key_file": str(key),
                "ansible_host_key_checking": False,
                "ansible_ssh_args": "-F none -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR",
                "rdmalab_environment": user.own_folders,
            }
        finally:
            server.terminate()
