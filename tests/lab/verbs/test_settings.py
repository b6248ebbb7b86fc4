"""Each verbs setting, checked by what the device says of its queue pairs, or by what was posted to it."""

from contextlib import ExitStack

import pytest
from support.workloads import messages, passed, run_entry


def distinct(queue_pairs, field):
    return len({qp[field] for qp in queue_pairs})


def test_path_settings_reach_both_ends(cluster):
    settings = {
        "mtu": 1024,
        "timeout": 17,
        "retries": 3,
        "rnr_retries": 5,
        "rnr_timer": 9,
        "read_depth": 4,
    }
    before = cluster.lab.hw_counters("node2")["sent_pkts"]
    entry = run_entry(
        cluster, op="read", size=4096, count=50, queue_pairs=2, dscp=26, flow_labels=[7, 99], pkey=0xFFFF,
        service_level=3, queue_depth=300, **settings,
    )  # fmt: skip
    assert cluster.lab.hw_counters("node2")["sent_pkts"] - before >= 50 * 4
    assert entry["parameters"].items() >= {**settings, "traffic_class": 104}.items()
    for host in ("node1", "node2"):
        seen = cluster.spied(host)
        assert all(
            qp.items() >= {**settings, "traffic_class": 104, "pkey_index": 0}.items() for qp in seen["qp"]
        )
        assert {qp["flow_label"] for qp in seen["qp"]} == {7, 99}
        assert {path["service_level"] for path in seen["path"]} == {3}
    assert all(300 <= qp["send_depth"] < 600 for qp in cluster.spied("node1")["qp"])


def test_path_settings_reach_a_ud_address_handle(cluster):
    path = {"traffic_class": 104, "service_level": 3}
    run_entry(cluster, connection="ud", op="send", size=64, count=10, flow_labels=[7], **path)
    assert cluster.spied("node1")["ah"] == [{"is": "ah", "flow_label": 7, **path}]


@pytest.mark.parametrize("choice", [{"gid_index": 2}, {"gid_subnet": "198.18.0.0/24"}])
def test_another_gid_can_be_chosen(cluster, choice):
    with cluster.lab.second_address("node1"), cluster.lab.second_address("node2"):
        [flow] = run_entry(cluster, count=10, **choice)["flows"]
    assert flow["path"]["from_gid"]["address"] == "::ffff:198.18.0.1"
    assert [qp["gid_index"] for host in ("node1", "node2") for qp in cluster.spied(host)["qp"]] == [2, 2]


def test_defaults_are_recorded_as_used(cluster):
    entry = run_entry(cluster, count=20, queue_pairs=3)
    [flow], queue_pairs = entry["flows"], cluster.spied("node1")["qp"]
    assert flow["path"]["from_gid"]["address"] == "::ffff:192.0.2.1"
    assert sorted(qp["flow_label"] for qp in queue_pairs) == sorted(flow["flow_labels"])
    assert distinct(queue_pairs, "flow_label") == 3
    for name in ("mtu", "read_depth", "timeout", "retries"):
        assert {qp[name] for qp in queue_pairs} == {entry["parameters"][name]}


@pytest.mark.parametrize(
    ("settings", "posted"),
    [
        ({"batch": 8, "signal_every": 16, "inline": 64}, {"longest": 8, "signalled": 20, "inlined": 320}),
        ({"batch": 1, "signal_every": 1, "inline": 63}, {"longest": 1, "signalled": 320, "inlined": 0}),
        ({"mr_count": 5}, {"keys": 5}),
    ],
)
def test_posting(cluster, settings, posted):
    run_entry(cluster, size=64, count=320, **settings)
    [seen] = cluster.spied("node1")["close"]
    assert seen.items() >= {"requests": 320, **posted}.items()


