import dataclasses
from collections import Counter

import pytest
from _rdmalab import codec
from _rdmalab.benchmark.refusals import check_entry
from _rdmalab.errors import RdmalabError
from _rdmalab.model.assignment import Assignment
from _rdmalab.model.benchmark import Burst, Entry, Op, Rate
from _rdmalab.model.fleet import Host
from _rdmalab.model.ops import posted_ops
from _rdmalab.model.plan import Decision, Trial
from _rdmalab.planning.agreement import choose_transport
from _rdmalab.planning.plan import make_plan
from hypothesis import given
from hypothesis import strategies as st
from support.fleets import roce_fleet, roce_host

NAMES = tuple("abcdefgh")
STREAMS = ("pairs", "incast", "outcast", "ring", "uniform_random")


def entry(op="write", size=64, **fields):
    return Entry("e", (Op(op, size, size),), **fields)


def plan(one, hosts="abcd", fleet=None, dropped=(), **trial):
    return make_plan(Trial((one,), tuple(hosts), "verbs", **trial), fleet or roce_fleet(hosts), dropped)


def jobs(assignments, role):
    return [
        (host, job) for host, assignment in assignments.items() for job in assignment.jobs if job.role == role
    ]


@pytest.mark.parametrize(
    ("fields", "hosts", "flows", "idle"),
    [
        ({}, "abcde", "ac bd", "e"),
        ({"from_": ("c",)}, "abc", "ca", "b"),
        ({"bidirectional": True}, "ab", "ab ba", ""),
        ({"pattern": "ring", "bidirectional": True}, "ab", "ab ba", ""),
        ({"pattern": "ring", "from_": ("c", "a", "b")}, "abcd", "ca ab bc", "d"),
        ({"pattern": "incast"}, "abc", "ba ca", ""),
        ({"pattern": "incast", "from_": ("a", "b"), "to": ("b",)}, "abc", "ab", "c"),
        ({"pattern": "outcast"}, "abc", "ab ac", ""),
        ({"pattern": "broadcast", "from_": ("b",)}, "abc", "ba bc", ""),
        ({"pattern": "uniform_random"}, "abc", "ab ac ba bc ca cb", ""),
    ],
)
def test_who_talks(fields, hosts, flows, idle):
    planned, assignments = plan(entry(**fields), hosts)
    assert [flow.from_.host + flow.to.host for flow in planned.flows] == flows.split()
    assert planned.idle == tuple(idle)
    assert set(assignments) == set(hosts) - set(idle)


