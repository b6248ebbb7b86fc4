"""Registering a worker's buffers with its device."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..benchmark.units import format_size
from ..engine.handles import Workspace
from . import pyverbs_versions
from .card import Card
from .states import access_flags

_RELAXED_ORDERING = 1 << 20  # Older pyverbs has no name for it, and a device without it ignores it.


class Keys(NamedTuple):
    """One of each for each of the entry's `mr_count` regions."""

    local: tuple[int, ...]
    remote: tuple[int, ...]  # Empty if no peer may access this memory.


def register(card: Card, workspace: Workspace, pd: Any, address: int, size_bytes: int) -> Keys:
    verbs = pyverbs_versions.load()
    remote = access_flags(workspace.layout)
    access = remote | (verbs.enums.IBV_ACCESS_LOCAL_WRITE if workspace.layout.device_writes else 0)
    access |= _RELAXED_ORDERING if workspace.entry.relaxed_ordering else 0
    what = f"a memory region of {format_size(size_bytes)}"
    mrs = [
        card.make(what, verbs.mr.MR, pd, size_bytes, access, address=address)
        for _ in range(workspace.entry.mr_count)
    ]
    return Keys(tuple(mr.lkey for mr in mrs), tuple(mr.rkey for mr in mrs if remote))
