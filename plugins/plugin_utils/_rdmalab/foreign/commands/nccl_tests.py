"""nccl-tests' collectives. Its sizes are whole buffers, and ours are one member's block."""

from __future__ import annotations

import re

from ...benchmark.sweeps import MAX_POINTS
from ...benchmark.units import format_size
from ...errors import RdmalabError
from ...text import counted
from .options import flags, read_options
from .translation import RAILS_FOR_RANKS, WARMUP, Translation
from .words import blanks_in

PATTERNS = {
    "all_reduce_perf": "allreduce",
    "all_gather_perf": "allgather",
    "reduce_scatter_perf": "reduce_scatter",
    "alltoall_perf": "alltoall",
    "broadcast_perf": "broadcast",
}

_TRANSLATED = """
    b|minbytes= e|maxbytes= i|stepbytes= f|stepfactor= n|iters= w|warmup_iters= N|run_cycles= c|check= d|datatype=
    o|op= r|root= T|timeout= t|nthreads= g|ngpus= m|agg_iters= G|cudagraph= D|device_implementation= u|unalign=
    R|local_register=
"""
_PRINTING = """
    a|average= C|report_cputime= S|report_timestamps= J|output_file= M|memory= I|per_iter_timing= K|per_iter_skip=
"""
# How NCCL starts and how it waits for a GPU. Neither changes what crosses the network.
_WITHOUT_EFFECT = " p|parallel_init= y|stream_null= z|blocking="
_NO_KERNELS = "no GPU kernel is run. Remove it"
FLAGS = (
    *flags(_TRANSLATED + _PRINTING + _WITHOUT_EFFECT),
    *flags("x|cta_policy= V|device_cta_count=", _NO_KERNELS),
    *flags("h|help", "it runs no test"),
)
_VALUE_NOT_USED = frozenset(flag.names[0] for flag in flags(f"{_PRINTING} {_WITHOUT_EFFECT} ngpus nthreads"))
_MOST_BLOCK_BYTES = 2**30  # A block is one message, and this is the largest that mlx5 sends.
# The highest value that can be honoured, and why no higher one can.
_AT_MOST = {
    "agg_iters": (1, "iterations do not overlap. Remove it"),
    "cudagraph": (0, _NO_KERNELS),
    "device_implementation": (0, _NO_KERNELS),
    "local_register": (1, _NO_KERNELS),
    "unalign": (0, "buffers are always aligned. Remove it"),
}
_ELEMENT_BYTES = {
    **dict.fromkeys(("int8", "uint8", "f8e4m3", "f8e5m2"), 1),
    **dict.fromkeys(("half", "bfloat16"), 2),
    **dict.fromkeys(("int32", "uint32", "float"), 4),
    **dict.fromkeys(("int64", "uint64", "double"), 8),
}
_REDUCTIONS = dict.fromkeys(("sum", "prod", "max", "min", "avg", "mulsum"))
_BLOCK_ALIGNMENT_BYTES = 16


def translate_nccl_tests(translation: Translation) -> None:
    options, others = read_options(translation.command.arguments, FLAGS)
    if others:
        raise RdmalabError(f"{others[0]!r} is not a flag: remove it")
    translation.take(options, _VALUE_NOT_USED)
    translation.refuse_blanks()
    pattern = PATTERNS[translation.command.program.removesuffix("_mpi")]
    translation.entry = {"pattern": pattern, **translation.entry}
    for step in (_check, _sizes, _iterations, _root):
        with translation.problems.at(translation.origin):
            step(translation)
    if pattern != "broadcast":
        translation.warn(
            f"`size` in the results is one host's block: 1/{len(translation.hosts)} of the buffer."
        )
    if "memory" not in translation.set_elsewhere:
        translation.warn("The buffers are in host memory. For GPU memory, add rdmalab_set=memory=cuda.")


def _check(out: Translation) -> None:
    for flag, (most, why) in _AT_MOST.items():
        if out.integer(flag, most) > most:
            out.refuse(out.options[flag], why)
    ranks = [out.options[flag] for flag in ("nthreads", "ngpus") if flag in out.options]
    if several := [each.typed for each in ranks if blanks_in(each.value) or each.integer(least=1) > 1]:
        out.warn(f"`{' '.join(several)}` is not used. {RAILS_FOR_RANKS}")
    if "op" in out.options:
        out.options["op"].choice(_REDUCTIONS)  # They all move the same bytes.


