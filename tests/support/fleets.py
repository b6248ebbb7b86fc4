"""Hosts with one made-up RoCE port each, for planning."""

import dataclasses

from _rdmalab.model.fleet import Capabilities, Gid, Host, Port

LIMITS = ("queue_depth", "srq_depth", "cq_depth", "queue_pairs", "cqs", "pds", "mrs")
DEVICE = Capabilities(
    ("rc", "uc", "ud"), True, True, True, 512, 16, message_bytes=2**31, **dict.fromkeys(LIMITS, 16384)
)


def roce_host(name, number, **capabilities):
    gid = Gid(1, f"::ffff:192.0.2.{number}", "roce_v2")
    device = dataclasses.replace(DEVICE, **capabilities)
    port = Port("rxe0", mtu=1024, gids=(gid,), pkeys=(0xFFFF,), capabilities=device)
    return Host(name, cpus=tuple(range(8)), ports=(port,), default_address=f"192.0.2.{number}")


def roce_fleet(names):
    return {name: roce_host(name, number) for number, name in enumerate(names, start=1)}
