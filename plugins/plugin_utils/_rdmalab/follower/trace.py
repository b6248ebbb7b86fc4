"""Finding the routers that each RoCE v2 queue pair's packets will cross, without root.

Switches choose among equal routes by a packet's addresses and UDP ports, so a UDP packet with a queue pair's
own takes the same way. It is sent with a hop limit of 1, then 2, and so on. Each router that drops it answers
by ICMP, and Linux puts the answer in the socket's error queue.

The result is a prediction. It assumes that the device makes the source port from the flow label, as the
kernel's `rdma_flow_label_to_udp_sport` does, and that the switches hash on nothing else.
"""

from __future__ import annotations

import contextlib
import ipaddress
import select
import socket
import struct
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..model.assignment import Assignment, QueuePair
from ..model.fleet import parse_gid
from ..model.measurement import Trace

ROCE_PORT = 4791
MOST_HOPS = 7  # Three tiers have five routers on a path.
MOST_SOCKETS = 512
HOP_WAIT_S = 0.15
# The peer does not answer, so a trace ends with silence. One silent router on the way does not end it.
_SILENT_HOPS_AT_END = 2

# From <linux/in.h>, <linux/in6.h> and <linux/errqueue.h>. Python names few of them.
_IP_RECVERR, _IPV6_RECVERR, _IPV6_FLOWINFO_SEND = 11, 25, 33
_EXTENDED_ERROR = struct.Struct("=IBBBxII")  # The address of its sender follows it.
_TIME_EXCEEDED = {(2, 11), (3, 3)}  # The error's origin and type, for ICMP and for ICMPv6.


@dataclass(frozen=True)
class _Headers:
    """What a switch can see of a queue pair."""

    source: str
    destination: str
    flow_label: int
    traffic_class: int
    netdev: str | None

    @property
    def source_port(self) -> int:
        return 0xC000 | (self.flow_label & 0x3FFF) ^ (self.flow_label >> 14)


class _Probe:
    """One queue pair's trace."""

    def __init__(self, headers: _Headers, sockets: contextlib.ExitStack) -> None:
        self._is_ipv6 = ":" in headers.source
        self._sent = 0
        self._answers: dict[int, str] = {}  # By hop limit.
        family = socket.AF_INET6 if self._is_ipv6 else socket.AF_INET
        self.socket = udp = sockets.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        udp.setblocking(False)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # Two peers' queue pairs may share a port.
        if headers.netdev:
            with contextlib.suppress(OSError):  # It needs root before Linux 5.7.
                udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, headers.netdev.encode())
        udp.bind((headers.source, headers.source_port))
        if self._is_ipv6:
            udp.setsockopt(socket.IPPROTO_IPV6, _IPV6_RECVERR, 1)
            udp.setsockopt(socket.IPPROTO_IPV6, _IPV6_FLOWINFO_SEND, 1)
            udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, headers.traffic_class)
            udp.connect((headers.destination, ROCE_PORT, headers.flow_label, 0))
        else:
            udp.setsockopt(socket.IPPROTO_IP, _IP_RECVERR, 1)
            udp.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, headers.traffic_class)
            udp.connect((headers.destination, ROCE_PORT))

    @property
    def hops(self) -> tuple[str | None, ...]:
        return tuple(self._answers.get(hop + 1) for hop in range(max(self._answers, default=0)))

    @property
    def is_waiting(self) -> bool:
        return self._sent not in self._answers

    @property
    def is_over(self) -> bool:
        return self._sent >= min(MOST_HOPS, len(self.hops) + _SILENT_HOPS_AT_END)

    def send_next(self) -> None:
        self.read()  # An answer that is still unread would make the send fail.
        self._sent += 1
        with contextlib.suppress(OSError):  # That hop then counts as silent.
            if self._is_ipv6:
                self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, self._sent)
            else:
                self.socket.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, self._sent)
            self.socket.send(bytes([self._sent]))  # Too short for any device to take it for RoCE.

    def read(self) -> None:
        while True:
            try:
                quoted, notes, _, _ = self.socket.recvmsg(1, 512, socket.MSG_ERRQUEUE)
            except OSError:
                return
            for _, _, note in notes:
                _, origin, kind, *_ = _EXTENDED_ERROR.unpack_from(note)
                sender = note[_EXTENDED_ERROR.size :]
                if (origin, kind) in _TIME_EXCEEDED:
                    # Most routers quote the payload, which tells a late answer from the one that is due.
                    hop = quoted[0] if quoted and 0 < quoted[0] <= self._sent else self._sent
                    address = ipaddress.ip_address(sender[8:24] if self._is_ipv6 else sender[4:8])
                    self._answers.setdefault(hop, str(address))


def trace_routes(assignment: Assignment) -> tuple[Trace, ...]:
    """A trace for each posting queue pair on RoCE v2 that can have one. It never fails.

    It takes 0.3 s more than the routers need to answer, and about a second at most. Up to two one-byte packets
    of each queue pair reach the peer's device, which drops them. So read the ports' counters afterwards.
    """
    queue_pairs = list(_traceable(assignment))
    probes: dict[_Headers, _Probe] = {}
    taken: set[tuple[str, int, str]] = set()
    with contextlib.ExitStack() as sockets:
        for _, headers in queue_pairs:
            # The kernel could not tell apart the answers for two sockets with the same addresses and ports.
            connection = (headers.source, headers.source_port, headers.destination)
            if connection not in taken and len(taken) < MOST_SOCKETS:
                taken.add(connection)
                with contextlib.suppress(OSError):  # Such as a port in use, or no route.
                    probes[headers] = _Probe(headers, sockets)
        while going := {probe.socket.fileno(): probe for probe in probes.values() if not probe.is_over}:
            _probe_next_hop(going)
    return tuple(
        Trace(queue_pair.flow, queue_pair.index or 0, probes[headers].hops)
        for queue_pair, headers in queue_pairs
        if headers in probes
    )


def _traceable(assignment: Assignment) -> Iterator[tuple[QueuePair, _Headers]]:
    for job in assignment.jobs:
        for queue_pair in job.queue_pairs if job.role in ("sender", "pinger") else ():
            route, label = assignment.routes[queue_pair.route], queue_pair.flow_label
            # With no flow label, the source port comes from numbers that only the device knows.
            if route.gid and route.gid.type == "roce_v2" and route.peer_gid and label:
                ends = str(parse_gid(route.gid.address)), str(parse_gid(route.peer_gid))
                traffic_class = assignment.traffic[job.entry].traffic_class
                yield queue_pair, _Headers(*ends, label, traffic_class, route.gid.netdev)


def _probe_next_hop(probes: Mapping[int, _Probe]) -> None:
    poller = select.poll()
    for descriptor, probe in probes.items():
        poller.register(descriptor, select.POLLERR)
        probe.send_next()
    deadline = time.monotonic() + HOP_WAIT_S
    while any(probe.is_waiting for probe in probes.values()) and (left_s := deadline - time.monotonic()) > 0:
        for descriptor, _ in poller.poll(left_s * 1000):
            probes[descriptor].read()