def _sizes(out: Translation) -> None:
    element_bytes = out.options["datatype"].choice(_ELEMENT_BYTES) if "datatype" in out.options else 4
    members = len(out.hosts)
    blocks = {
        size: _block_bytes(out.entry["pattern"], size - size % element_bytes, members)
        for size in _buffer_sizes(out)
    }
    empty = [size for size, block in blocks.items() if not block]
    if empty:
        nothing = f"a buffer of {format_size(empty[-1])} or less holds nothing for each of {counted(members, 'host')}"
        if len(empty) == len(blocks):
            raise RdmalabError(f"-e: {nothing}: raise it")
        out.warn(f"The smallest sizes are left out, because {nothing}.")
    sizes = sorted({block for block in blocks.values() if 0 < block <= _MOST_BLOCK_BYTES})
    if large := [size for size, block in blocks.items() if block > _MOST_BLOCK_BYTES]:
        limit = format_size(_MOST_BLOCK_BYTES)
        out.warn(
            f"Buffers of {format_size(large[0])} or more are left out. On {counted(members, 'host')} their blocks "
            f"are over {limit}, which is the largest message of most cards."
            + ("" if sizes else f" Blocks of {limit} are run in their place.")
        )
    out.put_sizes(sizes or [_MOST_BLOCK_BYTES], "minbytes", "maxbytes")


def _buffer_sizes(out: Translation) -> list[int]:
    size, last = _size_bytes(out, "minbytes", 32 << 20), _size_bytes(out, "maxbytes", 32 << 20)
    step, factor = _size_bytes(out, "stepbytes", 1 << 20), out.integer("stepfactor", 1)
    if size > last:
        raise RdmalabError(
            f"-b is {format_size(size)}, and -e is only {format_size(last)}: give both, lower first"
        )
    sizes: list[int] = []
    while size <= last:
        if size in sizes[-1:]:
            raise RdmalabError("the sizes never rise: give -b above 0 with -f, or -i above 0")
        if len(sizes) == MAX_POINTS:
            raise RdmalabError(f"-b to -e is more than {MAX_POINTS:,} sizes: add -f 2, or raise -i")
        sizes.append(size)
        size = size * factor if factor > 1 else size + step
    return sizes


def _size_bytes(out: Translation, flag: str, default: int) -> int:
    if flag not in out.options:
        return default
    match = re.fullmatch(
        r"([0-9]{1,18}(?:\.[0-9]*)?(?:e[0-9])?) ?(?:([kmg])i?b?)?", out.options[flag].value.lower()
    )
    if not match:
        raise out.options[flag].error("needs a size, such as 8, 64K, 128M or 1G")
    return int(float(match[1]) * {None: 1, "k": 2**10, "m": 2**20, "g": 2**30}[match[2]])


def _block_bytes(pattern: str, buffer_bytes: int, members: int) -> int:
    if pattern == "broadcast":
        return buffer_bytes
    if pattern == "allreduce":
        return -(-buffer_bytes // members)  # NCCL's blocks may differ in size. Ours are all as its largest.
    return buffer_bytes // members // _BLOCK_ALIGNMENT_BYTES * _BLOCK_ALIGNMENT_BYTES


def _iterations(out: Translation) -> None:
    out.put("count", out.integer("iters", 20, least=1), "iters")
    if out.integer("warmup_iters", 1):
        out.put("warmup", WARMUP, "warmup_iters")
    if timeout_s := out.integer("timeout", 0):
        out.put("op_timeout", f"{timeout_s}s", "timeout")
    if (cycles := out.integer("run_cycles", 1, least=1)) > 1:
        out.experiment["repeats"] = cycles
        out.credit("repeats", "run_cycles")
    # Checking is slow, so nccl-tests does it in iterations that it does not time.
    if checks := out.integer("check", 1):
        out.second_experiment = ("data_check", {"count": checks, "warmup": None, "validate": True})


def _root(out: Translation) -> None:
    rank = out.integer("root", 0)
    if rank >= len(out.hosts):
        raise out.options["root"].error(f"the ranks are 0 to {len(out.hosts) - 1}, one for each host")
    if rank and out.entry["pattern"] == "broadcast":
        out.put("from", out.hosts[rank], "root")
