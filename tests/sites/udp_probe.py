"""Runs on a host of the lab, without root: traces routes, and sees which datagrams arrive.

All hosts share one network stack, so one process can be both ends. It prints its answer as JSON.
"""

import json
import select
import socket
import sys
import time

# From linux/in.h. Python 3.11 does not name them.
IP_MTU_DISCOVER, IP_RECVERR, IP_PMTUDISC_PROBE = 10, 11, 3
# Where the router's address is, in a sock_extended_err and the sockaddr_in that follows it.
OFFENDER = slice(20, 24)


def bound(address, port):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind((address, port))
    udp.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE)  # never fragment, like RoCE
    return udp


def trace(source, destination, source_ports, port):
    """For each source port, the addresses of the first three routers."""

    def hop(source_port, ttl):
        with bound(source, source_port) as udp:
            udp.setsockopt(socket.IPPROTO_IP, IP_RECVERR, 1)
            udp.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, ttl)
            udp.sendto(b"", (destination, port))
            select.select([udp], [], [], 10)
            ancillary = udp.recvmsg(1, 512, socket.MSG_ERRQUEUE)[1]
            return socket.inet_ntoa(ancillary[0][2][OFFENDER])

    return [[hop(source_port, ttl) for ttl in (1, 2, 3)] for source_port in source_ports]


def deliver(source, destination, source_ports, port, sizes_bytes, patience_s):
    """The source port, size and seconds on the way of each datagram that arrives, in order of arrival."""
    with bound(destination, port) as listener:
        started, arrivals = time.monotonic(), []
        for source_port in source_ports:
            with bound(source, source_port) as udp:
                for size_bytes in sizes_bytes:
                    udp.sendto(bytes(size_bytes), (destination, port))
        for _ in range(len(source_ports) * len(sizes_bytes)):
            if not select.select([listener], [], [], patience_s)[0]:
                break
            data, (_, source_port) = listener.recvfrom(max(sizes_bytes))
            arrivals.append((source_port, len(data), time.monotonic() - started))
        return arrivals


if __name__ == "__main__":
    print(json.dumps({"trace": trace, "deliver": deliver}[sys.argv[1]](*json.loads(sys.argv[2]))))