@pytest.mark.parametrize(
    ("settings", "by_wr", "painted"),
    [
        ({"op": "write", "inline": 64}, 320, [4096, 8192]),
        ({"op": "write", "inline": 0, "batch": 1}, 320, [4096, 8192]),
        ({"op": "read"}, 320, [8192, 4096]),
        ({"op": "write", "inline": 64}, 0, [4096, 8192]),
    ],
)
def test_the_fast_ways_to_post_move_their_bytes(cluster, settings, by_wr, painted):
    """`validate` cannot check these, since it has its own way to post. Each end's paint is in its outgoing 4 KiB."""
    with ExitStack() as faults:
        for host, fault in [("node1", "paint"), ("node2", "paint"), *([] if by_wr else [("node1", "no_wr")])]:
            faults.enter_context(cluster.planted(host, fault))
        run_entry(cluster, size=64, count=320, **settings)
        cluster.wait_until_no_queue_pairs()
    seen = [cluster.spied(host) for host in ("node1", "node2")]
    assert seen[0]["close"][0].items() >= {"requests": 320, "by_wr": by_wr}.items()
    assert [end["paint"][0]["bytes"] for end in seen] == painted


@pytest.mark.parametrize(
    ("settings", "pds", "cqs", "mrs"),
    [
        ({}, 2, 2, 2),
        ({"pd": "follower", "threads": 2}, 1, 4, 4),
        ({"pd": "queue_pair", "cq": "private"}, 6, 6, 6),
        ({"mr": "dedicated", "mr_count": 2}, 2, 2, 12),
    ],
)
def test_what_two_entries_of_three_queue_pairs_share(cluster, settings, pds, cqs, mrs):
    entry = {"op": "send", "size": 100, "count": 30, "queue_pairs": 3, "validate": True, **settings}
    passed(cluster.run({"traffic": [{"name": "a", **entry}, {"name": "b", **entry}]}))
    for host in ("node1", "node2"):
        seen = cluster.spied(host)
        assert (distinct(seen["qp"], "pd"), distinct(seen["qp"], "cq"), len(seen["mr"])) == (pds, cqs, mrs)


def test_receives_are_preposted_on_each_queue_pair_or_on_an_srq(cluster):
    run_entry(cluster, op="send", size=8, count=50, receives=700)
    assert [700 <= qp["receive_depth"] < 1400 for qp in cluster.spied("node2")["qp"]] == [True]
    assert (
        run_entry(cluster, op="send", size=999, count=500, queue_pairs=4, srq=True, validate=True)["ops"]
        == 500
    )
    assert [qp["srq"] for qp in cluster.spied("node2")["qp"]] == [1] * 4


def test_the_default_receives_do_not_run_out_under_a_short_window(cluster):
    before = cluster.lab.hw_counters("node1")["rcvd_rnr_err"]
    run_entry(cluster, op="send", size="64KiB", outstanding=4, count=500)
    assert cluster.lab.hw_counters("node1")["rcvd_rnr_err"] == before


def test_memory_has_relaxed_ordering_unless_it_is_turned_off_or_unsafe(cluster):
    def is_relaxed(**entry):
        run_entry(cluster, count=5, size=64, **entry)
        [mr] = cluster.spied("node2")["mr"]
        return bool(mr["access"] & 1 << 20)

    assert is_relaxed()
    assert not is_relaxed(relaxed_ordering=False)
    assert not is_relaxed(pattern="pingpong", op="write")


def test_huge_pages_are_used_or_the_run_stops(cluster):
    run_entry(cluster, count=5, huge_pages=True)
    assert [mr["huge"] for mr in cluster.spied("node1")["mr"]] == [1]
    results = cluster.run({"traffic": [{"count": 1, "size": "512MiB", "huge_pages": True}]})
    assert "vm.nr_hugepages" in messages(results)


def test_threads_are_pinned_as_asked(cluster):
    def cpus(**entry):
        experiment = passed(cluster.run({"traffic": [{"count": 20, **entry}]}))
        return [thread["cpu"] for thread in experiment["hosts"][0]["threads"]], experiment["crowded"]

    assert cpus() == ([1], [])
    assert cpus(pinning="none") == ([None], [])
    assert cpus(cpus=[0], strict_pinning=True) == ([0], [])
    assert cpus(threads=3, queue_pairs=3) == ([None] * 3, ["node1", "node2"])


def test_a_partition_that_a_port_is_not_in_is_not_tested(cluster):
    results = cluster.run({"traffic": [{"count": 1, "pkey": 0x8001}]})
    assert results["status"] == "error"
    assert "rxe1 is not in the partition 0x8001" in messages(results)
