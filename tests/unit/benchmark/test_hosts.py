import pytest
from _rdmalab.benchmark.host_ranges import expand_ranges
from _rdmalab.benchmark.hosts import Inventory
from _rdmalab.errors import RdmalabError
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from hypothesis import given
from hypothesis import strategies as st
from support.benchmarks import GROUPS, HOSTS, RACKS, entry, load, refusal

TERMS = [
    "all",
    "rack_a",
    "rack_b",
    "node03",
    "node07",
    "node0*",
    "rack_*",
    "rack_a[0]",
    "rack_b[-1]",
    "all[2:5]",
    "rack_b[1:]",
]


def select(pattern, hosts=HOSTS, groups=GROUPS):
    return Inventory(hosts, groups, RACKS).select(pattern).hosts


@pytest.fixture(scope="module")
def ansible_inventory():
    manager = InventoryManager(DataLoader(), parse=False)
    for group in ("rack_a", "rack_b"):
        manager.add_group(group)
        for host in GROUPS[group]:
            manager.add_host(host, group)
    manager.reconcile_inventory()
    return manager


@given(
    terms=st.lists(
        st.tuples(st.sampled_from(["", "", "!", "&"]), st.sampled_from(TERMS)), min_size=1, max_size=4
    )
)
def test_patterns_select_what_ansible_selects(ansible_inventory, terms):
    written = ["".join(term) for term in terms]
    expected = tuple(host.name for host in ansible_inventory.get_hosts(written))
    assert select(",".join(written)) == select(":".join(written)) == expected


@pytest.mark.parametrize(
    ("pattern", "numbers"),
    [
        ("node[02:04]", [2, 3, 4]),
        ("node[01:08:3]", [1, 4, 7]),
        ("node[01-02,07]", [1, 2, 7]),
        ("node0[1:2]:node08", [1, 2, 8]),
        ("node[01:04], !node[02:03]", [1, 4]),
        ("~node0[37]", [3, 7]),
        ("node04 node01", [4, 1]),
        ("rack_[a:b]", [1, 2, 3, 4, 5, 6, 7, 8]),
        ("b", [5, 6, 7, 8]),
    ],
)
def test_ranges_expressions_and_racks(pattern, numbers):
    assert select(pattern) == tuple(f"node{number:02}" for number in numbers)


def test_an_ipv6_address_is_one_host():
    assert select("fd00::2,fd00::1", ("fd00::1", "fd00::2"), {}) == ("fd00::2", "fd00::1")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("nod01", "did you mean 'node01'"),
        ("all:!rak_a", "did you mean 'rack_a'"),
        ("node[07:09]", "matches 'node09'"),
        ("gpu*", "matches 'gpu"),
        ("node[04:01]", "backwards"),
        ("node[01:04", "matches|brackets"),
        ("node[1:999999999]", "more than 100,000"),
        ("~(", "not a regular expression"),
    ],
)
def test_a_pattern_that_matches_nothing_is_refused(pattern, message):
    with pytest.raises(RdmalabError, match=message):
        select(pattern)


def test_a_range_that_could_be_positions_in_a_group_is_refused():
    hosts = ("gpu1", "gpu2", "gpu3")
    with pytest.raises(RdmalabError, match="ambiguous"):
        select("gpu[1:2]", hosts, {"all": hosts, "gpu": hosts})


@given(st.integers(0, 120), st.integers(0, 20), st.integers(1, 4))
def test_a_range_keeps_its_width_and_both_ends(first, more, width):
    names = expand_ranges(f"n[{first:0{width}}-{first + more:0{width}}]x")
    assert names == [f"n{number:0{width}}x" for number in range(first, first + more + 1)]


def test_hosts_that_the_limit_leaves_out_are_told_from_unknown_ones():
    limited = {"hosts": HOSTS[1:]}
    benchmark = load("traffic: [{from: rack_a}]", **limited)
    assert benchmark.experiments[0].traffic[0].from_ == HOSTS[1:4]
    assert "runs without node01" in benchmark.warnings[0]
    assert "only node01, which --limit" in refusal("traffic: [{to: node01}]", **limited)
    assert "leaves node01 out" in refusal("traffic: [{flows: [{from: node01, to: node02}]}]", **limited)


def test_host_names_that_yaml_would_turn_into_something_else():
    hosts = ("007", "no", "1e3", "10.10")
    loaded = entry("from: [007, no], to: [1e3, 10.10]", hosts=hosts, groups={"all": hosts})
    assert loaded.from_ + loaded.to == hosts


def test_a_long_list_of_unknown_hosts_is_cut_short():
    flows = [{"from": f"gpu{number}", "to": "node01"} for number in range(1000)]
    assert refusal({"traffic": [{"flows": flows}]}).startswith("The benchmark has 30 problems")
