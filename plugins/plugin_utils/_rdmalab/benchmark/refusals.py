"""What cannot be carried, whatever the devices. It is refused by name before any host is touched."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..errors import RdmalabError
from ..model.benchmark import ATOMICS, Entry, Transport
from ..model.ops import SENDS, WRITES, is_lockstep, max_bytes

_CARRIED = {"uc": (*SENDS, *WRITES), "ud": SENDS}
_MAX_MTU = 4096
_MAX_OPS = 1 << 12  # What the engine's immediate data can tell apart.


def check_entry(entry: Entry, transports: Sequence[Transport]) -> None:
    for problems in (_op_problems, _pattern_problems, _setting_problems):
        for problem in problems(entry):
            raise RdmalabError(problem)
    if "verbs" not in transports and (unsupported := beyond_tcp(entry)):
        raise RdmalabError(f"tcp cannot carry {unsupported}. Leave that out, or use rdmalab_transport=verbs.")


def beyond_tcp(entry: Entry) -> str | None:
    """What in the entry only verbs can carry."""
    if entry.connection != "rc":
        return f"connection: {entry.connection}"
    if entry.algorithm == ("multicast",):
        return "algorithm: multicast"
    return next((f"the atomic {op.op}" for op in entry.ops if op.op in ATOMICS), None)


def _op_problems(entry: Entry) -> Iterator[str]:
    names = [op.op for op in entry.ops]
    connection = entry.connection.upper()
    for name in names:
        if entry.connection in _CARRIED and name not in _CARRIED[entry.connection]:
            carried = ", ".join(_CARRIED[entry.connection])
            yield f"{connection} cannot carry {name}, only {carried}. Use one of those, or connection: rc."
    if entry.connection == "ud" and max_bytes(entry) > _MAX_MTU:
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
        if entry.connection != "rc" or entry.rate is not None or entry.bidirectional or entry.to_rails:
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
    if entry.srq and entry.connection == "uc":
        yield "UC queue pairs cannot use an SRQ. Leave srq out."
    if entry.events and entry.cq == "private":
        yield "events are awaited on one CQ, so they need cq: shared."
    if entry.outstanding is not None and entry.threads > entry.outstanding:
        yield f"{entry.threads} threads cannot share {entry.outstanding} outstanding. Raise outstanding."
    if entry.connection != "rc" and entry.count is not None and entry.warmup_s and not is_lockstep(entry):
        yield "a UC or UD receiver cannot tell the warm-up from the count. Leave one of them out."
