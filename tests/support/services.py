"""Real servers that a test starts on loopback, and stops again."""

import contextlib
import socket
import subprocess

from .ibsim import program
from .playbooks import wait_until


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


@contextlib.contextmanager
def serving(log, name, *arguments, ready, environment=None):
    """Run a server in the foreground. The block begins once `ready()` is true."""
    with log.open("w") as stream:
        process = subprocess.Popen(
            [program(name), *map(str, arguments)],
            env=environment,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
        )
    try:
        wait_until(lambda: process.poll() is not None or ready(), f"{name} is ready; its log is {log}")
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.kill()
        process.wait()


def listens(port, address="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0
