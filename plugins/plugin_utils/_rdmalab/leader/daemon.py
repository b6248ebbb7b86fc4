"""The leader's process: its keys, its port and its event loop."""

from __future__ import annotations

import asyncio
import errno
import gc
import logging
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc

from ..errors import RdmalabError
from ..launch import DEFAULT_PORT, DaemonFolder, LeaderSettings, Ready
from ..wire.authority import Authority
from ..wire.channel import SERVER_OPTIONS, server_credentials
from .leader import Leader
from .service import services

_LAST_REPLIES_S = 1
_SWITCH_INTERVAL_S = 0.0005
# A large step makes millions of objects and next to no cycles, so Python's default would search them in vain.
COLLECTOR_THRESHOLDS = (100_000, 20, 100)


def lead(folder: DaemonFolder) -> None:
    settings = folder.read(folder.settings, LeaderSettings)
    authority = Authority.create()
    folder.write(folder.authority, authority.credentials)
    folder.write(folder.operator, authority.issue_operator())
    # Planning runs beside the event loop, which waits this long for the interpreter at each message.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    gc.set_threshold(*COLLECTOR_THRESHOLDS)
    asyncio.run(_serve(folder, settings, server_credentials(authority.issue_leader())))


async def _serve(folder: DaemonFolder, settings: LeaderSettings, credentials: grpc.ServerCredentials) -> None:
    loop = asyncio.get_running_loop()
    # Planning is pure Python, so more threads would only take turns.
    loop.set_default_executor(ThreadPoolExecutor(max_workers=1))
    leader = Leader(settings)
    server = grpc.aio.server(handlers=services(leader), options=SERVER_OPTIONS)
    leader.port = _listen(server, settings, credentials)
    await server.start()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, leader.shut_down)
    logging.info("listening on port %d", leader.port)
    folder.write(folder.ready, Ready(os.getpid(), settings.version, leader.port, f"127.0.0.1:{leader.port}"))
    await leader.serve()
    await server.stop(_LAST_REPLIES_S)


def _listen(server: grpc.aio.Server, settings: LeaderSettings, credentials: grpc.ServerCredentials) -> int:
    # A firewall may be open only for the default port, so use that one whenever it is free.
    port = settings.port or (0 if settings.loopback_only else DEFAULT_PORT)
    problem = _port_problem(port) if port else None
    if not problem:
        try:
            return _bind(server, port, settings.loopback_only, credentials)
        except RuntimeError:
            problem = os.strerror(errno.EADDRINUSE)
    if settings.port:
        raise RdmalabError(
            f"the leader cannot listen on port {port}: {problem}. "
            "Choose another rdmalab_leader_port, or leave it unset."
        )
    return _bind(server, 0, settings.loopback_only, credentials)


def _bind(
    server: grpc.aio.Server, port: int, loopback_only: bool, credentials: grpc.ServerCredentials
) -> int:
    if not loopback_only:
        # Both families, or IPv4 alone where there is no IPv6.
        return server.add_secure_port(f"[::]:{port}", credentials)
    port = server.add_secure_port(f"127.0.0.1:{port}", credentials)
    try:
        server.add_secure_port(f"[::1]:{port}", credentials)
    except RuntimeError:
        logging.info("not listening on ::1")
    return port


def _port_problem(port: int) -> str | None:
    """Why the port cannot be used. gRPC gives no reason, and accepts a port that is free in one IP family."""
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(("", port))
        except OverflowError:
            return "ports run from 1 to 65535"
        except OSError as error:
            if error.errno in (errno.EADDRINUSE, errno.EACCES):
                return error.strerror
    return None
