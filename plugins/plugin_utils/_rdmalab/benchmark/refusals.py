"""What cannot be carried, whatever the devices. It is refused by name before any host is touched."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..errors import RdmalabError
from ..model.benchmark import ATOMICS, Entry, Transport
from ..model.ops import SENDS, WRITES, is_lockstep, max_bytes
from ..model.queue_pair_attributes import MOST_RDMA_CM_KEYS

_MAX_MTU = 4096
_MAX_OPS = 1 << 12  # What the engine's immediate data can tell apart.


def check_entry(entry: Entry, transports: Sequence[Transport]) -> None:
    for problems in (
        _op_problems, _pattern_problems, _setting_problems, _memory_problems, _setup_problems, _reconnect_problems,
    ):  # fmt: skip
        for problem in problems(entry):
            raise RdmalabError(problem)
    if "verbs" not in transports and (unsupported := beyond_tcp(entry)):
        raise RdmalabError(f"tcp cannot carry {unsupported}. Leave that out, or use rdmalab_transport=verbs.")


def beyond_tcp(entry: Entry) -> str | None:
    """What in the entry only verbs can carry."""
    if not entry.connection_traits.reliable:
        return f"connection: {entry.connection}"
    if entry.uses_gpu:
        return _gpu_key(entry)
    if entry.setup == "rdma_cm":
        return "setup: rdma_cm"
    if entry.algorithm == ("multicast",):
        return "algorithm: multicast"
    return next((f"the atomic {op.op}" for op in entry.ops if op.op in ATOMICS), None)


def _op_problems(entry: Entry) -> Iterator[str]:
    names = [op.op for op in entry.ops]
    connection = entry.connection.upper()
    can = entry.connection_traits
    carried = SENDS + WRITES * can.writes + ("read", *ATOMICS) * can.fetches
    for name in names:
        if name not in carried:
            yield f"{connection} cannot carry {name}, only {', '.join(carried)}. Use one of those, or connection: rc."
    if can.addressed and max_bytes(entry) > _MAX_MTU:
        yield f"a UD message is one packet, of at most {_MAX_MTU} bytes, not {max_bytes(entry)}. Lower the size."
    if len(names) > _MAX_OPS:
        yield f"an entry can have {_MAX_OPS} kinds of operation, not {len(names)}."
    if entry.traits.converges and "read" in names and set(names) != {"read"}:
        yield "in an incast the sink posts the READs, so they mix with nothing else. Use two entries."


def _pattern_problems(entry: Entry) -> Iterator[str]:
    first = entry.ops[0]
    what = "a burst" if entry.burst is not None else entry.pattern
    if is_lockstep(entry) and (len(entry.ops) > 1 or first.min_bytes != first.max_bytes):
        yield f"{what} takes one op of one size. Sweep them, or use several entries."
    if entry.traits.is_round_trip:
        if first.op not in (*SENDS, *WRITES):
            yield f"pingpong is by send or write. To time {first.op}, use pattern: pairs with outstanding: 1."
    elif is_lockstep(entry):
        if (
            not entry.connection_traits.reliable
            or entry.rate is not None
            or entry.bidirectional
            or entry.to_rails
        ):
            yield f"{what} runs on RC, rail to same rail, with no rate and not bidirectional."
        if entry.burst is not None and first.op not in ("read", "write"):
            yield f"a burst is by read or by write, not {first.op}."
        if entry.threads > 1:
            yield f"{what} has one thread on each endpoint. Leave threads out."
    if entry.traits.is_collective and (entry.pd == "queue_pair" or entry.mr == "dedicated" or entry.srq):
        yield f"{what} shares its buffers among its queue pairs. Leave out pd, mr and srq."


def _setting_problems(entry: Entry) -> Iterator[str]:
    if entry.srq and (entry.pd == "queue_pair" or entry.mr == "dedicated"):
        yield "an SRQ's buffers serve many queue pairs, so srq needs pd: entry or follower, and mr: shared."
    if entry.srq and not entry.connection_traits.shares_receives:
        yield f"{entry.connection.upper()} queue pairs cannot use an SRQ. Leave srq out."
    if entry.events and entry.cq == "private":
        yield "events are awaited on one CQ, so they need cq: shared."
    if entry.outstanding is not None and entry.threads > entry.outstanding:
        yield f"{entry.threads} threads cannot share {entry.outstanding} outstanding. Raise outstanding."
    if (
        not entry.connection_traits.reliable
        and entry.count is not None
        and entry.warmup_s
        and not is_lockstep(entry)
    ):
        yield "a UC or UD receiver cannot tell the warm-up from the count. Leave one of them out."


def _gpu_key(entry: Entry) -> str:
    return f"memory: {entry.memory}" if entry.memory != "host" else f"to_memory: {entry.to_memory}"


def _memory_problems(entry: Entry) -> Iterator[str]:
    if not entry.uses_gpu:
        if entry.gpus is not None:
            yield "gpus chooses among GPUs, but the buffers are in host memory. Add memory: cuda or rocm."
        return
    if entry.inline_bytes:
        yield f"the CPU copies inline data, and it cannot read GPU memory. Leave inline out with {_gpu_key(entry)}."
    if entry.huge_pages and "host" not in entry.memories:
        yield f"huge_pages is for host memory, and {_gpu_key(entry)} uses none. Leave it out."
    for op in entry.ops:
        if op.op in ATOMICS:
            yield f"the atomic {op.op} is not supported on GPU memory. Leave it, or {_gpu_key(entry)}, out."
    if len(set(entry.memories)) > 1 and (entry.bidirectional or entry.traits.is_collective):
        yield (
            "every host both sends and receives here, so to_memory cannot differ from memory. "
            "Leave to_memory out, or use an entry for each direction."
        )


def _reconnect_problems(entry: Entry) -> Iterator[str]:
    if entry.on_error != "reconnect":
        return
    obstacles = (
        (entry.traits.is_scan, "pattern: scan, which retests its pairs by itself"),
        (entry.traits.style != "stream", f"pattern: {entry.pattern}, whose ends wait for each other"),
        (entry.traits.picks_at_random, f"pattern: {entry.pattern}, whose flows share one sender"),
        (entry.burst is not None, "burst, which needs every source"),
        (not entry.connection_traits.reliable, f"connection: {entry.connection}, whose sender sees no break"),
        (entry.count is not None, "count, which a dead flow would never reach"),
        (entry.setup == "rdma_cm", "setup: rdma_cm, since the leader connects the flow again"),
        (entry.threads > 1, "threads, since each flow has a thread of its own"),
        (entry.pd == "follower", "pd: follower, since each flow has resources of its own"),
    )
    for holds, what in obstacles:
        if holds:
            yield f"on_error: reconnect cannot work with {what}. Change that, or use on_error: continue."


def _setup_problems(entry: Entry) -> Iterator[str]:
    if entry.setup != "rdma_cm":
        return
    if not entry.connection_traits.reliable:
        yield f"setup: rdma_cm connects only RC queue pairs, not {entry.connection.upper()}. Leave one of them out."
    if entry.algorithm == ("multicast",):
        yield "setup: rdma_cm does not join multicast groups. Use algorithm: tree."
    if entry.mr_count > MOST_RDMA_CM_KEYS:
        yield f"an rdma_cm request has room for the keys of {MOST_RDMA_CM_KEYS} memory regions. Lower mr_count."
    if entry.pkey is not None:
        yield "with setup: rdma_cm, the partition is that of the port's IP interface. Leave pkey out."
    if entry.service_level:
        yield "with setup: rdma_cm, route resolution chooses the service level. Leave service_level out."
