import random
from collections import Counter
from dataclasses import replace

import pytest
from _rdmalab.benchmark.refusals import check_entry
from _rdmalab.errors import RdmalabError
from _rdmalab.model.benchmark import Burst, Entry, Op
from _rdmalab.model.fleet import Host, Port
from _rdmalab.model.plan import Trial
from _rdmalab.planning.gpus import gpu_path
from _rdmalab.planning.plan import make_plan
from support.gpu_hosts import below, gpu, gpu_fleet, with_gpus
from support.preflight_fleets import with_port


def entry(op="write", size=4096, **keys):
    return Entry("e", (Op(op, size, size),), **{"count": 1, "memory": "cuda", **keys})


def plan(one, hosts="ab", fleet=None):
    return make_plan(Trial((one,), tuple(hosts), "verbs"), fleet or gpu_fleet())


def names(links):
    return [link.device for link in links]


def test_the_nearest_gpu_wins_and_its_path_stops_where_the_two_meet():
    port = Port("mlx5_0", numa_node=0, **below("nic", "leaf", "top"))
    farthest_first = [
        (gpu(0, "far", numa_node=1), "sockets", ["nic", "leaf", "top"], ["gpu0", "far"]),
        (gpu(1, "other"), "cpu", ["nic", "leaf", "top"], ["gpu1", "other"]),
        (gpu(2, "sibling", "top"), "switches", ["nic", "leaf"], ["gpu2", "sibling"]),
        (gpu(3, "leaf", "top"), "switch", ["nic"], ["gpu3"]),
    ]
    for count, expected in enumerate(farthest_first, start=1):
        gpus = (*(row[0] for row in farthest_first[:count]), gpu(0, "leaf", "top", vendor="amd"))
        path = gpu_path(Host("a", ports=(port,), gpus=gpus), 0, entry(), "cuda")
        assert (path.gpu, path.distance, names(path.port_links), names(path.gpu_links)) == expected


def test_rails_share_out_the_gpus_of_their_switch_evenly():
    source = random.Random(1)
    for _ in range(100):
        places = [f"s{source.randrange(3)}" for _ in range(source.randint(1, 8))]
        homes = [*{*places}, *(source.choice(places) for _ in range(source.randrange(5)))]
        host = Host(
            "a",
            ports=tuple(Port(f"n{rail}", **below(f"n{rail}", switch)) for rail, switch in enumerate(places)),
            gpus=tuple(gpu(index, switch) for index, switch in enumerate(homes)),
        )
        chosen = [gpu_path(host, rail, entry(), "cuda").gpu.index for rail in range(len(places))]
        assert [homes[index] for index in chosen] == places
        for switch in places:
            loads = [Counter(chosen)[index] for index, home in enumerate(homes) if home == switch]
            assert max(loads) - min(loads) <= 1


def test_a_plan_records_each_ends_gpu_and_turns_inline_off():
    planned, _ = plan(entry(size=8))
    assert [(flow.from_gpu.index, flow.to_gpu.distance) for flow in planned.flows] == [
        (1, "switch"),
        (0, "switch"),
    ]
    assert planned.traffic[0].inline_bytes == 0
    [flow] = plan(entry(gpus=(1, 1), rails=(1,)))[0].flows
    assert (flow.from_gpu.index, flow.from_gpu.distance) == (1, "sockets")


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"op": "read"},
        {"pattern": "pingpong"},
        *(
            {"pattern": "incast", "op": op, "burst": burst}
            for op in ("write", "read")
            for burst in (None, Burst())
        ),
    ],
    ids=str,
)
def test_memory_is_at_the_from_end_whichever_end_posts(keys):
    fleet = with_gpus(with_gpus(gpu_fleet(), "c"), "d")
    one = entry(from_=("a", "b"), to=("c", "d"), to_memory="host", rails=(0,), **keys)
    _, assignments = plan(one, "abcd", fleet)
    assert {host: {(job.memory, job.gpu) for job in each.jobs} for host, each in assignments.items()} == {
        **{host: {("cuda", "gpu1")} for host in "ab"},
        **{host: {("host", None)} for host in "cd"},
    }


def test_a_rail_whose_gpu_is_broken_is_not_tested_and_borrows_no_other():
    fleet = with_gpus(gpu_fleet(), "b", gpu(0, "s1", numa_node=1), gpu(1, "s0", problem="it is broken."))
    assert [flow.untested for flow in plan(entry(), fleet=fleet)[0].flows] == [
        "b rail 0: it is broken.",
        None,
    ]
    assert "names no GPU for rail 1" in plan(entry(gpus=(0,)))[0].flows[1].untested


def test_rdma_cm_uses_a_gids_address_on_roce_and_ipoib_on_infiniband():
    by_cm = entry(memory="host", setup="rdma_cm", rails=(0,))
    [route] = plan(by_cm)[1]["a"].routes
    assert (route.address, route.peer_address) == ("10.0.0.1", "10.0.0.2")
    fleet = gpu_fleet()
    for lid, host in enumerate("ab", start=1):
        gids = (replace(fleet[host].ports[0].gids[0], address=f"fe80::{lid}", type="ib"),)
        fleet = with_port(
            fleet, host, 0, link_layer="infiniband", lid=lid, gids=gids, ipoib_address=f"10.9.0.{lid}"
        )
    [route] = plan(by_cm, fleet=fleet)[1]["b"].routes
    assert (route.address, route.peer_address) == ("10.9.0.2", "10.9.0.1")
    assert (
        "b rail 0 has no IP address"
        in plan(by_cm, fleet=with_port(fleet, "b", 0, ipoib_address=None))[0].flows[0].untested
    )


@pytest.mark.parametrize(
    ("one", "transport", "words"),
    [
        (entry(), "tcp", "tcp cannot carry memory: cuda"),
        (entry(memory="host", to_memory="rocm"), "tcp", "tcp cannot carry to_memory: rocm"),
        (entry(inline_bytes=64), "verbs", "Leave inline out"),
        (entry(huge_pages=True), "verbs", "huge_pages is for host memory"),
        (entry("fetch_add", 8), "verbs", "the atomic fetch_add"),
        (entry(to_memory="host", bidirectional=True), "verbs", "to_memory cannot differ"),
        (entry(memory="host", gpus=(0,)), "verbs", "Add memory: cuda"),
        (entry(memory="host", setup="rdma_cm"), "tcp", "tcp cannot carry setup: rdma_cm"),
        (entry(setup="rdma_cm", connection="uc"), "verbs", "only RC"),
        (entry(setup="rdma_cm", mr_count=8), "verbs", "Lower mr_count"),
        (entry(setup="rdma_cm", pkey=1), "verbs", "Leave pkey out"),
        (entry(setup="rdma_cm", service_level=1), "verbs", "Leave service_level out"),
        (entry(setup="rdma_cm", pattern="broadcast", algorithm=("multicast",)), "verbs", "multicast groups"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_work_is_refused_by_name(one, transport, words):
    with pytest.raises(RdmalabError, match=words):
        check_entry(one, [transport])
