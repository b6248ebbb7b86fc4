"""A VerbsMarks file of either kind, as experiments. An ExperimentConfig sweeps over a LeaderConfig."""

from __future__ import annotations

import copy
import itertools
import math
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from ...benchmark.document import Node, from_plain
from ...benchmark.entry_keys import MAX_QUEUE_PAIRS, RIVALS
from ...benchmark.kinds import Context
from ...benchmark.sweeps import MAX_POINTS
from ...benchmark.unrolling import Draft
from ...errors import RdmalabError
from ...text import listed
from ...text_files import read_text
from .leader_config import translate_leader_config
from .patterns import OPS
from .text import enum_name, parse_config

_MOST_THREADS = 1024
_MOST_ENTRIES = 20_000  # Over all sweep points.
_UNUSED = ("hosts", "experiment_description", "remote_base_dir", "local_base_dir", "experiment_execution_log")


def read_verbsmarks(
    text: str, path: Path, origin: str, overridden: Collection[str], context: Context
) -> tuple[str, list[Draft]]:
    """`overridden` holds the paths in rdmalab_set, since setting a swept key replaces its sweep."""
    config, name, drafts = parse_config(text, origin), path.stem, []
    with context.problems.at(origin):
        if config.DESCRIPTOR.name == "LeaderConfig":
            return name, [Draft(translate_leader_config(config, origin, context), name)]
        name = config.experiment_label or name
        if unused := [field for field in _UNUSED if getattr(config, field)]:
            context.problems.warn(origin, f"ignored, with no effect on the traffic: {', '.join(unused)}")
        repeats = from_plain(config.experiment_iterations or 1, origin, "experiment_iterations")
        template_path = _find_template(config.traffic_pattern_template_file_path, path)
        template = _read_template(template_path)
        for point, variant in _variants(template, config.verbsmarks_sweep_parameters, overridden):
            place = f"{template_path.name} (swept by {origin})"
            with context.problems.at(place):
                node = translate_leader_config(variant, place, context)
                drafts.append(Draft(Node({**node.mapping(), "repeats": repeats}, place), name, point))
    return name, drafts


def _find_template(written: str, path: Path) -> Path:
    if not written:
        raise RdmalabError("has no traffic_pattern_template_file_path: name the LeaderConfig to sweep")
    # VerbsMarks starts from the top of its repository, which is some folder above the sweep.
    for folder in path.parents:
        if os.path.isfile(folder / written):  # noqa: PTH113 (pathlib's raises in a folder that we may not read)
            return folder / written
    beside = [file.name for file in sorted(path.parent.glob("*.textpb")) if file != path]
    raise RdmalabError(
        f"traffic_pattern_template_file_path: the template {written} does not exist in {path.parent} or any "
        "folder above it: correct the path" + (f". Beside this file: {listed(beside)}" if beside else "")
    )


def _read_template(path: Path) -> Any:
    template = parse_config(read_text(path), str(path))
    if template.DESCRIPTOR.name != "LeaderConfig" or not template.traffic_patterns:
        raise RdmalabError(f"the template {path} must be a LeaderConfig with traffic_patterns")
    return template


@dataclass(frozen=True)
class _Parameter:
    key: str  # Its name in `point`: our own key, where we have one.
    apply: Callable[[Any, Any], None]  # To a LeaderConfig.
    show: Callable[[Any], Any] = lambda value: value


def _variants(template: Any, sweep: Any, overridden: Collection[str]) -> Iterator[tuple[dict[str, Any], Any]]:
    if sweep.max_outstanding_ops and (sweep.offered_loads or sweep.arrival_time_distribution_type):
        raise RdmalabError("sweeps both a closed loop (max_outstanding_ops) and an open one: keep one")
    patterns = max(sweep.number_of_threads, default=len(template.traffic_patterns))
    keys = {path.rpartition(".")[2] for path in overridden if "." not in path or patterns == 1}
    keys |= {RIVALS[key] for key in keys if key in RIVALS}
    axes = [
        # A replaced parameter keeps one value, since the template may lack what it would have set.
        (_PARAMETERS[field.name], values[:1] if _PARAMETERS[field.name].key in keys else values)
        for field, values in sweep.ListFields()
    ]
    points = math.prod(len(values) for _, values in axes)
    if points > MAX_POINTS or points * patterns > _MOST_ENTRIES:
        raise RdmalabError(
            f"has {points:,} points of up to {patterns:,} patterns, and the limits are "
            f"{MAX_POINTS:,} points and {_MOST_ENTRIES:,} patterns in all: sweep fewer values"
        )
    for combination in itertools.product(*(values for _, values in axes)):
        variant, point = copy.deepcopy(template), {}
        for (parameter, _), value in zip(axes, combination):
            parameter.apply(variant, value)
            if parameter.key not in keys:
                point[parameter.key] = parameter.show(value)
        yield point, variant


