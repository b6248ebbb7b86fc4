from collections import Counter
from itertools import combinations

import pytest
from _rdmalab.blame.scan_hosts import ScanHosts
from _rdmalab.scan.rounds import facing_one_way, flagged_rounds, full_rounds, quick_rounds
from hypothesis import given
from hypothesis import strategies as st

RACKS = st.lists(st.sampled_from(["a", "b", "c", None]), max_size=14)
FIELDS = st.builds(
    lambda racks, scope: ScanHosts({f"h{index}": rack for index, rack in enumerate(racks)}, scope),
    RACKS,
    st.sampled_from(["all", "within_rack", "across_racks"]),
)


def field_of(hosts, rack_size):
    return ScanHosts({f"h{index}": f"r{index // rack_size}" for index in range(hosts)})


def checked_pairs(field, rounds):
    for pairs in rounds:
        hosts = [host for pair in pairs for host in pair]
        assert len(hosts) == len(set(hosts)) > 0
    pairs = [pair for pairs in rounds for pair in pairs]
    assert all(field.allows(*pair) for pair in pairs)
    assert len(set(map(frozenset, pairs))) == len(pairs)
    return pairs


@given(FIELDS)
def test_a_full_scan_has_each_allowed_pair_once(field):
    allowed = [pair for pair in combinations(field.racks, 2) if field.allows(*pair)]
    assert len(checked_pairs(field, full_rounds(field))) == len(allowed)


@pytest.mark.parametrize(("hosts", "rounds"), [(2, 1), (3, 3), (4, 3), (7, 7), (64, 63)])
def test_a_full_scan_takes_the_fewest_rounds(hosts, rounds):
    assert len(full_rounds(field_of(hosts, 4))) == rounds


def test_racks_are_scanned_side_by_side():
    assert len(full_rounds(ScanHosts(field_of(64, 8).racks, "within_rack"))) == 7


@given(FIELDS)
def test_a_quick_scan_gives_each_host_three_partners_if_it_can(field):
    partners = Counter(host for pair in checked_pairs(field, quick_rounds(field)) for host in pair)
    for host in field.racks:
        assert partners[host] >= min(3, sum(field.allows(host, other) for other in field.racks))


@pytest.mark.parametrize("hosts", [16, 24, 64])
def test_a_quick_scan_goes_both_within_and_across_racks(hosts):
    field = field_of(hosts, 8)
    rounds = quick_rounds(field)
    kinds = {
        (host, field.racks[a] == field.racks[b]) for a, b in checked_pairs(field, rounds) for host in (a, b)
    }
    assert (len(rounds), len(kinds)) == (3, 2 * hosts)


@given(FIELDS, st.sets(st.sampled_from(["h0", "h1", "h2"])))
def test_flagged_hosts_get_partners_and_little_else_is_tested(field, flagged):
    flagged &= field.racks.keys()
    pairs = checked_pairs(
        field, flagged_rounds(field, flagged, [("h0", "h1"), ("h1", "h0")] * ({"h0", "h1"} <= flagged))
    )
    others = [pair for pair in pairs if flagged.isdisjoint(pair)]
    assert len(others) <= (len(pairs) - len(others) + 2) // 3
    for host in flagged:
        assert sum(host in pair for pair in pairs) >= min(
            3, sum(field.allows(host, other) for other in field.racks)
        )


def test_a_racks_hosts_all_face_the_same_way():
    field = field_of(12, 4)
    pairs = facing_one_way(field, [("h0", "h4"), ("h1", "h5"), ("h6", "h8"), ("h7", "h9"), ("h2", "h3")])
    assert pairs == [("h0", "h4"), ("h1", "h5"), ("h8", "h6"), ("h9", "h7"), ("h2", "h3")]
