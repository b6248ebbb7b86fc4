"""The real InfiniBand tools and OpenSM, on simulated subnets."""

import random
import re
import sys

import pytest
from _rdmalab.fabric.folder import read_discovery, read_topology
from _rdmalab.fabric.routes import Fabric
from _rdmalab.fabric.switch_counters import FOLDER, read_switch_counters
from _rdmalab.model.fleet import Endpoint, Host, Port
from support import ibsim
from support.findings import switch_counter_findings, topology_findings

COUNTERS = ("ibqueryerrors", "--switch", "--skip-sl", "--threshold-file", "/dev/null")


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
    ("net", "pulled", "noisy", "want"),
    [
        (
            ibsim.two_tiers(narrow=[("leaf3", "spine2")]),
            '"leaf1"[6]',
            '"spine3"[5]',
            [
                "leaf3 port 7 to spine2 port 4",
                "leaf1 has no working cable to spine1",
                "leaf4 port 8 to spine3 port 5",
            ],
        ),
        (
            ibsim.three_tiers(narrow=[("spine4", "core5")]),
            '"leaf7"[4]',
            '"core0"[2]',
            [
                "core5 port 2 to spine4 port 6",
                "leaf7 has no working cable to spine6",
                "spine3 port 4 to core0 port 2",
            ],
        ),
        (
            ibsim.three_tiers(narrow=[("leaf0", "spine1")]),
            '"spine8"[5]',
            '"leaf2"[3]',
            [
                "leaf0 port 5 to spine1 port 1",
                "core7 has no working cable to spine8",
                "gpu9 port mlx5_0:1 to leaf2 port 3",
            ],
        ),
    ],
    ids=["two tiers", "three tiers", "three tiers again"],
)
def test_a_narrow_link_a_missing_link_and_symbol_errors_are_each_named(tmp_path, net, pulled, noisy, want):
    with ibsim.subnet(tmp_path / "sim", net) as subnet:
        subnet.tell(f"Unlink {pulled}")
        subnet.route()
        fabric = Fabric(read_topology(subnet.save(tmp_path / "topology")), fleet_of(subnet))
        check_routes(fabric, subnet, some_pairs(fabric, 20))

        (tmp_path / FOLDER).mkdir()
        subnet.tell('PerformanceSet "leaf0"[1] PortCounters.SymbolErrorCounter=5')  # From long ago.
        for moment, count in (("before", 12), ("after", 812)):
            subnet.tell(f"PerformanceSet {noisy} PortCounters.SymbolErrorCounter={count}")
            (tmp_path / FOLDER / f"subnet.{moment}.txt").write_text(subnet.run(*COUNTERS))

    narrow, missing = topology_findings(fabric)
    [errors] = switch_counter_findings(fabric, read_switch_counters(tmp_path))
    assert [finding.severity for finding in (narrow, missing, errors)] == ["error", "error", "warning"]
    assert (
        f"{want[0]} trained at 25 Gb/s on 1 lane, and the cables beside it at 100 Gb/s on 4" in narrow.message
    )
    assert want[1] in missing.message
    assert f"{want[2]} during the run: SymbolErrorCounter rose by 800." in errors.message


@pytest.fixture
def two_subnets(tmp_path):
    """Each rail is a subnet of its own, with the same LIDs as the other."""
    nets = [ibsim.two_tiers(4, rails=(rail,), hosts_per_leaf=2, spines=2) for rail in (0, 1)]
    with (
        ibsim.subnet(tmp_path / "sim0", nets[0]) as first,
        ibsim.subnet(tmp_path / "sim1", nets[1], first_guid=0x900000) as second,
    ):
        yield first, second


def inventory(user, subnets):
    """Each host's Python has that host's tools on its PATH."""
    hosts = {}
    for host in ("gpu1", "gpu2", "gpu3", "gpu4"):
        tools = ibsim.tools_of_host(user.folder / host, host, subnets)
        python = user.write(f"{host}/python", f'#!/bin/sh\nPATH={tools}:$PATH exec {sys.executable} "$@"\n')
        python.chmod(0o700)
        hosts[host] = {"ansible_python_interpreter": str(python)}
    return "-i", user.inventory(hosts)


def test_discover_reads_each_subnet_once_from_a_host_whose_tools_work(user, two_subnets):
    site, folder = inventory(user, two_subnets), user.folder / "topology"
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


def test_discover_says_why_it_found_nothing_and_spares_a_folder_that_is_not_its_own(user):
    site = "-i", user.inventory({"a": {}})
    play = user.play("playbooks/discover.yml", *site, rdmalab_topology=str(user.folder)).fails()
    play.says("the discover playbook did not write it")
    play = user.play(
        "playbooks/discover.yml", *site, "--check", rdmalab_topology=str(user.folder / "new")
    ).fails()
    play.says("there is no cable from a host to a switch")
    assert not (user.folder / "new").exists()