def _copy_patterns(config: Any, count: int) -> None:
    if not 1 <= count <= _MOST_THREADS:
        raise RdmalabError(f"number_of_threads is {count}: give 1 to {_MOST_THREADS}")
    patterns = config.traffic_patterns
    del patterns[count:]
    while len(patterns) < count:
        number = max(pattern.global_traffic_id for pattern in patterns) + 1
        patterns.append(patterns[0])
        patterns[-1].global_traffic_id = number


def _flows(config: Any, parameter: str) -> list[Any]:
    lists = [pattern.explicit_traffic.flows for pattern in config.traffic_patterns]
    if not all(lists):
        raise RdmalabError(
            f"{parameter} needs flows, so every pattern of the template must be explicit_traffic"
        )
    return lists


def _copy_flows(config: Any, count: int) -> None:
    if not 1 <= count <= MAX_QUEUE_PAIRS:
        raise RdmalabError(f"number_of_qps is {count}: give 1 to {MAX_QUEUE_PAIRS}")
    for flows in _flows(config, "number_of_qps"):
        first = flows[0]
        flows.extend([type(first)(initiator=first.initiator, target=first.target)] * count)
        del flows[:-count]


def _repeat_flows(config: Any, count: int) -> None:
    for flows in _flows(config, "number_of_repeats"):
        for flow in flows:
            flow.repeat = count


def _resize(config: Any, size_bytes: int) -> None:
    for pattern in config.traffic_patterns:
        traits = pattern.traffic_characteristics
        if enum_name(traits, "message_size_distribution_type").endswith("BY_OPS"):
            raise RdmalabError("message_sizes would change nothing, since the template's sizes are BY_OPS")
        traits.size_distribution_params_in_bytes.Clear()
        traits.size_distribution_params_in_bytes.mean = size_bytes


def _remix(config: Any, mix: Any) -> None:
    for pattern in config.traffic_patterns:
        del pattern.traffic_characteristics.op_ratio[:]
        pattern.traffic_characteristics.op_ratio.extend(mix.op_ratio)


def _mix_name(mix: Any) -> str:
    return "+".join(
        OPS.get(enum_name(ratio, "op_code"), "unknown")
        + (f"({ratio.op_size})" if ratio.op_size else "")
        + (f"*{ratio.ratio:g}" if len(mix.op_ratio) > 1 else "")
        for ratio in mix.op_ratio
    )


def _iterate(config: Any, iterations: int) -> None:
    for pattern in config.traffic_patterns:
        shape = pattern.WhichOneof("shape")
        if shape not in ("pingpong_traffic", "bandwidth_traffic"):
            raise RdmalabError("only pingpong_traffic and bandwidth_traffic have iterations to sweep")
        getattr(pattern, shape).iterations = iterations


def _retime(config: Any, seconds: int) -> None:
    for pattern in config.traffic_patterns:
        pattern.traffic_characteristics.experiment_time.Clear()
        pattern.traffic_characteristics.experiment_time.seconds = seconds


def _set(part: str | None, field: str) -> Callable[[Any, Any], None]:
    def apply(config: Any, value: Any) -> None:
        for pattern in config.traffic_patterns:
            setattr(getattr(pattern, part) if part else pattern, field, value)

    return apply


_ARRIVALS = {1: "uniform", 2: "poisson", 3: "fixed"}
_PARAMETERS = {
    "number_of_threads": _Parameter("number_of_threads", _copy_patterns),
    "number_of_qps": _Parameter("queue_pairs", _copy_flows),
    "number_of_repeats": _Parameter("number_of_repeats", _repeat_flows),
    "message_sizes": _Parameter("size", _resize),
    "op_ratio_configs": _Parameter("op", _remix, _mix_name),
    "offered_loads": _Parameter("rate", _set("open_loop_parameters", "offered_load_gbps")),
    "max_outstanding_ops": _Parameter("outstanding", _set(None, "closed_loop_max_outstanding")),
    "arrival_time_distribution_type": _Parameter(
        "arrivals", _set("open_loop_parameters", "arrival_time_distribution_type"), _ARRIVALS.get
    ),
    "inline_threshold": _Parameter("inline", _set("traffic_characteristics", "inline_threshold")),
    "batch_size": _Parameter("batch", _set("traffic_characteristics", "batch_size")),
    "experiment_time_seconds": _Parameter("duration", _retime),
    "iterations": _Parameter("count", _iterate),
    "traffic_class": _Parameter("traffic_class", _set("traffic_characteristics", "traffic_class")),
}
