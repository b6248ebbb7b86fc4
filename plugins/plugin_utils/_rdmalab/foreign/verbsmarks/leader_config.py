"""A LeaderConfig, as one experiment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...benchmark.document import Node, from_plain
from ...benchmark.kinds import Context
from ...errors import RdmalabError
from ...text import listed
from .patterns import Participants, Warn, translate_pattern
from .text import enum_name

_PD = {"PD_PER_TRAFFIC_PATTERN": "entry", "PD_PER_FOLLOWER": "follower"}


def translate_leader_config(config: Any, origin: str, context: Context) -> Node:
    def warn(message: str) -> None:
        context.problems.warn(origin, message)

    group = _group(config, context.inventory.followers, warn)
    if not config.traffic_patterns:
        raise RdmalabError("has no traffic_patterns: add one")
    _warn_of_ignored(config, warn)
    memory, traffic, expect = _memory(config.memory_resource_policy, warn), [], {}
    with context.problems.all_or_nothing():
        for index, (pattern, number) in enumerate(zip(config.traffic_patterns, _pattern_ids(config))):
            name, place = f"pattern{number}", f"traffic_patterns[{index}]"
            with context.problems.at(f"{origin}: {place}"):
                entry = translate_pattern(pattern, group, warn)
                entry.update(name=name, **memory, **_pinning(config, number, group))
                traffic.append(from_plain(entry, origin, place))
            if required := pattern.traffic_characteristics.required_completions_for_success:
                expect[f"{name}.ops"] = {"min": required, "per": "endpoint"}
    rest = from_plain({"hosts": group.names(), "expect": expect or None}, origin).mapping()
    return Node({"traffic": Node(traffic, origin), **rest}, origin)


def _group(config: Any, followers: Sequence[str], warn: Warn) -> Participants:
    aliases = dict(sorted(config.follower_alias_to_id.items(), key=lambda item: item[1]))
    size = config.group_size or len(aliases) or len(followers)
    if not 0 < size <= len(followers):
        raise RdmalabError(
            f"group_size is {size}, and this run has {len(followers)} followers ({listed(followers)}): "
            "select more hosts, or change the file"
        )
    strangers = [alias for alias in aliases if alias not in followers]
    if len(strangers) == len(aliases):
        if aliases:
            warn(f"the aliases {listed(strangers)} are not followers of this run: using inventory order")
        return Participants(dict(enumerate(followers[:size])))
    if strangers:
        raise RdmalabError(
            f"follower_alias_to_id names hosts that are not followers of this run: {listed(strangers)}"
        )
    if list(aliases.values()) != list(range(size)):
        raise RdmalabError(f"follower_alias_to_id must give each number from 0 to {size - 1} to one follower")
    return Participants(dict(enumerate(aliases)))


def _pattern_ids(config: Any) -> list[int]:
    numbers = [pattern.global_traffic_id for pattern in config.traffic_patterns]
    if not any(numbers):
        return list(range(len(numbers)))
    if len(set(numbers)) < len(numbers):
        raise RdmalabError("two traffic_patterns have the same global_traffic_id: change one")
    return numbers


def _memory(policy: Any, warn: Warn) -> dict[str, Any]:
    shared = enum_name(policy, "qp_mr_mapping") == "QP_USES_MRS_IN_PD"
    used, other = ("num_mrs_per_pd", "num_mrs_per_qp") if shared else ("num_mrs_per_qp", "num_mrs_per_pd")
    if policy.HasField(other):
        warn(f"{other} is ignored: this qp_mr_mapping takes {used}")
    return {
        "pd": _PD.get(enum_name(policy, "pd_allocation_policy"), "queue_pair"),
        "mr": "shared" if shared else "dedicated",
        "mr_count": getattr(policy, used) or 1,
    }


def _affinity(config: Any) -> str:
    return enum_name(config, "thread_affinity_type").removeprefix("THREAD_AFFINITY_")


def _pinning(config: Any, pattern_id: int, group: Participants) -> dict[str, Any]:
    affinity = _affinity(config)
    if affinity == "TYPE_NONE":
        return {"pinning": "none"}
    if affinity == "EXPLICIT":
        cores = {
            group.host(core.follower_id): core.cpu_core_id
            for core in config.explicit_thread_affinity_param.explicit_thread_affinity_configs
            if core.traffic_pattern_id == pattern_id
        }
    elif affinity == "PER_FOLLOWER_AND_TRAFFIC_PATTERN":
        ranges = config.thread_affinity_param
        cores = {host: _core_in_range(ranges, number, pattern_id) for number, host in group.hosts.items()}
    else:
        cores = dict.fromkeys(group.names(), pattern_id * (2 if "SEPARATE" in affinity else 1))
    return {"pinning": "none", "cpus": cores or None, "strict_pinning": affinity.endswith("STRICT")}


def _core_in_range(ranges: Any, follower_id: int, pattern_id: int) -> int:
    low = ranges.follower_id_to_cpu_min.get(follower_id)
    high = ranges.follower_id_to_cpu_max.get(follower_id)
    if low is None or high is None or high < low:
        raise RdmalabError(
            f"thread_affinity_param needs a lowest and a highest core for follower {follower_id}"
        )
    return int(low + pattern_id % (high - low + 1))


def _warn_of_ignored(config: Any, warn: Warn) -> None:
    if unused := [name for name in ("quorum_time_out_sec", "description") if getattr(config, name)]:
        warn(f"ignored, with no effect on the traffic: {', '.join(unused)}")
    affinity = _affinity(config)
    for field, user in (
        ("thread_affinity_param", "PER_FOLLOWER_AND_TRAFFIC_PATTERN"),
        ("explicit_thread_affinity_param", "EXPLICIT"),
    ):
        if config.HasField(field) and affinity != user:
            warn(f"{field} is ignored, since thread_affinity_type is not THREAD_AFFINITY_{user}")
    cores = config.explicit_thread_affinity_param.explicit_thread_affinity_configs
    for number in sorted({core.traffic_pattern_id for core in cores} - set(_pattern_ids(config))):
        warn(f"explicit_thread_affinity_param pins the traffic pattern {number}, and there is none")
    if affinity.startswith(("PER_TRAFFIC_PATTERN", "TRAFFIC_PATTERN_SEPARATE")):
        warn("one thread both posts and polls, and its core number does not wrap round at the core count")
