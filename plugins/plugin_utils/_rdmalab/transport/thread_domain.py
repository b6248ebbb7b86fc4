"""Telling a device that only one thread uses a job's queue pairs.

Its library then takes no lock for a post, and gives the thread a doorbell that no other thread shares.
"""

from __future__ import annotations

import ctypes
from typing import Any

from ..engine import binding
from . import pyverbs_versions
from .card import Card, RefusedError


class ThreadDomain:
    def __init__(self, card: Card, context: Any) -> None:
        self._card = card
        self._context = context
        self._pointer: int | None = None
        self._parents: dict[Any, Any] = {}

    def around(self, pd: Any) -> Any:
        """What to create a queue pair in. It is `pd` itself if the device has no thread domain to give."""
        if pd not in self._parents:
            self._parents[pd] = self._parent_domain(pd) or pd
        return self._parents[pd]

    def _parent_domain(self, pd: Any) -> Any:
        verbs, engine, pd_pointer = (
            pyverbs_versions.load(),
            binding.library(),
            pyverbs_versions.pd_pointer(pd),
        )
        if not self._pointer:
            self._pointer = engine.rl_create_thread_domain(pd_pointer)
            if not self._pointer:
                return None
            self._card.owned.callback(engine.rl_destroy_thread_domain, self._pointer)
        # pyverbs cannot name a thread domain. This object's first field is the C structure, which begins with
        # the PD and the thread domain.
        wanted = verbs.pd.ParentDomainInitAttr(pd)
        fields = (ctypes.c_uint64 * 2).from_address(id(wanted) + verbs.base.PyverbsObject.__basicsize__)
        if list(fields) != [pd_pointer, 0]:
            return None
        fields[1] = self._pointer
        try:
            return self._card.make("a parent domain", verbs.pd.ParentDomain, self._context, wanted)
        except RefusedError:
            return None
