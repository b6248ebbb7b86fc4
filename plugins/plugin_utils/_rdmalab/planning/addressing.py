"""How two verbs ports address each other: which GIDs, and which MTU."""

from __future__ import annotations

import functools
import ipaddress
from collections.abc import Sequence

from ..errors import RdmalabError
from ..model.fleet import Gid, Port, ip_address, parse_gid
from ..model.plan import Path
from .partitions import choose_pkeys

# In order of preference. Both ends need the same RoCE version and the same one of these.
_IPV4, _IPV6, _LINK_LOCAL_IPV4, _LINK_LOCAL_IPV6 = range(4)
_FAMILIES = ("IPv4", "IPv6", "link-local IPv4", "link-local IPv6")
_VERSIONS = {"roce_v2": "RoCE v2", "roce_v1": "RoCE v1", "ib": "InfiniBand"}
_LINK_LAYERS = {"infiniband": "InfiniBand", "ethernet": "Ethernet"}


def choose_path(
    a: Port,
    b: Port,
    *,
    mtu: int | None = None,
    gid_index: int | None = None,
    gid_subnet: str | None = None,
    pkey: int | None = None,
) -> Path:
    """The path from `a` to `b`. Its errors name devices, so the caller adds the hosts."""
    if a.link_layer != b.link_layer:
        raise RdmalabError(
            f"{a.device} is {_LINK_LAYERS[a.link_layer]} and {b.device} is {_LINK_LAYERS[b.link_layer]}. "
            "List each host's ports in rail order in rdmalab_devices."
        )
    choose_pkeys(a, b, pkey)  # Raises if they share no partition.
    path_mtu, warnings = _choose_mtu(a, b, mtu)
    asked = gid_index is not None or gid_subnet is not None
    if a.link_layer == "infiniband" and not asked and not _needs_grh(a, b):
        return Path(path_mtu, reason="InfiniBand within one subnet needs only LIDs", warnings=warnings)

    ours, theirs = (_candidates(port, gid_index, gid_subnet) for port in (a, b))
    if a.link_layer == "infiniband":
        why = "the benchmark names a GID" if asked else "a port requires it, or their subnets differ"
        return Path(path_mtu, ours[0], theirs[0], f"InfiniBand with a GRH, since {why}", warnings)

    pair = _best_pair(ours, theirs)
    if pair is None:
        fix = "Change gid_index or gid_subnet" if asked else "Give both an address of the same family"
        raise RdmalabError(
            f"the GIDs cannot talk to each other: {a.device} has {_kinds(ours)}, and {b.device} has "
            f"{_kinds(theirs)}. {fix}."
        )
    if _family(pair[0].address) >= _LINK_LOCAL_IPV4:
        warnings += (
            "a link-local GID is in use, which no router forwards. Give both ports an IP address, "
            "and leave gid_index out.",
        )
    return Path(path_mtu, *pair, f"{_kind(pair[0])}, {_why(gid_index, gid_subnet)}", warnings)


def _choose_mtu(a: Port, b: Port, asked: int | None) -> tuple[int, tuple[str, ...]]:
    lower = min(a, b, key=lambda port: port.mtu)
    if asked is not None and asked > lower.mtu:
        raise RdmalabError(
            f"mtu is {asked}, but the active MTU of {lower.device} is {lower.mtu}. Leave mtu out, or raise "
            "the port's (on Ethernet, the interface's MTU must be about 100 bytes more)."
        )
    if asked is not None or a.mtu == b.mtu:
        return asked or lower.mtu, ()
    higher = max(a.mtu, b.mtu)
    return lower.mtu, (f"the active MTUs differ ({lower.mtu} and {higher}), so {lower.mtu} is used.",)


def _needs_grh(a: Port, b: Port) -> bool:
    prefixes = {int(ip_address(port.gids[0])) >> 64 for port in (a, b) if port.gids}
    return a.grh_required or b.grh_required or len(prefixes) > 1


def _candidates(port: Port, index: int | None, subnet: str | None) -> tuple[Gid, ...]:
    if not port.gids:
        raise RdmalabError(f"{port.device} has no address: its GID table is empty. Give it an IP address.")
    gids = port.gids
    if index is not None:
        gids = tuple(gid for gid in gids if gid.index == index)
    if subnet is not None:
        network = _network(subnet)
        gids = tuple(gid for gid in gids if ip_address(gid) in network)
    if not gids:
        wanted = [f"at index {index}"] * (index is not None) + [f"in {subnet}"] * (subnet is not None)
        table = ", ".join(f"{gid.index} ({_VERSIONS[gid.type]}, {ip_address(gid)})" for gid in port.gids)
        raise RdmalabError(
            f"{port.device} has no GID {' and '.join(wanted)}. It has {table}. "
            "Name one of these, or leave gid_index and gid_subnet out."
        )
    return gids


def _best_pair(ours: Sequence[Gid], theirs: Sequence[Gid]) -> tuple[Gid, Gid] | None:
    pairs = [(a, b) for a in ours for b in theirs if _rank(a) == _rank(b)]
    return min(pairs, key=_preference, default=None)


def _preference(pair: tuple[Gid, Gid]) -> tuple[object, ...]:
    """The best kind, then the closest addresses, which likely share a VLAN. The same from either end."""
    numbers = sorted(int(ip_address(gid)) for gid in pair)
    return _rank(pair[0]), (numbers[0] ^ numbers[1]).bit_length(), numbers


def _rank(gid: Gid) -> tuple[bool, int]:
    return gid.type != "roce_v2", _family(gid.address)


def _kind(gid: Gid) -> str:
    return f"{_VERSIONS[gid.type]} with {_FAMILIES[_family(gid.address)]}"


def _kinds(gids: Sequence[Gid]) -> str:
    return " and ".join(dict.fromkeys(_kind(gid) for gid in sorted(gids, key=_rank)))


def _why(index: int | None, subnet: str | None) -> str:
    if index is not None:
        return f"since gid_index is {index}"
    return f"the best that both ports have{f' in {subnet}' if subnet else ''}"


def _network(subnet: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        return ipaddress.ip_network(subnet, strict=False)
    except ValueError:
        raise RdmalabError(f"gid_subnet {subnet!r} is not a subnet. Write it as 192.0.2.0/24.") from None


@functools.lru_cache(maxsize=1 << 15)
def _family(address: str) -> int:
    parsed = parse_gid(address)
    if parsed.version == 4:
        return _LINK_LOCAL_IPV4 if parsed.is_link_local else _IPV4
    return _LINK_LOCAL_IPV6 if parsed.is_link_local else _IPV6
