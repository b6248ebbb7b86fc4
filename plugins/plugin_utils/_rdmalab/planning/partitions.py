"""Which P_Keys two ports use. They need the same partition, and at least one must be a full member of it."""

from __future__ import annotations

from ..errors import RdmalabError
from ..model.fleet import Port

PARTITION_BITS = 0x7FFF
_FULL_MEMBER = 0x8000


def choose_pkeys(a: Port, b: Port, pkey: int | None) -> tuple[int, int]:
    """The index at each port: of `pkey`'s partition, or else of the first one in which they can talk."""
    if pkey is None and not (a.pkeys and b.pkeys):
        return 0, 0  # The device keeps no table.
    ours, theirs = partitions(a), partitions(b)
    wanted = list(ours) if pkey is None else [pkey & PARTITION_BITS]
    shared = [(ours[key], theirs[key]) for key in wanted if key in ours and key in theirs]
    usable = [(near, far) for near, far in shared if (a.pkeys[near] | b.pkeys[far]) & _FULL_MEMBER]
    if usable:
        return min(usable, key=lambda pair: (sum(pair), a.pkeys[pair[0]] & PARTITION_BITS))
    if shared:
        cause = "both ports are limited members of their partition, and two of those cannot talk"
    elif pkey is None:
        cause = "the ports share no partition"
    else:
        cause = f"{(b if wanted[0] in ours else a).device} is not in the partition {pkey:#x}"
    tables = ", and ".join(f"{port.device} has {_table(port)}" for port in (a, b))
    fix = "Make them full members of one partition at the subnet manager"
    raise RdmalabError(f"{cause}. Of P_Keys, {tables}. {fix}{'' if pkey is None else ', or change pkey'}.")


def own_pkey_index(port: Port, pkey: int | None) -> int:
    """The index of `pkey`, or else of the first partition of which the port is a full member."""
    indexes = partitions(port)
    return next(iter(indexes.values()), 0) if pkey is None else indexes[pkey & PARTITION_BITS]


def partitions(port: Port) -> dict[int, int]:
    """Each partition's index in the port's table. A port may hold both memberships, and the full one wins."""
    indexes: dict[int, int] = {}
    for index, key in sorted(enumerate(port.pkeys), key=lambda item: not item[1] & _FULL_MEMBER):
        if key & PARTITION_BITS:
            indexes.setdefault(key & PARTITION_BITS, index)
    return indexes


def _table(port: Port) -> str:
    return " ".join(f"{key:#06x}" for key in port.pkeys if key & PARTITION_BITS) or "none"
