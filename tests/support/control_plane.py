"""What the tests of the leader and the followers share."""

import contextlib
import re
import signal
import socket
import threading

from _rdmalab.store.journal import JOURNAL
from support.cluster import Follower, wait_for
from support.records import read_record
from support.scripted_follower import SCRIPT, Script
from support.workloads import SLEEPING


def pair(source="node1", target="node2", count=10, **keys):
    """An experiment that is over at once, unless it is given a duration."""
    length = {} if "duration" in keys else {"count": count}
    # Paced, so that a long one leaves the cores to the daemons.
    pace = {"rate": "1000/s", **SLEEPING}
    traffic = [{"pattern": "pairs", "from": source, "to": target, "size": 64, **pace, **length}]
    return {"warmup": 0, **keys, "traffic": traffic}


def scripted(folder, name, **environment):
    script = Script(folder / f"{name}.json")
    environment[SCRIPT] = str(script.path)
    return Follower(name, environment=environment, module="support.scripted_follower"), script


def await_journal(cluster, pattern):
    """Wait until the journal of the run that is now being submitted has a line that matches."""
    latest = cluster.results_dir / "latest"

    def holds():
        journal = (latest / JOURNAL).read_text() if latest.exists() else ""
        return re.search(pattern, journal) and "RunEnded" not in journal

    wait_for(holds, f"{pattern} in the journal")


def await_seconds(cluster):
    """Wait until a whole second of traffic is in the journal."""
    await_journal(cluster, '{"Seconds":')


@contextlib.contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def latest_record(cluster):
    return read_record(cluster.results_dir / "latest")


def statuses(results):
    return [experiment["status"] for experiment in results["experiments"]]


def errors(results):
    return "\n".join(finding["message"] for finding in results["findings"] if finding["severity"] == "error")


class Relay:
    """A loopback port that passes connections on to another, and can be cut."""

    def __init__(self, port):
        self._port = port
        self._server = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._cut = False
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._cut = True
        while self._sockets:
            _hang_up(self._sockets.pop())

    def mend(self):
        self._cut = False

    def close(self):
        self.cut()
        _hang_up(self._server)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._server.accept()
                if self._cut:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_copy, args=ends, daemon=True).start()


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)


def _hang_up(connection):
    with connection, contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
