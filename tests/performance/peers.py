"""perftest, iperf3 and sockperf, run on loopback and read."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.cluster import wait_for

LOOPBACK = "127.0.0.1"


def _free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def is_listening(port, table):
    return re.search(rf":{port:04X} 0+:0000 0A", table)


@contextmanager
def _serving(command, port, environment=None):
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
            wait_for(lambda: any(is_listening(port, table.read_text()) for table in tables), command[0])
            yield
        finally:
            server.kill()


def perftest_row(output):
    """The numbers under the last heading."""
    return [float(word) for word in re.findall(r"^ *\d[\d. \t]+$", output, re.MULTILINE)[-1].split()]


def perftest(command, environment):
    port, environment = _free_port(), {**os.environ, **environment}
    command = [*command.split(), "-F", "-p", str(port)]
    with _serving(command, port, environment):
        done = subprocess.run(
            [*command, LOOPBACK], env=environment, capture_output=True, text=True, check=True
        )
    return perftest_row(done.stdout)


def iperf3_gbps(seconds, size_bytes):
    port = _free_port()
    with _serving(["iperf3", "-s", "-B", LOOPBACK, "-p", str(port)], port):
        client = ["iperf3", "-c", LOOPBACK, "-p", str(port), "-t", str(seconds), "-l", str(size_bytes), "-J"]
        return json.loads(subprocess.check_output(client))["end"]["sum_received"]["bits_per_second"] / 1e9


def sockperf_p50_us(seconds, size_bytes):
    """Half the round trip. It polls, as the engine does."""
    port = _free_port()
    where = ["--tcp", "--nonblocked", "-i", LOOPBACK, "-p", str(port)]
    with _serving(["sockperf", "server", *where], port):
        client = ["sockperf", "ping-pong", *where, "-t", str(seconds), "-m", str(size_bytes)]
        return float(
            re.search(r"percentile 50\.000 = +([\d.]+)", subprocess.check_output(client, text=True))[1]
        )
