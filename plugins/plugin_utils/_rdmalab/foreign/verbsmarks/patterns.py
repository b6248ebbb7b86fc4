"""One of a LeaderConfig's traffic patterns, as a traffic entry."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, Callable

from ...errors import RdmalabError
from .text import enum_name

Warn = Callable[[str], None]

OPS = {
    "RDMA_OP_SEND_RECEIVE": "send",
    "RDMA_OP_READ": "read",
    "RDMA_OP_WRITE": "write",
    "RDMA_OP_SEND_WITH_IMMEDIATE_RECEIVE": "send_imm",
    "RDMA_OP_WRITE_IMMEDIATE": "write_imm",
}
_OPEN_LOOP_WINDOW = 128


class Participants:
    """The followers that take part in one pattern, by their VerbsMarks numbers."""

    def __init__(self, hosts: dict[int, str]) -> None:
        self.hosts = hosts

    def host(self, follower_id: int) -> str:
        if follower_id not in self.hosts:
            numbers = ", ".join(map(str, self.hosts))
            raise RdmalabError(
                f"follower {follower_id} is not among {numbers}: check group_size and participants"
            )
        return self.hosts[follower_id]

    def choose(self, participants: Any) -> Participants:
        choice = participants.WhichOneof("choice")
        if choice == "specific_followers":
            chosen = list(participants.specific_followers.participant)
        elif choice == "any_subset":
            if participants.any_subset > len(self.hosts):
                raise RdmalabError(f"any_subset is {participants.any_subset}, of {len(self.hosts)} followers")
            chosen = list(self.hosts)[: max(0, participants.any_subset)]  # The first ones, as in VerbsMarks.
        else:
            chosen = list(self.hosts) if choice is None or participants.all else []
        if not chosen:
            raise RdmalabError("a list of participants is empty: write `all: true`, or name some followers")
        return Participants({number: self.host(number) for number in chosen})

    def names(self) -> list[str]:
        return list(self.hosts.values())


def translate_pattern(pattern: Any, group: Participants, warn: Warn) -> dict[str, Any]:
    shape = pattern.WhichOneof("shape")
    if shape is None:
        raise RdmalabError(f"says nothing of who talks: add one of {', '.join(_SHAPES)}")
    team, traits = group.choose(pattern.participants), pattern.traffic_characteristics
    entry = {
        "rails": 0,  # A VerbsMarks follower drives one port.
        **_ops(traits, team, warn),
        **_load(pattern),
        **_times(traits),
        **_settings(pattern),
        **_SHAPES[shape](getattr(pattern, shape), team),
    }
    _limit_count(entry, traits, warn)
    if shape == "pingpong_traffic":
        _fit_pingpong(entry, warn)
    elif shape == "incast_traffic":
        _fit_bursts(entry, pattern, warn)
    if traits.num_prepost_receive_ops:
        entry["receives"] = entry.get("outstanding", _window(entry)) + traits.num_prepost_receive_ops
    _warn_of_ignored(pattern, warn)
    return entry


def _explicit(traffic: Any, team: Participants) -> dict[str, Any]:
    queue_pairs: Counter[tuple[str, str]] = Counter()
    for flow in traffic.flows:
        if flow.repeat < 0:
            raise RdmalabError(f"a flow's repeat is {flow.repeat}: give 1 or more")
        queue_pairs[team.host(flow.initiator), team.host(flow.target)] += flow.repeat or 1
    if not queue_pairs:
        raise RdmalabError("explicit_traffic has no flows: add one")
    usual = Counter(queue_pairs.values()).most_common(1)[0][0]
    flows = [
        {"from": from_, "to": to, "queue_pairs": None if count == usual else count}
        for (from_, to), count in queue_pairs.items()
    ]
    return {
        "pattern": "explicit",
        "flows": flows,
        "queue_pairs": usual,
        "bidirectional": traffic.bidirectional,
    }


def _uniform_random(traffic: Any, team: Participants) -> dict[str, Any]:
    return {
        "pattern": "uniform_random",
        "from": team.choose(traffic.initiators).names(),
        "to": team.choose(traffic.targets).names(),
        "queue_pairs": traffic.qps_per_flow or 1,
    }


def _incast(traffic: Any, team: Participants) -> dict[str, Any]:
    if not traffic.sinks:
        raise RdmalabError("incast_traffic has no sinks: add one")
    return {
        "pattern": "incast",
        "from": team.choose(traffic.sources).names(),
        "to": [team.host(sink) for sink in traffic.sinks],
        "burst": {"degree": traffic.degree or None, "rest": _seconds(traffic.rest)},
    }


def _pair(traffic: Any, team: Participants) -> dict[str, Any]:
    return {
        "from": team.host(traffic.initiator),
        "to": team.host(traffic.target),
        "count": traffic.iterations or None,
    }


_SHAPES: dict[str, Callable[[Any, Participants], dict[str, Any]]] = {
    "explicit_traffic": _explicit,
    "uniform_random_traffic": _uniform_random,
    "incast_traffic": _incast,
    "pingpong_traffic": lambda it, team: {"pattern": "pingpong", "events": it.use_event, **_pair(it, team)},
    "bandwidth_traffic": lambda it, team: {
        "pattern": "pairs",
        "bidirectional": it.bidirectional,
        **_pair(it, team),
    },
}


def _ops(traits: Any, team: Participants, warn: Warn) -> dict[str, Any]:
    ratios = [ratio for ratio in traits.op_ratio if ratio.ratio]
    if not ratios:
        raise RdmalabError("traffic_characteristics needs an op_ratio whose ratio is above 0")
    if len(ratios) < len(traits.op_ratio):
        warn("an op_ratio with no ratio is never issued")
    sizes = traits.size_distribution_params_in_bytes
    if enum_name(traits, "message_size_distribution_type").endswith("BY_OPS"):
        if not all(ratio.op_size for ratio in ratios):
            raise RdmalabError("sizes are BY_OPS, so every op_ratio needs an op_size")
        if sizes.ListFields():
            warn("size_distribution_params_in_bytes is ignored, since sizes are BY_OPS")
        return {"ops": [{**_op(ratio, team), "size": ratio.op_size} for ratio in ratios]}
    if not sizes.mean:
        raise RdmalabError("has no message size: set the mean in size_distribution_params_in_bytes")
    if any(ratio.op_size not in (0, sizes.mean) for ratio in ratios):
        warn("op_size is ignored, since sizes are not BY_OPS")
    if {sizes.min, sizes.max} - {0, sizes.mean}:
        warn("the sizes' min and max are ignored: every message has the mean size")
    return {"ops": [_op(ratio, team) for ratio in ratios], "size": sizes.mean}


def _op(ratio: Any, team: Participants) -> dict[str, Any]:
    code = enum_name(ratio, "op_code")
    if code not in OPS:
        raise RdmalabError("an op_ratio has no op_code: add one, such as RDMA_OP_WRITE")
    hosts = [team.host(initiator) for initiator in ratio.initiators]
    return {"op": OPS[code], "weight": ratio.ratio, "hosts": hosts or None}


def _load(pattern: Any) -> dict[str, Any]:
    load = pattern.WhichOneof("load")
    if load is None:
        raise RdmalabError("has no load: add open_loop_parameters or closed_loop_max_outstanding")
    if load == "closed_loop_max_outstanding":
        return {"outstanding": pattern.closed_loop_max_outstanding}
    open_loop = pattern.open_loop_parameters
    if not open_loop.offered_load_gbps:
        raise RdmalabError("open_loop_parameters needs an offered_load_gbps above 0")
    arrivals = enum_name(open_loop, "arrival_time_distribution_type").rpartition("_")[2]
    window = {"outstanding": pattern.override_queue_depth} if pattern.override_queue_depth else {}
    return {
        "rate": f"{open_loop.offered_load_gbps}Gb/s",
        "arrivals": None if arrivals == "UNKNOWN" else arrivals,
        **window,
    }


def _times(traits: Any) -> dict[str, Any]:
    return {
        "delay": _seconds(traits.delay_time),
        "warmup": _seconds(traits.buffer_time),
        "cooldown": _seconds(traits.buffer_time),
        "duration": _seconds(traits.experiment_time) or None,
    }


def _settings(pattern: Any) -> dict[str, Any]:
    traits = pattern.traffic_characteristics
    batch = traits.batch_size or 1
    return {
        "connection": "ud" if enum_name(pattern, "connection_type").endswith("UD") else "rc",
        "cq": "shared" if enum_name(pattern, "completion_queue_policy").endswith("SHARED_CQ") else "private",
        "validate": pattern.validate_op_buffers,
        "batch": batch,
        "signal_every": batch if traits.signal_only_last_op_in_batch else 1,
        "inline": traits.inline_threshold,
        # To VerbsMarks, 0 means the default.
        "queue_depth": pattern.override_queue_depth or None,
        "traffic_class": traits.traffic_class or None,
        "rnr_timer": traits.min_rnr_timer or None,
        "timeout": traits.timeout or None,
    }


def _limit_count(entry: dict[str, Any], traits: Any, warn: Warn) -> None:
    if traits.max_ops_to_initiate:
        entry["count"] = min(traits.max_ops_to_initiate, entry.get("count") or traits.max_ops_to_initiate)
        if entry["warmup"]:
            warn("buffer_time is ignored, since it would post more than max_ops_to_initiate")
            entry.update(warmup=0, cooldown=0)
    if not entry["duration"] and not entry.get("count"):
        raise RdmalabError("never ends: give traffic_characteristics an experiment_time")


def _fit_pingpong(entry: dict[str, Any], warn: Warn) -> None:
    if "rate" in entry or entry["batch"] > 1:
        warn("ping-pong has one message in flight, so the offered load and batch_size are ignored")
    entry["cq"] = "shared"  # As in VerbsMarks, whatever the policy: there is one queue pair.
    # Its closed_loop_max_outstanding is the number of receives.
    if entry.get("outstanding", 1) > 1:
        entry["receives"] = entry["outstanding"]
    _drop(entry, ("rate", "arrivals", "outstanding", "batch", "signal_every"))


def _fit_bursts(entry: dict[str, Any], pattern: Any, warn: Warn) -> None:
    if "rate" in entry:
        degree = entry["burst"]["degree"] or len(set(entry["from"]) - {entry["to"][0]})
        burst_bits = degree * (entry.get("size") or entry["ops"][0]["size"]) * 8
        period_s = burst_bits / (pattern.open_loop_parameters.offered_load_gbps * 1e9)
        entry["burst"]["rest"] = max(entry["burst"]["rest"], period_s / len(entry["to"]))
        warn(
            "the offered load sets a fixed rest after each burst, so a sink's load is at most what is offered"
        )
    if entry.get("outstanding", 1) > 1 or entry["batch"] > 1:
        warn("a burst is one operation from each source, so the window and batch_size are ignored")
    _drop(entry, ("rate", "arrivals", "outstanding", "batch", "signal_every"))


def _window(entry: dict[str, Any]) -> int:
    return _OPEN_LOOP_WINDOW if "rate" in entry else entry.get("receives", 1)


def _warn_of_ignored(pattern: Any, warn: Warn) -> None:
    for field, _ in pattern.metrics_collection.ListFields():
        if field.name != "enable_per_second_stats":
            warn(f"{field.name} is ignored: it changes only VerbsMarks' logging")
    if pattern.pingpong_traffic.skip_latency_stats:
        warn("skip_latency_stats is ignored: latency is always recorded")
    if pattern.populate_op_buffers and not pattern.validate_op_buffers:
        warn("populate_op_buffers is ignored without validate_op_buffers: buffers are filled once")
    if any(ratio.expected_offered_load_ratio for ratio in pattern.traffic_characteristics.op_ratio):
        warn("expected_offered_load_ratio is ignored: it is an output of VerbsMarks")


def _drop(entry: dict[str, Any], keys: Sequence[str]) -> None:
    for key in keys:
        entry.pop(key, None)


def _seconds(duration: Any) -> float:
    return float(duration.seconds + duration.nanos / 1e9)
