"""Filling in what an entry leaves to planning, with values that are fast and that the whole team allows."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence

from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from ..model.ops import is_lockstep, max_bytes, needs_receives, reads_back
from ..model.plan import Flow
from .agreement import Agreement

OUTSTANDING_PER_QUEUE_PAIR = 128
_LOCKSTEP_WINDOW = 128
_INLINE_BYTES = 256
_READ_DEPTH = 128
_DEEP_RECEIVES = 1024
# Small messages are chained and signalled in groups of about this size. Larger groups would gain no speed,
# and would make the counts coarse on a slow link.
_GROUP_BYTES, _GROUP_OPS = 64 << 10, 32
_TCP_GROUP_BYTES = 512 << 10  # On tcp each signal costs a reply, and so a system call at both ends.

_VERBS_ONLY = (
    "queue_depth", "inline_bytes", "receives", "cq", "srq", "pd", "mr", "mr_count", "mtu", "gid_index",
    "gid_subnet", "pkey", "service_level", "traffic_class", "flow_labels", "timeout", "retries", "rnr_retries",
    "rnr_timer", "read_depth", "relaxed_ordering",
)  # fmt: skip


def without_verbs_settings(entry: Entry) -> tuple[Entry, list[str]]:
    """The entry as tcp runs it, and the keys that it ignores."""
    plain = Entry(entry.name, entry.ops)
    defaults = {
        name: getattr(plain, name) for name in _VERBS_ONLY if getattr(entry, name) != getattr(plain, name)
    }
    return dataclasses.replace(entry, **defaults), [name.removesuffix("_bytes") for name in defaults]


def resolve(entry: Entry, flows: Sequence[Flow], team: Agreement, verbs: bool) -> Entry:
    """`flows` are those that will run. Where endpoints differ, an amount is recorded at its largest."""
    team.check_features()
    counts: Counter[Endpoint] = Counter()
    arriving: Counter[Endpoint] = Counter()
    for flow in flows:
        counts[flow.from_] += flow.queue_pairs
        arriving[flow.to] += flow.queue_pairs
    posted = arriving if flows[0].pulled else counts
    per_request = 2 if reads_back(entry) else 1
    window = _window(entry, min(counts.values()))
    if entry.outstanding is None and not is_lockstep(entry):
        window = min(window, _drainable(entry, team, max(*counts.values(), *arriving.values())))
    depth = team.limit("queue_depth", "queue_depth", entry.queue_depth, window * per_request)
    if entry.queue_depth is None and entry.outstanding is not None and not entry.traits.picks_at_random:
        team.limit("a queue depth of", "queue_depth", window * per_request, 0)
    window = max(1, min(window, depth // per_request))
    batch, signal_every = _grouping(entry, window, _GROUP_BYTES if verbs else _TCP_GROUP_BYTES)
    inline_bytes = 0 if entry.uses_gpu else _INLINE_BYTES  # The CPU would have to read the payload.
    mtus = {flow.path.mtu for flow in flows if flow.path is not None}
    return dataclasses.replace(
        entry,
        cooldown_s=entry.cooldown_s if entry.count is None else 0,
        outstanding=None if is_lockstep(entry) else _outstanding(entry, window, max(counts.values())),
        queue_depth=max(depth, per_request),
        batch=batch,
        signal_every=signal_every,
        receives=_receives(entry, team, window, max(arriving.values())) if needs_receives(entry) else None,
        inline_bytes=team.limit("inline", "inline_bytes", entry.inline_bytes, inline_bytes)
        if verbs
        else None,
        read_depth=team.limit("read_depth", "read_depth", entry.read_depth, _READ_DEPTH) if verbs else None,
        mtu=mtus.pop() if len(mtus) == 1 else None,
        threads=min(entry.threads, max(posted.values())),
        srq=entry.srq and needs_receives(entry),
        relaxed_ordering=_relaxes_ordering(entry) if verbs else None,
    )


def _window(entry: Entry, queue_pairs: int) -> int:
    if is_lockstep(entry):
        return max(_LOCKSTEP_WINDOW, entry.burst.ops if entry.burst else 0)
    if entry.outstanding is None:
        return OUTSTANDING_PER_QUEUE_PAIR
    share = math.ceil(entry.outstanding / queue_pairs)
    # Random picks are uneven, so each queue pair needs room beyond its share.
    return min(entry.outstanding, max(2 * share, 16)) if entry.traits.picks_at_random else share


def _drainable(entry: Entry, team: Agreement, queue_pairs: int) -> int:
    """The largest window that the busiest port empties well within op_timeout."""
    if team.link_gbps is None:
        return OUTSTANDING_PER_QUEUE_PAIR
    return max(1, int(team.link_gbps * 1e9 / 8 * entry.op_timeout_s / 4 / (queue_pairs * max_bytes(entry))))


def _relaxes_ordering(entry: Entry) -> bool:
    """These two rely on the order in which bytes land."""
    return entry.relaxed_ordering is not False and not entry.validate and not entry.traits.is_round_trip


def _outstanding(entry: Entry, window: int, queue_pairs: int) -> int:
    return min(entry.outstanding or window * queue_pairs, window * queue_pairs)


def _grouping(entry: Entry, window: int, group_bytes: int) -> tuple[int, int]:
    """The batch and the signalling period. Neither can exceed a queue pair's window."""
    if is_lockstep(entry):
        return 1, min(entry.signal_every or max(1, window // 2), window)
    group = max(1, min(group_bytes // max(1, max_bytes(entry)), _GROUP_OPS, window // 4))
    if entry.traits.picks_at_random:
        group = 1
    # Only signalled operations are timed, and these runs are about each operation's time.
    timed = entry.rate is not None or len(entry.ops) > 1
    signal_every = 1 if entry.validate else entry.signal_every or (1 if timed else group)
    batch = min(entry.batch or group, window)
    # The engine signals the end of every chain to a queue pair that it picked at random.
    return batch, min(signal_every, batch if entry.traits.picks_at_random else window)


def _receives(entry: Entry, team: Agreement, window: int, queue_pairs: int) -> int:
    # A sender's window does not wait for receives to be posted again. With none left, RC stalls, and UC and UD
    # drop. On RC, lockstep cannot run ahead, and `validate` would need a buffer for each.
    deep = entry.connection != "rc" or not (is_lockstep(entry) or entry.validate)
    if entry.srq:
        wanted = max(2 * window * queue_pairs, _DEEP_RECEIVES if deep else 256)
        return team.limit("receives", "srq_depth", entry.receives, min(wanted, 4096))
    spare = _DEEP_RECEIVES if deep and queue_pairs <= 64 else 16
    return team.limit("receives", "queue_depth", entry.receives, max(2 * window, spare))
