"""The real InfiniBand tools and OpenSM, on simulated subnets."""

import random
import re

import pytest
from _rdmalab.fabric.folder import read_discovery, read_topology
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Endpoint, Host, Port
from support import ibsim
from support.findings import topology_findings


def fleet_of(*subnets):
    """What each host would say of its ports, from another tool than the one that the topology comes from."""
    ports = {}
    for subnet in subnets:
        for name in re.findall(r'Hca \d+ "(.*)"', (subnet.folder / "net").read_text()):
            host, device = name.split()
            subnet.environment["SIM_HOST"] = name
            about = subnet.run("ibstat")
            guid = ":".join(re.findall("....", re.search(r"Port GUID: 0x(\w+)", about)[1]))
            lid = int(re.search(r"Base lid: (\d+)", about)[1])
            ports.setdefault(host, []).append(Port(device, link_layer="infiniband", lid=lid, port_guid=guid))
        del subnet.environment["SIM_HOST"]
    return {host: Host(host, ports=tuple(own)) for host, own in ports.items()}


def check_routes(fabric, subnet, pairs):
    for a, b in pairs:
        whole = [fabric.host_link(a), *fabric.route(a, b), fabric.host_link(b).reverse]
        ours = [(link.from_.port, link.to.switch, link.to.port) for link in whole[1:-1]]
        first, *between, last = subnet.traced(*(fabric.fleet[end.host].ports[end.rail].lid for end in (a, b)))
        assert between == ours
        assert (first[1:], last[0]) == ((whole[0].to.switch, whole[0].to.port), whole[-1].from_.port)


def some_pairs(fabric, count=40):
    draw = random.Random(1)
    return [draw.sample(list(fabric.host_cables), 2) for _ in range(count)]


@pytest.mark.parametrize(("make", "longest"), [(ibsim.two_tiers, 2), (ibsim.three_tiers, 4)])
def test_routes_agree_with_ibtracert_and_a_healthy_fabric_has_no_findings(tmp_path, make, longest):
    with ibsim.subnet(tmp_path / "sim", make()) as subnet:
        fabric = Fabric(read_topology(subnet.save(tmp_path / "topology")), fleet_of(subnet))
        check_routes(fabric, subnet, some_pairs(fabric))
        assert max(len(fabric.route(*pair)) for pair in some_pairs(fabric)) == longest
        assert {fabric.gbps(link) for link in fabric.links} == {100}
        assert topology_findings(fabric) == []

        for options in ((), ("-p",), ("-f",), ("-g",)):
            (tmp_path / "saved").write_text(subnet.run("ibnetdiscover", *options))
            saved = Fabric(read_topology(tmp_path / "saved"), fabric.fleet)
            assert saved.topology.switch_cables == fabric.topology.switch_cables
            assert list(map(saved.host_link, fabric.host_cables)) == list(
                map(fabric.host_link, fabric.host_cables)
            )
            assert "no forwarding tables" in saved.caveats[0]


@pytest.mark.parametrize(
    ("net", "pulled", "want"),
    [
        (
            ibsim.two_tiers(narrow=[("leaf3", "spine2")]),
            '"leaf1"[6]',
            ["leaf3 port 7 to spine2 port 4", "leaf1 has no working cable to spine1"],
        ),
        (
            ibsim.three_tiers(narrow=[("spine4", "core5")]),
            '"leaf7"[4]',
            ["core5 port 2 to spine4 port 6", "leaf7 has no working cable to spine6"],
        ),
        (
            ibsim.three_tiers(narrow=[("leaf0", "spine1")]),
            '"spine8"[5]',
            ["leaf0 port 5 to spine1 port 1", "core7 has no working cable to spine8"],
        ),
    ],
    ids=["two tiers", "three tiers", "three tiers again"],
)
def test_a_narrow_link_and_a_missing_link_are_each_named(tmp_path, net, pulled, want):
    with ibsim.subnet(tmp_path / "sim", net) as subnet:
        subnet.tell(f"Unlink {pulled}")
        subnet.route()
        fabric = Fabric(read_topology(subnet.save(tmp_path / "topology")), fleet_of(subnet))
        check_routes(fabric, subnet, some_pairs(fabric, 20))

    narrow, missing = topology_findings(fabric)
    assert [finding.severity for finding in (narrow, missing)] == ["error", "error"]
    assert (
        f"{want[0]} trained at 25 Gb/s on 1 lane, and the cables beside it at 100 Gb/s on 4" in narrow.message
    )
    assert want[1] in missing.message


