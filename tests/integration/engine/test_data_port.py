"""A tcp data port admits only the planned peer, and strangers do not disturb the trial."""

import contextlib
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from _rdmalab.follower.work import Work
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.model.fleet import Host
from _rdmalab.model.plan import Trial
from _rdmalab.planning.plan import make_plan
from support.engine import engine_path

FLEET = {
    name: Host(name, cpus=(0,), addresses=(address,))
    for name, address in [("a", "127.0.0.2"), ("b", "127.0.0.3")]
}


@pytest.fixture
def works(monkeypatch):
    monkeypatch.setenv("RDMALAB_ENGINE", str(engine_path()))
    entry = Entry("e", (Op("write", 64, 64),), count=100, pinning="none")
    _, assignments = make_plan(Trial((entry,), ("a", "b"), "tcp"), FLEET)
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(contextlib.closing(Work(assignments[name], FLEET[name]))) for name in FLEET
        ]


def is_turned_away(source, port, greeting):
    with socket.create_connection(("127.0.0.3", port), 60, (source, 0)) as stranger:
        stranger.sendall(greeting)
        with contextlib.suppress(ConnectionResetError):
            return stranger.recv(1) == b""
    return True


def test_only_the_planned_address_with_the_planned_secret_gets_in(works):
    sender, receiver = works
    assert sender.create() == {}
    for_sender = receiver.create()["a"]
    [(end, listener)] = for_sender.items()
    port, secret = listener.port, listener.secret
    wrong_secret = secret[:-1] + bytes([secret[-1] ^ 1])
    with ThreadPoolExecutor(1) as pool, socket.create_connection(("127.0.0.3", port)) as silent:
        accepting = pool.submit(receiver.connect, {})
        assert is_turned_away("127.0.0.2", port, b"GET / HTTP/1.1\r\n" * 100)
        assert is_turned_away("127.0.0.2", port, struct.pack("<Q16s", end.id, wrong_secret))
        assert is_turned_away("127.0.0.9", port, struct.pack("<Q16s", end.id, secret))
        sender.connect(for_sender)
        accepting.result()
        assert silent.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.3", port))

    for work in works:
        work.start(time.monotonic_ns())
    while not sender.wait(1):
        pass
    assert [flow.ops for flow in sender.finish().flows] == [100]
