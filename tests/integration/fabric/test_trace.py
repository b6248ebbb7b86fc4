"""Tracing through Linux routers with multipath routes, in namespaces."""

import json
import os
import subprocess
import sys

import pytest
from _rdmalab.follower.trace import trace_routes
from _rdmalab.model.assignment import Assignment, Job, QueuePair, Route
from _rdmalab.model.benchmark import Entry
from _rdmalab.model.fleet import Gid
from support.traced_network import LABELS, SPINES, address


def traced(version, *silent):
    command = [
        "unshare",
        "--map-root-user",
        "--net",
        "--mount",
        sys.executable,
        "-m",
        "support.traced_network",
    ]
    paths = {"PYTHONPATH": os.pathsep.join(sys.path), "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    done = subprocess.run(
        [*command, str(version), *silent],
        env={**os.environ, **paths},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert [trace[:2] for trace in found["traces"]] == [[3, index] for index in range(len(LABELS))]
    return [trace[2] for trace in found["traces"]], found["spines"]


def test_a_trace_shows_the_ports_that_the_traffic_enters_by():
    hops, spines = traced(4)
    assert len(set(spines)) > 1
    assert hops == [["10.9.1.2", f"10.9.{10 + spine}.2", f"10.9.{20 + spine}.1"] for spine in spines]


def test_an_ipv6_trace_shows_the_switches_that_the_traffic_crosses():
    hops, spines = traced(6)
    assert len(set(spines)) > 1
    assert [each[:2] for each in hops] == [[address(6, 1, 2), address(6, 10 + spine, 2)] for spine in spines]
    assert {each[2] for each in hops} <= {address(6, 20 + spine, 1) for spine in range(4)}


def test_a_trace_goes_on_past_a_silent_router():
    hops, _ = traced(4, *SPINES)
    assert {(first, second, third[:6]) for first, second, third in hops} == {("10.9.1.2", None, "10.9.2")}


def test_silent_routers_give_empty_traces():
    assert traced(4, "leaf1", "leaf2", *SPINES)[0] == [[]] * len(LABELS)


@pytest.mark.parametrize(
    ("role", "gid", "label"),
    [
        ("receiver", Gid(1, "::ffff:127.0.0.1", "roce_v2"), 5),
        ("sender", Gid(1, "::ffff:127.0.0.1", "roce_v1"), 5),
        ("sender", Gid(1, "::ffff:127.0.0.1", "roce_v2"), 0),
        ("sender", Gid(1, "::ffff:192.0.2.200", "roce_v2"), 5),  # The host has lost this address.
        ("sender", None, 5),
    ],
)
def test_what_cannot_be_traced_has_no_trace_and_no_error(role, gid, label):
    job = Job(0, role, 0, (QueuePair(0, 0, 0, 0, True, flow_label=label),))
    route = Route("peer", 0, gid=gid, peer_gid="::ffff:127.0.0.2")
    assert trace_routes(Assignment("verbs", 1, (Entry("traced", ()),), (job,), (route,))) == ()