@pytest.fixture
def two_subnets(tmp_path):
    """Each rail is a subnet of its own, with the same LIDs as the other."""
    nets = [ibsim.two_tiers(4, rails=(rail,), hosts_per_leaf=2, spines=2) for rail in (0, 1)]
    with (
        ibsim.subnet(tmp_path / "sim0", nets[0]) as first,
        ibsim.subnet(tmp_path / "sim1", nets[1], first_guid=0x900000) as second,
    ):
        yield first, second


def test_discover_reads_each_subnet_once_from_a_host_whose_tools_work(user, two_subnets):
    site, folder = ibsim.inventory(user, two_subnets), user.folder / "topology"
    user.write(
        "gpu1/smpquery", "#!/bin/sh\necho 'smpquery: iberror: failed: cannot open UMAD port' >&2; exit 1\n"
    )
    play = user.play("playbooks/discover.yml", *site, rdmalab_topology=str(folder)).passes()
    play.says(
        "The topology has 8 switches, 8 cables between them (16 links, one for each direction), and 8 cables"
    )
    play.says("On gpu1, smpquery failed: smpquery: iberror: failed: cannot open UMAD port.")
    assert "[WARNING]" not in play.output
    assert [(each.host, each.port) for each in read_discovery(folder).readers] == [
        ("gpu2", "mlx5_0:1"),
        ("gpu2", "mlx5_1:1"),
    ]

    fabric = Fabric(read_topology(folder), fleet_of(*two_subnets))
    for rail, subnet in enumerate(two_subnets):
        check_routes(fabric, subnet, [(Endpoint("gpu1", rail), Endpoint(f"gpu{n}", rail)) for n in (2, 3, 4)])
    assert fabric.route(Endpoint("gpu1", 0), Endpoint("gpu3", 1)) is None
    assert not fabric.caveats

    user.write("gpu2/dump_fts", "#!/bin/sh\nexit 3\n")
    user.play("playbooks/discover.yml", *site, rdmalab_topology=str(folder)).passes()
    again = Fabric(read_topology(folder), fabric.fleet)
    assert not again.has_tables
    assert again.caveats[0].startswith("On gpu2, dump_fts failed: status 3.")


def test_a_run_reads_what_discover_read_and_notices_errors_and_moved_cables(user, two_subnets):
    first, second = two_subnets
    site, folder = ibsim.inventory(user, two_subnets), str(user.folder / "topology")
    first.tell('PerformanceSet "spine1"[2] PortCounters.SymbolErrorCounter=40')
    play = user.play("playbooks/discover.yml", *site, rdmalab_topology=folder).passes()
    play.says("spine1 port 2 counted 40 symbol errors since its counters were last cleared")

    for command in ('Unlink "leaf100"[3]', 'Unlink "leaf100"[4]', 'Link "leaf100"[3] "spine101"[1]'):
        second.tell(command)
    second.route()
    benchmark = {"traffic": [{"name": "pairs", "duration": "2s"}]}
    play = user.play("run_benchmark.yml", *site, rdmalab_topology=folder, rdmalab_benchmark=benchmark)
    play.says("Run the benchmark")
    first.tell('PerformanceSet "spine1"[2] PortCounters.SymbolErrorCounter=840')
    play.passes()  # Its traffic is on tcp, so it needs none of these cables.
    play.says(
        "The cable from leaf1 port 4 to spine1 port 2 damages bits: spine1 port 2 counted 800 symbol errors"
    )
    play.says("leaf100 port 3 now leads to spine101 port 1, and not to spine100 port 1")
    play.says("spine100 port 1").says("was down when the run began")
    assert user.results()["coverage"]["cables_watched"] == 6


def test_discover_says_why_it_found_nothing_and_spares_a_folder_that_is_not_its_own(user):
    site = "-i", user.inventory({"a": {}})
    play = user.play("playbooks/discover.yml", *site, rdmalab_topology=str(user.folder)).fails()
    play.says("the discover playbook did not write it")
    play = user.play(
        "playbooks/discover.yml", *site, "--check", rdmalab_topology=str(user.folder / "new")
    ).fails()
    play.says("there is no cable from a host to a switch")
    assert not (user.folder / "new").exists()