@given(
    st.sampled_from([*STREAMS, "pingpong", "alltoall", "broadcast", "burst"]),
    st.integers(2, 8), st.integers(1, 5), st.integers(1, 3),
)  # fmt: skip
def test_every_queue_pair_has_two_ends_that_name_each_other(pattern, hosts, queue_pairs, threads):
    shape = (
        {"pattern": pattern}
        if pattern != "burst"
        else {"pattern": "incast", "burst": Burst(), "to": NAMES[: hosts // 2]}
    )
    threads = threads if pattern in STREAMS else 1
    _, assignments = plan(entry(queue_pairs=queue_pairs, threads=threads, **shape), NAMES[:hosts])
    ends = Counter()
    for host, assignment in assignments.items():
        assert codec.loads(Assignment, codec.dumps(assignment)) == assignment
        for queue_pair in (queue_pair for job in assignment.jobs for queue_pair in job.queue_pairs):
            peer = assignment.routes[queue_pair.route].peer
            ends[(queue_pair.id, host, peer) if queue_pair.dials else (queue_pair.id, peer, host)] += 1
    assert set(ends.values()) == {2}


@given(
    st.sampled_from(STREAMS),
    st.integers(2, 6),
    st.integers(1, 9),
    st.integers(1, 3),
    st.integers(3, 500),
    st.integers(1, 999),
)
def test_an_endpoints_amounts_are_shared_out_whole(pattern, hosts, queue_pairs, threads, outstanding, count):
    amounts = {"outstanding": outstanding, "count": count, "rate": Rate(1000, "ops_per_s")}
    _, assignments = plan(
        entry(pattern=pattern, queue_pairs=queue_pairs, threads=threads, **amounts), NAMES[:hosts]
    )
    for host in {host for host, _ in jobs(assignments, "sender")}:
        own = [job for name, job in jobs(assignments, "sender") if name == host]
        assert (sum(job.window for job in own), sum(job.count for job in own)) == (outstanding, count)
        assert sum(job.ops_per_s for job in own) == pytest.approx(1000)
        assert all(sum(one.window for one in job.queue_pairs) >= job.window for job in own)


def test_a_bad_port_or_an_absent_host_costs_only_its_own_flows():
    fleet = roce_fleet("abcd")
    down = dataclasses.replace(fleet["b"].ports[0], problem="rxe0 is down.")
    fleet["b"] = dataclasses.replace(fleet["b"], ports=(down,))
    planned, assignments = plan(entry(pattern="incast"), "abcde", fleet)
    assert [flow.untested for flow in planned.flows] == [
        "b rail 0: rxe0 is down.",
        None,
        None,
        "e is not in the quorum",
    ]
    assert set(assignments) == set("acd")
    planned, assignments = plan(entry(pattern="alltoall"), "abcd", fleet)
    assert all(flow.untested for flow in planned.flows)
    assert not assignments


def test_the_team_gets_the_minimum_and_the_weakest_is_named():
    fleet = {**roce_fleet("abcd"), "c": roce_host("c", 3, inline_bytes=32, read_depth=4, atomics=False)}
    planned, _ = plan(entry(), fleet=fleet)
    assert (planned.traffic[0].inline_bytes, planned.traffic[0].read_depth) == (32, 4)
    assert {(decision.feature, decision.host) for decision in planned.decisions} == {
        ("inline", "c"),
        ("read_depth", "c"),
    }
    for asked, cause in [
        (entry(inline_bytes=64), "allows at most 32"),
        (entry("fetch_add", 8), "does not support"),
    ]:
        with pytest.raises(RdmalabError, match=f"rxe0 on c {cause}"):
            plan(asked, fleet=fleet)
    with pytest.raises(RdmalabError, match="needs 20000 queue_pairs on rxe0 of a, which allows 16384"):
        plan(entry(queue_pairs=20_000), "ab")
    with pytest.raises(RdmalabError, match="the MTU from a rail 0 to b rail 0 is 1024"):
        plan(entry("send", 1025, connection="ud"), "ab")


@pytest.mark.parametrize(
    ("pattern", "size", "hosts", "chosen"),
    [
        ("broadcast", 4096, 2, "tree"),
        ("broadcast", 4096, 8, "multicast"),
        ("broadcast", 1 << 24, 8, "tree"),
        ("alltoall", 4096, 8, "all_at_once"),
        ("alltoall", 1 << 20, 8, "pairwise"),
    ],
)
def test_the_best_algorithm_depends_on_size_and_team(pattern, size, hosts, chosen):
    planned, _ = plan(entry(size=size, pattern=pattern), NAMES[:hosts])
    assert planned.traffic[0].algorithm == (chosen,)


def test_multicast_gives_way_when_a_member_lacks_it_or_failed_to_set_it_up():
    lacking = {"fleet": {**roce_fleet("abcd"), "d": roce_host("d", 4, multicast=False)}}
    failed = {"dropped": [Decision("multicast", False, "cannot join", host="d")]}
    for trouble in (lacking, failed):
        planned, _ = plan(entry(pattern="broadcast"), **trouble)
        assert [(one.feature, one.enabled, one.host) for one in planned.decisions] == [
            ("multicast", False, "d"),
            ("tree", True, None),
        ]
        with pytest.raises(RdmalabError, match=r"no algorithm left \(multicast on d"):
            plan(entry(pattern="broadcast", algorithm=("multicast",)), **trouble)


def test_threads_go_near_their_device_and_share_no_core():
    def on_one_machine(host):
        return dataclasses.replace(
            host, machine="m", ports=(dataclasses.replace(host.ports[0], local_cpus=(4, 5, 6)),)
        )

    fleet = {name: on_one_machine(host) for name, host in roce_fleet("abcd").items()}
    planned, assignments = plan(entry(pattern="ring"), fleet=fleet)
    assert ([job.cpu for _, job in jobs(assignments, "sender")], planned.crowded) == ([4, 5, 6, 1], ())
    planned, assignments = plan(entry(pattern="ring", threads=3, queue_pairs=3), fleet=fleet)
    assert ({job.cpu for _, job in jobs(assignments, "sender")}, planned.crowded) == ({None}, tuple("abcd"))
    _, assignments = plan(entry(), "ab", fleet, alone=False)
    assert [job.cpu for _, job in jobs(assignments, "sender")] == [None]


def test_nothing_falls_back_unless_it_was_listed():
    with_verbs, without = roce_host("a", 1), Host("b", no_verbs="no device.")
    assert choose_transport([], ["verbs"], [with_verbs, without]) == ("verbs", ())
    passed_over = Decision("verbs", False, "no device.", host="b")
    assert choose_transport([], ["verbs", "tcp"], [with_verbs, without]) == ("tcp", (passed_over,))
    with pytest.raises(RdmalabError, match=r"No RDMA on b: no device.*rdmalab_transport=tcp"):
        choose_transport([], ["verbs"], [without])
    with pytest.raises(RdmalabError, match="tcp cannot carry the atomic fetch_add"):
        choose_transport([entry("fetch_add", 8)], ["verbs", "tcp"], [without])


@pytest.mark.parametrize(
    ("refused", "transport", "cause"),
    [
        (entry("read", connection="ud"), "verbs", "UD cannot carry read"),
        (entry("compare_swap", 8, connection="uc"), "verbs", "UC cannot carry compare_swap"),
        (entry("fetch_add", 8), "tcp", "tcp cannot carry the atomic fetch_add"),
        (entry(connection="uc"), "tcp", "tcp cannot carry connection: uc"),
        (entry("read", pattern="pingpong"), "verbs", "pingpong is by send or write"),
        (entry(pattern="incast", burst=Burst(), threads=2), "verbs", "one thread"),
        (entry("send", srq=True, pd="queue_pair"), "verbs", "srq needs pd"),
        (entry(threads=4, outstanding=2), "verbs", "cannot share 2 outstanding"),
    ],
)
def test_what_cannot_be_carried_is_refused_by_name(refused, transport, cause):
    with pytest.raises(RdmalabError, match=cause):
        check_entry(refused, [transport])


@pytest.mark.parametrize(
    ("asked", "note"),
    [
        (entry(threads=8), "threads was 1, not 8"),
        (entry(srq=True), "srq was not used"),
        (entry(batch=64, outstanding=16), "batch was 16, not 64"),
        (entry(pattern="uniform_random", signal_every=9), "signal_every was 1, not 9"),
        (entry(pattern="incast", burst=Burst(), outstanding=4), "outstanding was not used"),
        (entry(relaxed_ordering=True, validate=True), "relaxed_ordering was not used"),
    ],
)
def test_a_setting_that_cannot_take_effect_gets_a_note(asked, note):
    [noted] = plan(asked)[0].notes
    assert note in noted


def test_the_default_window_drains_well_within_op_timeout():
    fleet = {
        name: dataclasses.replace(host, ports=(dataclasses.replace(host.ports[0], link_gbps=100),))
        for name, host in roce_fleet("ab").items()
    }
    large, small = (
        plan(entry(size=size, queue_pairs=1024), "ab", fleet)[0].traffic[0] for size in (1 << 20, 4096)
    )
    assert 2 < large.outstanding * (1 << 20) * 8 / 100e9 <= large.op_timeout_s / 4
    assert small.outstanding == 128 * 1024


def test_a_pingpong_by_write_on_uc_announces_itself_with_immediate_data():
    (used,) = plan(entry("write", pattern="pingpong", connection="uc"), "ab")[0].traffic
    assert posted_ops(used) == ("write_imm",)
    assert used.receives


@pytest.mark.parametrize(
    ("settings", "receives"),
    [
        ({}, 1024),
        ({"srq": True}, 1024),
        ({"connection": "uc"}, 1024),
        ({"validate": True}, 32),
        ({"queue_pairs": 100, "outstanding": 1600}, 32),
    ],
)
@pytest.mark.parametrize("op", ["send", "write_imm"])
def test_a_short_window_still_gets_deep_receives_where_they_are_cheap(op, settings, receives):
    (used,) = plan(entry(op, **{"outstanding": 16, **settings}), "ab")[0].traffic
    assert used.receives == receives


@pytest.mark.parametrize(("transport", "period"), [("verbs", 1), ("tcp", 4)])
def test_tcp_signals_large_messages_less_often(transport, period):
    planned, _ = make_plan(Trial((entry(size=128 << 10),), ("a", "b"), transport), roce_fleet("ab"), ())
    assert planned.traffic[0].signal_every == period


def test_too_many_queue_pairs_are_refused_before_they_are_planned():
    with pytest.raises(RdmalabError, match="over 500,000 queue pairs"):
        plan(entry(pattern="uniform_random", queue_pairs=65536), NAMES)


def test_strict_pinning_refuses_more_threads_than_cores():
    many = {"threads": 200, "queue_pairs": 200}
    assert plan(entry(**many), "ab")[0].crowded == ("a",)
    with pytest.raises(RdmalabError, match="a has no free core"):
        plan(entry(**many, strict_pinning=True), "ab")


def test_a_count_notes_that_it_has_no_cooldown():
    planned = plan(entry(count=5, cooldown_s=3), "ab")[0]
    assert planned.traffic[0].cooldown_s == 0
    assert "cooldown was not used" in planned.notes[0]
