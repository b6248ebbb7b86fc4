import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.fleet import Gid, Port
from _rdmalab.planning.addressing import choose_path
from hypothesis import given
from hypothesis import strategies as st

LINK_LOCAL, IPV4, ULA = "fe80::1", "::ffff:192.0.2.1", "fd00::1"


def roce(*addresses, first=0, mtu=4096, versions=("roce_v1", "roce_v2")):
    table = [(address, version) for address in addresses for version in versions]
    return Port(
        "mlx5_0", mtu=mtu, gids=tuple(Gid(first + index, *entry) for index, entry in enumerate(table))
    )


def infiniband(prefix="fe80", **fields):
    return Port("mlx5_0", link_layer="infiniband", mtu=4096, gids=(Gid(0, f"{prefix}::1", "ib"),), **fields)


def indexes(path):
    return path.from_gid.index, path.to_gid.index


V2_ONLY = roce(LINK_LOCAL, ULA, versions=("roce_v2",))


@pytest.mark.parametrize(
    ("a", "b", "chosen", "kind"),
    [
        (roce(LINK_LOCAL, IPV4), roce(LINK_LOCAL, IPV4), (3, 3), "RoCE v2 with IPv4"),
        (roce(LINK_LOCAL, "fe80::2", IPV4), roce(LINK_LOCAL, "fe80::2", IPV4), (5, 5), "RoCE v2 with IPv4"),
        (roce(IPV4, first=4), roce(IPV4, first=6), (5, 7), "RoCE v2 with IPv4"),
        (V2_ONLY, V2_ONLY, (1, 1), "RoCE v2 with IPv6"),
        (roce(LINK_LOCAL, IPV4, ULA), V2_ONLY, (5, 1), "RoCE v2 with IPv6"),
        (roce("::ffff:169.254.0.1", ULA), roce("::ffff:169.254.0.2", ULA), (3, 3), "RoCE v2 with IPv6"),
        (roce(IPV4, versions=("roce_v1",)), roce(IPV4), (0, 0), "RoCE v1 with IPv4"),
        (roce("::ffff:10.0.0.1", IPV4), roce("::ffff:192.0.2.2"), (3, 1), "RoCE v2 with IPv4"),
    ],
)
def test_the_best_gid_that_both_have_is_chosen(a, b, chosen, kind):
    path = choose_path(a, b)
    assert (indexes(path), path.warnings) == (chosen, ())
    assert path.reason == f"{kind}, the best that both ports have"


@pytest.mark.parametrize("address", [LINK_LOCAL, "::ffff:169.254.3.4"])
def test_link_local_is_a_last_resort_with_a_warning(address):
    path = choose_path(roce(address), roce(address, ULA))
    assert indexes(path) == (1, 1)
    assert "link-local" in path.warnings[0]


def test_the_user_may_choose_by_index_or_subnet():
    port = roce(LINK_LOCAL, IPV4, "::ffff:10.0.0.1", ULA)
    assert indexes(choose_path(port, port, gid_index=2)) == (2, 2)
    assert indexes(choose_path(port, port, gid_subnet="192.0.2.0/24")) == (3, 3)
    assert indexes(choose_path(port, port, gid_subnet="fd00::/8")) == (7, 7)


@pytest.mark.parametrize(
    ("b", "keys", "words"),
    [
        (roce(), {}, "mlx5_0 has no address"),
        (roce(ULA), {}, "has RoCE v2 with IPv4 and RoCE v1 with IPv4, and mlx5_0 has RoCE v2 with IPv6"),
        (roce(IPV4, first=1), {"gid_index": 1}, "cannot talk"),
        (roce(IPV4), {"gid_index": 3}, r"no GID at index 3. It has 0 \(RoCE v1, 192.0.2.1\), 1 "),
        (roce(IPV4), {"gid_subnet": "10.0.0.0/8"}, "no GID in 10.0.0.0/8"),
        (roce(IPV4), {"gid_subnet": "ten"}, "not a subnet"),
        (roce(IPV4, mtu=1024), {"mtu": 2048}, "the active MTU of mlx5_0 is 1024"),
        (infiniband(), {}, "is Ethernet and mlx5_0 is InfiniBand"),
    ],
)
def test_ports_that_cannot_talk_are_refused(b, keys, words):
    with pytest.raises(RdmalabError, match=words):
        choose_path(roce(IPV4), b, **keys)


@pytest.mark.parametrize(
    ("b", "keys", "grh"),
    [
        (infiniband(), {}, False),
        (infiniband(grh_required=True), {}, True),
        (infiniband("fec0"), {}, True),
        (infiniband(), {"gid_index": 0}, True),
    ],
)
def test_infiniband_has_a_grh_only_where_it_must(b, keys, grh):
    path = choose_path(infiniband(), b, **keys)
    assert (path.from_gid is not None, path.to_gid is not None, path.warnings) == (grh, grh, ())


def test_the_lower_mtu_is_used_and_a_mismatch_reported():
    path = choose_path(roce(IPV4), roce(IPV4, mtu=1024))
    assert path.mtu == 1024
    assert "1024 and 4096" in path.warnings[0]
    asked = choose_path(roce(IPV4), roce(IPV4, mtu=1024), mtu=512)
    assert (asked.mtu, asked.warnings) == (512, ())


POOL = ["fe80::2", IPV4, "::ffff:192.0.2.2", "::ffff:10.0.0.1", "::ffff:169.254.0.1", ULA, "2001:db8::1"]
TABLES = st.lists(st.sampled_from(POOL), unique=True).map(lambda addresses: roce(*addresses, LINK_LOCAL))


@given(TABLES, TABLES)
def test_both_ends_get_the_same_version_and_family(a, b):
    path = choose_path(a, b)
    assert path.from_gid in a.gids
    assert path.to_gid in b.gids
    assert path.from_gid.type == path.to_gid.type == "roce_v2"
    assert path.from_gid.address.startswith("::ffff:") == path.to_gid.address.startswith("::ffff:")
    back = choose_path(b, a)
    assert {back.from_gid.address, back.to_gid.address} == {path.from_gid.address, path.to_gid.address}
