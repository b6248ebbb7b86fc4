"""Facts about an entry's operations that planning and the transports both need."""

from __future__ import annotations

from .benchmark import Entry, OpName

WRITES: tuple[OpName, ...] = ("write", "write_imm")
SENDS: tuple[OpName, ...] = ("send", "send_imm")


def is_pulled(entry: Entry) -> bool:
    """An incast by READ is posted by its sink."""
    return entry.traits.converges and entry.ops[0].op == "read"


def is_lockstep(entry: Entry) -> bool:
    """Whether it waits for its peers, rather than keep a window of operations in flight."""
    return entry.traits.is_round_trip or entry.burst is not None or entry.traits.is_collective


def weights(entry: Entry, host: str) -> tuple[float, ...]:
    """How often that host issues each op."""
    return tuple(op.weight if op.hosts is None or host in op.hosts else 0 for op in entry.ops)


def mean_bytes(entry: Entry, host: str) -> float:
    shares = weights(entry, host)
    return sum(share * (op.min_bytes + op.max_bytes) / 2 for share, op in zip(shares, entry.ops)) / sum(
        shares
    )


def max_bytes(entry: Entry) -> int:
    return max(op.max_bytes for op in entry.ops)


def posted_ops(entry: Entry) -> tuple[OpName, ...]:
    """What each op is posted as. Some gain immediate data, so that the receiver learns of them."""
    if entry.traits.is_collective:
        return ("write_imm",)
    lossy = not entry.connection_traits.reliable
    # A ping-pong would otherwise watch its buffer for the WRITE, which the CPU cannot do on a GPU.
    announced = lossy or (entry.traits.is_round_trip and (entry.events or entry.validate or entry.uses_gpu))
    promoted: dict[OpName, OpName] = {"write": "write_imm"} if announced else {}
    if lossy and _sends_overlap(entry):
        promoted["send"] = "send_imm"
    return tuple(promoted.get(op.op, op.op) for op in entry.ops)


def needs_receives(entry: Entry) -> bool:
    if entry.burst is not None:
        return True
    return any(op in (*SENDS, "write_imm") for op in posted_ops(entry))


def reads_back(entry: Entry) -> bool:
    """Whether a READ follows each WRITE, to validate it."""
    writes = any(op.op in WRITES for op in entry.ops)
    return entry.validate and writes and entry.connection_traits.fetches and not is_lockstep(entry)


def window_limit(entry: Entry) -> int:
    """The most operations that one queue pair of a resolved entry can have in flight."""
    return (entry.queue_depth or 1) // (2 if reads_back(entry) else 1)


def _sends_overlap(entry: Entry) -> bool:
    ranges = sorted((op.min_bytes, op.max_bytes) for op in entry.ops if op.op == "send")
    return any(low <= high for (_, high), (low, _) in zip(ranges, ranges[1:]))
