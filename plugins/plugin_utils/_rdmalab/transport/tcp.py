"""Sockets for the tcp transport.

A port is open only while the trial connects, and admits only the planned address with the planned secret.
"""

from __future__ import annotations

import contextlib
import hmac
import ipaddress
import resource
import secrets
import selectors
import socket
import struct
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..engine.handles import Handles, SocketHandle, Workspace
from ..errors import RdmalabError
from ..model.assignment import QueuePair, Route
from ..model.queue_pair_attributes import Attributes, QueuePairEnd, TcpAttributes

_SECRET_BYTES = 16
_GREETING = struct.Struct(f"<Q{_SECRET_BYTES}s")  # The queue pair's id, and its secret.
_DIAL_TIMEOUT_S = 10
_ACCEPT_TIMEOUT_S = 60  # Without any progress. The dialling end gives up first, and knows why.
_MAX_STRANGERS = 256  # Connections that have not yet sent a whole greeting.
_CHECK_S = 0.05


class Sockets:
    def __init__(self, routes: Sequence[Route], aborted: threading.Event) -> None:
        self._routes = routes
        self._aborted = aborted
        self._open = contextlib.ExitStack()
        self._listeners: dict[str, socket.socket] = {}
        self._to_dial: list[QueuePair] = []
        self._expected: dict[int, tuple[QueuePair, bytes]] = {}  # With the greeting that it must send.
        self._connected: dict[QueuePairEnd, SocketHandle] = {}
        self._given_up = threading.Event()
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def create(self, workspace: Workspace) -> Iterator[tuple[QueuePair, Attributes]]:
        for queue_pair in workspace.job.queue_pairs:
            if queue_pair.dials:
                self._to_dial.append(queue_pair)
                continue
            secret = secrets.token_bytes(_SECRET_BYTES)
            self._expected[queue_pair.id] = (queue_pair, _GREETING.pack(queue_pair.id, secret))
            port = self._listener(self._routes[queue_pair.route]).getsockname()[1]
            yield queue_pair, TcpAttributes(port, secret)

    def connect(self, peers: Mapping[QueuePairEnd, Attributes]) -> None:
        # Accept while dialling. Otherwise two hosts that fill each other's listen backlog would deadlock.
        with ThreadPoolExecutor(1) as pool:
            accepting = pool.submit(self._accept_all) if self._expected else None
            try:
                for queue_pair in self._to_dial:
                    if not self._aborted.is_set():
                        self._dial(queue_pair, peers[queue_pair.peer_end])
            except BaseException:
                self._given_up.set()
                raise
            if accepting:
                accepting.result()
        for listener in self._listeners.values():
            listener.close()

    def handles(self, workspace: Workspace) -> Handles:
        return Handles(tuple(self._connected[queue_pair.end] for queue_pair in workspace.job.queue_pairs))

    def close(self) -> None:
        self._open.close()

    def _bound(self, address: str | None) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in str(address) else socket.AF_INET
            bound = self._open.enter_context(socket.socket(family))
            bound.bind((address, 0))
        except OSError as error:
            raise RdmalabError(
                f"cannot open a socket on {address}: {error.strerror}. Check rdmalab_addresses and `ulimit -n`."
            ) from None
        return bound

    def _listener(self, route: Route) -> socket.socket:
        address = str(route.address)
        if address not in self._listeners:
            self._listeners[address] = self._bound(address)
            self._listeners[address].listen(socket.SOMAXCONN)
            self._listeners[address].setblocking(False)
        return self._listeners[address]

    def _dial(self, queue_pair: QueuePair, peer: Attributes) -> None:
        assert isinstance(peer, TcpAttributes)
        route = self._routes[queue_pair.route]
        connection = self._bound(route.address)
        connection.settimeout(_DIAL_TIMEOUT_S)
        try:
            connection.connect((route.peer_address, peer.port))
            connection.sendall(_GREETING.pack(queue_pair.id, peer.secret))
        except OSError as error:
            raise RdmalabError(
                f"cannot connect from {route.address} to {route.peer} at {route.peer_address} port {peer.port}: "
                f"{error.strerror or error}. Check the firewall, and rdmalab_addresses."
            ) from None
        self._connected[queue_pair.end] = _tuned(connection)

    def _accept_all(self) -> None:
        greetings: dict[socket.socket, bytes] = {}
        deadline = time.monotonic() + _ACCEPT_TIMEOUT_S
        with selectors.DefaultSelector() as selector:
            for listener in self._listeners.values():
                selector.register(listener, selectors.EVENT_READ, listener)
            try:
                while self._expected and not self._aborted.is_set() and not self._given_up.is_set():
                    if time.monotonic() > deadline:
                        queue_pair, _ = next(iter(self._expected.values()))
                        raise RdmalabError(f"{self._routes[queue_pair.route].peer} did not connect over tcp")
                    for key, _ in selector.select(_CHECK_S):
                        if key.data in self._listeners.values():
                            _admit(key.data, selector, greetings)
                        elif key.data in greetings and self._read_greeting(key.data, selector, greetings):
                            deadline = time.monotonic() + _ACCEPT_TIMEOUT_S
            finally:
                for stranger in greetings:
                    stranger.close()

    def _read_greeting(
        self,
        connection: socket.socket,
        selector: selectors.BaseSelector,
        greetings: dict[socket.socket, bytes],
    ) -> bool:
        """Read some of a greeting. Returns whether that made it a planned connection."""
        try:
            more = connection.recv(_GREETING.size - len(greetings[connection]))
            caller = ipaddress.ip_address(connection.getpeername()[0])
        except OSError:
            more = b""
        greetings[connection] += more
        if more and len(greetings[connection]) < _GREETING.size:
            return False
        selector.unregister(connection)
        greeting = greetings.pop(connection)
        queue_pair, wanted = self._expected.get(int.from_bytes(greeting[:8], "little"), (None, b""))
        if not (
            queue_pair and more and hmac.compare_digest(greeting, wanted)
        ) or caller != ipaddress.ip_address(str(self._routes[queue_pair.route].peer_address)):
            connection.close()
            return False
        del self._expected[queue_pair.id]
        self._connected[queue_pair.end] = _tuned(self._open.enter_context(connection))
        return True


def _admit(
    listener: socket.socket, selector: selectors.BaseSelector, greetings: dict[socket.socket, bytes]
) -> None:
    try:
        connection, _ = listener.accept()
    except (BlockingIOError, ConnectionError):
        return
    except OSError as error:
        raise RdmalabError(f"cannot accept a connection: {error.strerror}. Check `ulimit -n`.") from None
    if len(greetings) >= _MAX_STRANGERS:
        oldest = next(iter(greetings))
        selector.unregister(oldest)
        del greetings[oldest]
        oldest.close()
    greetings[connection] = b""
    selector.register(connection, selectors.EVENT_READ, connection)


def _tuned(connection: socket.socket) -> SocketHandle:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Closing then drops what is unsent, and leaves no port in TIME_WAIT for a long sweep to run out of.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return SocketHandle(connection.fileno())
