"""The keys of a traffic entry. The checks and the reference page both come from these tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, get_args

from ..errors import RdmalabError
from ..model.benchmark import Burst, ExplicitFlow, Floor, Memory, OpName
from ..model.patterns import TRAITS, patterns_where
from . import kinds
from .document import Node
from .kinds import (
    BOOLEAN,
    HOST,
    HOSTS,
    NAME,
    PARTITION_KEY,
    RATE,
    WEIGHT,
    Context,
    Key,
    ValueKind,
    choice,
    integer,
    integers,
    table,
)
from .units import parse_boolean, parse_percentage, parse_rate

MAX_QUEUE_PAIRS = 65536
MAX_RAIL = 255

# The patterns that a key applies to.
_STREAMS = patterns_where(lambda traits: traits.style == "stream")
_SCANS = patterns_where(lambda traits: traits.is_scan)
_ROUND_TRIPS = patterns_where(lambda traits: traits.is_round_trip)
_COLLECTIVES = patterns_where(lambda traits: traits.is_collective)
_LISTED = patterns_where(lambda traits: traits.pairing == "listed")
_ALGORITHMS = dict.fromkeys(name for traits in TRAITS.values() for name in traits.algorithms)
_CONVERGING = patterns_where(lambda traits: traits.converges)


def _all_but(*patterns: str) -> tuple[str, ...]:
    return tuple(pattern for pattern in TRAITS if pattern not in patterns)


@dataclass(frozen=True)
class Size:
    min_bytes: int
    max_bytes: int
    weight: float = 1


_BYTES = kinds.size(1, kinds.MAX_MESSAGE_BYTES)


def _read_size_range(node: Node, context: Context) -> tuple[int, int]:
    ends = node.text().split("..", 1)
    low, high = (_BYTES.read(Node(end, node.place), context) for end in (ends[0], ends[-1]))
    if high < low:
        raise RdmalabError(f"the range {node.text()} runs backwards: put the lower end first")
    return low, high


SIZE_KEYS = table(
    Key(
        "size",
        ValueKind("size or range", _read_size_range),
        "A size, or a range to draw from.",
        required=True,
    ),
    Key("weight", WEIGHT, "Its share of the operations, relative to the other sizes.", default="1"),
)


def _read_size_item(node: Node, context: Context) -> Size:
    if not isinstance(node.value, dict):
        return Size(*_read_size_range(node, context))
    values = kinds.section("", SIZE_KEYS).read(node, context)
    low, high = values["size"]
    return Size(low, high, values.get("weight", 1))


def _read_sizes(node: Node, context: Context) -> tuple[Size, ...]:
    items = node.items()
    if isinstance(node.value, dict) and node.value and not node.value.keys() & SIZE_KEYS.keys():
        items = [
            Node({"size": Node(size, weight.place), "weight": weight}, weight.place)
            for size, weight in node.value.items()
        ]
    return tuple(context.each(items, _read_size_item))


SIZES = ValueKind("size, range or weighted list", _read_sizes, SIZE_KEYS)
_OP = choice(
    *get_args(OpName),
    write_with_imm="write_imm",
    send_with_imm="send_imm",
    fetch_and_add="fetch_add",
    compare_and_swap="compare_swap",
)
OP_KEYS = table(
    Key("op", _OP, "The operation.", required=True),
    Key("size", SIZES, "Its payload.", default="the entry's"),
    Key("weight", WEIGHT, "Its share of the operations, by count.", default="1", mistaken_for="ratio"),
    Key("hosts", HOSTS, "Only these hosts issue it.", default="all", mistaken_for="from initiators"),
)


def _read_op(node: Node, context: Context) -> Any:
    if isinstance(node.value, dict):
        return kinds.section("", OP_KEYS).read(node, context)
    return {"op": _OP.read(node, context)}


FLOW_KEYS = table(
    Key("from", HOST, "The host that posts.", "from_", required=True, mistaken_for="src source initiator"),
    Key("to", HOST, "Its peer.", required=True, mistaken_for="dst dest destination target"),
    Key("rail", integer(0, MAX_RAIL), "The rail of `from`.", default="each of the entry's"),
    Key("to_rail", integer(0, MAX_RAIL), "The rail of `to`.", default="the same rail"),
    Key("queue_pairs", integer(1, MAX_QUEUE_PAIRS), "Queue pairs of this flow.", default="the entry's"),
)


def _read_flow(node: Node, context: Context) -> ExplicitFlow:
    return ExplicitFlow(**kinds.section("", FLOW_KEYS).read(node, context))


BURST_KEYS = table(
    Key("degree", integer(1, 100_000), "Sources in each burst.", default="all"),
    Key("rest", kinds.duration(zero=True), "Pause after each burst.", "rest_s"),
    Key("ops", integer(1, 65536), "Operations from each source in a burst."),
)


def _read_burst(node: Node, context: Context) -> Burst | None:
    if isinstance(node.value, str):
        return Burst() if parse_boolean(node.text()) else None
    return Burst(**kinds.section("", BURST_KEYS).read(node, context))


_CORES = integers(8191)


def _read_cpus(node: Node, context: Context) -> dict[str, tuple[int, ...]]:
    if not isinstance(node.value, dict):
        return dict.fromkeys(context.inventory.followers, _CORES.read(node, context))
    cpus: dict[str, tuple[int, ...]] = {}
    with context.problems.all_or_nothing():
        for pattern, cores in node.value.items():
            with context.problems.at(cores.place):
                cpus.update(
                    dict.fromkeys(context.inventory.select(pattern).hosts, _CORES.read(cores, context))
                )
    return cpus


def _read_share(node: Node, _: Context) -> float:
    percent = parse_percentage(node.text())
    if not 0 < percent <= 100:
        raise RdmalabError(f"{node.text()} is out of range: give more than 0% and at most 100%")
    return percent


def _read_floor(node: Node, context: Context) -> Floor:
    text = node.text()
    if text.lower().endswith(("%", "percent")):
        return Floor(_read_share(node, context), "percent")
    if text[-1].isdigit():
        raise RdmalabError(f"{text!r} has no unit: write a rate, such as 350Gb/s, or a share, such as 90%")
    rate = parse_rate(text)
    if rate.unit != "gbps" or not rate.value:
        raise RdmalabError(f"{text!r} is not a floor: write a rate, such as 350Gb/s, or a share, such as 90%")
    return Floor(rate.value, "gbps")


_MEMORY = choice(*get_args(Memory), cpu="host", nvidia="cuda", amd="rocm", hip="rocm")


# fmt: off
WHO = table(
    Key("name", NAME, "Names the entry in results, `sweep`, `expect` and `rdmalab_set`.",
        default="its pattern"),
    Key("pattern", choice(*TRAITS, ping_pong="pingpong", all_to_all="alltoall"),
        "Who talks to whom.",
        default="`pairs`; with `flows`, `explicit`", mistaken_for="type"),
    Key("from", HOSTS, "The hosts that post. In `incast`, the sources.", "from_", default="by pattern",
        patterns=_all_but(*_LISTED), mistaken_for="src source sources initiator initiators client"),
    Key("to", HOSTS, "Their peers. In `incast`, the sinks.", default="by pattern",
        patterns=_all_but(*_LISTED),
        mistaken_for="dst dest destination target targets sink server"),
    Key("flows", kinds.list_of(ValueKind("", _read_flow, FLOW_KEYS), "list of flows"), "The flows, one by one.",
        patterns=_LISTED),
    Key("rails", integers(MAX_RAIL), "The rails to use, numbered from 0.", default="all"),
    Key("to_rails", integers(MAX_RAIL), "Cross-rail traffic: the n-th of `rails` sends to the n-th of these.",
        default="the same rail", patterns=(*_STREAMS, *_ROUND_TRIPS)),
    Key("bidirectional", BOOLEAN, "Adds the reverse of each flow.", patterns=_STREAMS,
        mistaken_for="duplex bidir"),
    Key("burst", ValueKind("mapping or boolean", _read_burst, BURST_KEYS),
        "Synchronised bursts of one `read` or `write` of a fixed size, on RC, with no `rate`.",
        default="steady", patterns=_CONVERGING),
    Key("mode", choice("quick", "full", "cover", "auto"),
        "`quick` gives each port three partners, and `full` tests every pair. `cover` needs `rdmalab_topology`, and "
        "loads every port and switch link in few rounds. `auto` is `cover` when there is a topology and `full` would "
        "take over ten minutes, and otherwise `full`.", patterns=_SCANS),
    Key("scope", choice("all", "within_rack", "across_racks"), "Which pairs to test.", patterns=_SCANS),
    Key("floor", ValueKind("rate or percentage", _read_floor),
        "The least that a healthy flow gets: a rate such as `350Gb/s`, or a share of what its path can carry.",
        default="94% on links with a rate", patterns=_SCANS),
    Key("sensitivity", ValueKind("percentage", _read_share),
        "The smallest loss of rate that the scan must be able to see. If it cannot, it does not pass.",
        "sensitivity_percent", default="10% on links with a rate", patterns=_SCANS),
    Key("algorithm",
        kinds.list_of(choice(*_ALGORITHMS), "list"),
        "In order of preference: `pairwise` and `all_at_once` for `alltoall`; `multicast` and `tree` for "
        "`broadcast`; `ring` and `bruck` for `allreduce`, `allgather` and `reduce_scatter`.",
        default="the best available", patterns=_COLLECTIVES),
)

WHAT = table(
    Key("op", _OP, "The operation. Short for `ops` with one item.", default="`write`; `pingpong`: `send`",
        patterns=_all_but(*_COLLECTIVES), mistaken_for="operation opcode verb"),
    Key("ops", kinds.list_of(ValueKind("", _read_op, OP_KEYS), "list of ops"), "A weighted mix of operations.",
        patterns=_all_but(*_COLLECTIVES), mistaken_for="operations mix"),
    Key("size", SIZES, "The payload of ops that give none. Atomics are 8 bytes. For a collective, the block.",
        default="64KiB; `pingpong`: 8", mistaken_for="msg_size message_size bytes length"),
    Key("memory", _MEMORY, "Where the buffers are: host memory, or an NVIDIA or AMD GPU's.",
        mistaken_for="use_cuda use_rocm gpu_memory"),
    Key("to_memory", _MEMORY, "The same for the `to` end of each flow, if it differs.", default="as `memory`",
        patterns=_all_but(*_COLLECTIVES)),
    Key("gpus", integers(255), "The GPU of rail 0, of rail 1 and so on. GPUs count from 0 in PCI address order.",
        default="the nearest to each rail", mistaken_for="gpu cuda_device"),
)

# An experiment may give these for all of its entries.
INHERITED = table(
    Key("duration", kinds.duration(zero=False),
        "The measured window. In a scan, for each pair and direction.",
        "duration_s", default="2s; `scan`: 1s; with `count`, none", mistaken_for="time runtime seconds"),
    Key("warmup", kinds.duration(zero=True), "Unmeasured traffic before the window.", "warmup_s",
        default="500ms; `scan`: 200ms; with `count`, none"),
    Key("cooldown", kinds.duration(zero=True), "Unmeasured traffic after the window.", "cooldown_s"),
    Key("on_error", choice("stop", "continue", "reconnect"),
        "Whether a failed operation stops the healthy flows too. With `reconnect`, a broken flow also comes back."),
    Key("op_timeout", kinds.duration(zero=False), "An operation that takes longer is an error.",
        "op_timeout_s"),
)

LOAD = table(
    Key("delay", kinds.duration(zero=True), "Starts the entry this long after the experiment.", "delay_s",
        patterns=_all_but(*_SCANS)),
    Key("count", integer(1, 2**53),
        "Ends after this many operations for each sending endpoint (round trips, bursts for each sink, or a "
        "collective's iterations), or at `duration` if that is given and comes first.",
        patterns=_all_but(*_SCANS), mistaken_for="iterations iters total"),
    Key("rate", RATE, "Open loop: the load that each sending endpoint offers.", default="closed loop",
        patterns=_STREAMS, mistaken_for="load offered_load bandwidth rate_limit"),
    Key("arrivals", choice("fixed", "uniform", "poisson"), "How an open loop spaces its operations.",
        patterns=_STREAMS),
    Key("outstanding", integer(1, 2**24), "Most operations in flight for each sending endpoint.",
        default="128 for each queue pair", patterns=(*_STREAMS, *_SCANS),
        mistaken_for="tx_depth depth window clients concurrency inflight in_flight"),
    Key("validate", BOOLEAN,
        "Checks every payload. It signals every operation and reads RC WRITEs back, so it is slow.",
        mistaken_for="verify"),
)

ENGINE = table(
    Key("queue_pairs", integer(1, MAX_QUEUE_PAIRS), "Queue pairs for each flow; on `tcp`, connections.",
        patterns=_all_but(*_COLLECTIVES), mistaken_for="qp qps num_qps connections"),
    Key("threads", integer(1, 1024), "Threads for each endpoint, which share out its queue pairs.",
        patterns=_all_but(*_COLLECTIVES)),
    Key("batch", integer(1, 4096), "Work requests chained in one post.", default="by size and load",
        patterns=(*_STREAMS, *_SCANS), mistaken_for="post_list"),
    Key("signal_every", integer(1, 65536),
        "Signals one operation in so many. Only those are timed.",
        default="by size and load; open loop: 1", patterns=(*_STREAMS, *_SCANS), mistaken_for="cq_mod"),
    Key("pinning", choice("auto", "none", false="none", off="none", no="none", true="auto"),
        "Whether threads are pinned to cores near their NIC."),
    Key("cpus", ValueKind("list, or mapping of hosts to lists", _read_cpus, plural=True),
        "The cores to pin threads to, in place of `pinning`. A later host pattern wins over an earlier.",
        mistaken_for="cores affinity"),
    Key("strict_pinning", BOOLEAN, "Fails if a thread cannot be pinned."),
    Key("huge_pages", BOOLEAN, "Puts buffers in huge pages."),
    Key("events", BOOLEAN, "Sleeps until a completion, rather than poll.", patterns=_ROUND_TRIPS),
)

VERBS = table(
    Key("connection", choice("rc", "uc", "ud"), "The queue pairs' type. A UD message must fit one MTU."),
    Key("setup", choice("leader", "rdma_cm", cm="rdma_cm", rdmacm="rdma_cm"),
        "Whether queue pairs are connected with attributes that the leader passes on, or by the RDMA connection "
        "manager.", mistaken_for="rdma_cm cm"),
    Key("queue_depth", integer(1, 2**24), "Depth of each send queue.", default="to fit `outstanding`"),
    Key("inline", kinds.size(0, 4096), "Payloads up to this size travel in the work request.", "inline_bytes",
        default="as probed, up to 256"),
    Key("receives", integer(1, 2**24), "Receives preposted on each queue pair or SRQ.",
        default="to fit the load",
        mistaken_for="rx_depth"),
    Key("cq", choice("shared", "private"), "One completion queue for each thread, or for each queue pair."),
    Key("srq", BOOLEAN, "Receives go through a shared receive queue."),
    Key("pd", choice("queue_pair", "entry", "follower", qp="queue_pair"),
        "What has a protection domain of its own."),
    Key("mr", choice("shared", "dedicated"), "Whether a PD's queue pairs share memory regions."),
    Key("mr_count", integer(1, 65536), "Regions over the same bytes. Operations rotate through their keys."),
    Key("relaxed_ordering", BOOLEAN, "Lets the device reorder its PCIe writes, which some CPUs need for speed.",
        default="`true`, but not with `validate` or `pingpong`"),
    Key("mtu", kinds.MTU, "The path MTU.", default="the lower of both ends"),
    Key("gid_index", integer(0, 255), "The GID table's slot, on every port.",
        default="the best that both ends have"),
    Key("gid_subnet", kinds.SUBNET, "Chooses the GID whose address is in this subnet."),
    Key("pkey", PARTITION_KEY, "The partition key itself, with its `0x`, such as `0x8001`. It is not the index.",
        default="the first in which both ports can talk", mistaken_for="partition pkey_index"),
    Key("service_level", integer(0, 15), "The service level.", mistaken_for="sl"),
    Key("traffic_class", integer(0, 255), "DSCP times 4, plus the ECN bits.", mistaken_for="tclass tos tc"),
    Key("dscp", integer(0, 63), "Sets `traffic_class` to 4 times this."),
    Key("flow_labels", integers(0xFFFFF), "Queue pairs take these in turn. They pick the ECMP path.",
        default="drawn from `seed`"),
    Key("timeout", integer(0, 31), "The ACK timeout: 4.096 µs times 2 to this power. 0 waits for ever.",
        mistaken_for="qp_timeout"),
    Key("retries", integer(0, 7), "Retransmissions before an operation fails.",
        mistaken_for="retry_count retry_cnt"),
    Key("rnr_retries", integer(0, 7), "Retries when the receiver is not ready. 7 retries for ever."),
    Key("rnr_timer", integer(0, 31), "The code of `min_rnr_timer`: 12 is 0.64 ms, and 0 is 655 ms."),
    Key("read_depth", integer(1, 255), "READs and atomics in flight on each queue pair.",
        default="128, or the most that every member allows", mistaken_for="max_rd_atomic outs"),
)
# fmt: on

ENTRY_KEYS = {**WHO, **WHAT, **INHERITED, **LOAD, **ENGINE, **VERBS}

# Two ways to say one thing: an entry has at most one of each pair, and setting one removes the other.
_RIVAL_PAIRS = (("op", "ops"), ("dscp", "traffic_class"), ("gid_index", "gid_subnet"))
RIVALS = {**dict(_RIVAL_PAIRS), **{second: first for first, second in _RIVAL_PAIRS}}
