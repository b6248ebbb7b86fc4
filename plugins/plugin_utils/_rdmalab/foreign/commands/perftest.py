"""perftest's ib_*_bw and ib_*_lat. Defaults, and the ways in which flags change each other, are perftest's own."""

from __future__ import annotations

import math
import re

from ...errors import RdmalabError
from .options import Option, read_options
from .perftest_flags import FLAGS, VALUE_NOT_USED
from .translation import WARMUP, Translation
from .words import blanks_in

PROGRAMS = tuple(
    f"ib_{verb}_{kind}" for verb in ("write", "read", "send", "atomic") for kind in ("bw", "lat")
)

_ALL_SIZES = [2**power for power in range(1, 24)]
_LARGEST_MTU = 4096
_MODERATED_UP_TO_BYTES = 8192  # Above this, perftest signals every message unless it is told otherwise.
_MOST_UNRELIABLE_RECEIVES = 16000
_LATENCY_INLINE_BYTES = {"write": 220, "send": 236, "ud": 188}
_USUAL_OP_TIMEOUT_S = 10
_MIB_IN_GIGABITS = 8 * 2**20 / 1e9
_NAMES_A_HOST = re.compile(
    r"server|srv|host|peer|addr|node|remote|dest|dst|target|master|client|machine|ip(?![a-z])|(?<![a-z])ip|[0-9]\.",
    re.IGNORECASE,
)
_NUMBERS = {
    "mtu": "mtu",
    "gid-index": "gid_index",
    "qp-timeout": "timeout",
    "sl": "service_level",
    "tclass": "traffic_class",
    "tos": "traffic_class",
}
_SWITCHES = {
    "bidirectional": ("bidirectional", True),
    "events": ("events", True),
    "use-srq": ("srq", True),
    "mr_per_qp": ("mr", "dedicated"),
    "use_hugepages": ("huge_pages", True),
    "disable_pcie_relaxed": ("relaxed_ordering", False),
    "disable_numa": ("pinning", "none"),
    "data_validation": ("validate", True),
    "rdma_cm": ("setup", "rdma_cm"),
}
# The programs that have these flags, by a part of their names.
_ONLY_FOR = {
    "atomic_type": ("atomic",),
    "outs": ("read", "atomic"),
    "inline_size": ("write", "send"),
    "all": ("write", "read", "send"),
    "write_with_imm": ("write",),
    "send_with_imm": ("send",),
    "use-srq": ("send",),
    "events": ("send_lat",),
    **dict.fromkeys(("bidirectional", "rate_limit", "limit_bw", "limit_msgrate"), ("bw",)),
}
_NEEDS = {
    "tos": ("rdma_cm",),
    "rate_limit_type": ("rate_limit",),
    "burst_size": ("rate_limit",),
    "use_cuda_dmabuf": ("use_cuda", "use_cuda_bus_id"),
    "use_rocm_dmabuf": ("use_rocm",),
}


def translate_perftest(translation: Translation) -> None:
    options, others = read_options(translation.command.arguments, FLAGS)
    translation.take(options, VALUE_NOT_USED)
    # Any other variable may hold flags.
    translation.blanks += (
        blank for word in others if not _NAMES_A_HOST.search(word) for blank in blanks_in(word)
    )
    translation.refuse_blanks()
    for option in options:
        later = translation.options[option.flag.names[0]]
        if later.value != option.value:
            raise later.error(f"contradicts {option.typed}: keep one")
    test = _Test(translation)
    for step in (test.check, test.traffic, test.rate, test.limits, test.connection, test.memory):
        with translation.problems.at(translation.origin):
            step()
    _note_places(translation, others)


class _Test:
    def __init__(self, translation: Translation) -> None:
        self._out = translation
        self._given = translation.options
        _, self._verb, kind = translation.command.program.split("_")
        self._is_latency = kind == "lat"

    def check(self) -> None:
        for flag, option in self._given.items():
            parts = _ONLY_FOR.get(flag, ("",))
            if not any(part in self._out.command.program for part in parts):
                programs = [name for name in PROGRAMS if any(part in name for part in parts)]
                self._out.refuse(option, f"it works only with {', '.join(programs)}. Remove it")
            if flag in _NEEDS and not self._given.keys() & _NEEDS[flag]:
                self._out.refuse(option, f"it needs --{_NEEDS[flag][0]}. Add that, or remove it")
        for flag in ("recv_post_list", "burst_size", *(("qp", "post_list") if self._is_latency else ())):
            if self._out.integer(flag, 1) > 1:
                self._out.refuse(self._given[flag], "only 1 is supported in this test. Remove it")

    def traffic(self) -> None:
        out, given = self._out, self._given
        if self._is_latency and self._verb in ("write", "send"):
            out.put("pattern", "pingpong")
        if "reversed" in given:
            half = len(out.hosts) // 2
            out.put("from", list(out.hosts[half : 2 * half]), "reversed")
            out.put("to", list(out.hosts[:half]), "reversed")
        out.put("op", self._op())
        connection = "rc"
        if "connection" in given:
            connection = given["connection"].choice({"RC": "rc", "UC": "uc", "UD": "ud"})
            out.put("connection", connection, "connection")
        sizes = self._sizes(connection)
        out.put_sizes(sizes, "size", "all")
        queue_pairs = 1 if self._is_latency else out.integer("qp", 1, least=1)
        iterations = self._length(queue_pairs)
        if not self._is_latency:
            self._stream(queue_pairs, iterations, sizes[-1], connection)
        elif self._verb in ("read", "atomic"):
            out.put("outstanding", 1)
        self._inline(sizes[0], connection)
        self._receives(iterations, connection)

    def _op(self) -> str:
        if self._verb != "atomic":
            return self._verb + ("_imm" if f"{self._verb}_with_imm" in self._given else "")
        if "atomic_type" not in self._given:
            return "fetch_add"
        return self._given["atomic_type"].choice(
            {"FETCH_AND_ADD": "fetch_add", "CMP_AND_SWAP": "compare_swap"}
        )

    def _sizes(self, connection: str) -> list[int]:
        sizes = [8 if self._verb == "atomic" else 2 if self._is_latency else 65536]
        if "size" in self._given:
            sizes = [_size_bytes(self._given["size"])]
        if "all" in self._given:
            sizes = _ALL_SIZES
        mtu = self._out.integer("mtu", _LARGEST_MTU)
        if connection != "ud" or sizes[-1] <= mtu:
            return sizes
        advice = "" if "mtu" in self._given else " If the ports have a smaller MTU, give it with -m."
        self._out.warn(f"A UD message is one packet, so none is larger than {mtu} bytes.{advice}")
        return [size for size in sizes if size <= mtu] or [mtu]

    def _length(self, queue_pairs: int) -> int | None:
        """Return the messages on each queue pair, or None if the test is timed."""
        out = self._out
        iterations = out.integer("iters", 5000 if out.command.program == "ib_write_bw" else 1000, least=1)
        if "duration" not in self._given:
            out.put("count", iterations * queue_pairs, "iters", "qp")
            if "perform_warm_up" in self._given:
                out.put("warmup", WARMUP, "perform_warm_up")
            return iterations
        total_s = self._given["duration"].integer(least=1)
        margin_s = out.integer("margin", total_s // 4)
        if 2 * margin_s >= total_s:
            raise self._given["margin"].error(f"leaves none of the {total_s} s to measure: lower it")
        out.put("warmup", f"{margin_s}s", "duration", "margin")
        out.put("duration", f"{total_s - 2 * margin_s}s", "duration", "margin")
        out.put("cooldown", f"{margin_s}s", "duration", "margin")
        return None

    def _stream(self, queue_pairs: int, iterations: int | None, largest_bytes: int, connection: str) -> None:
        out = self._out
        depth = out.integer("tx-depth", 128, least=1)
        depth = min(depth, iterations or depth)
        batch = out.integer("post_list", 1, least=1)
        if batch > depth:
            raise self._given["post_list"].error(
                f"is more than the {depth} messages in flight: raise -t or -n"
            )
        is_large = largest_bytes > _MODERATED_UP_TO_BYTES and connection != "ud" and "all" not in self._given
        period = out.integer("cq-mod", batch if batch > 1 else 1 if is_large else 100, least=1)
        out.put("queue_pairs", queue_pairs, "qp")
        out.put("outstanding", depth * queue_pairs, "tx-depth", "qp")
        out.put("batch", batch, "post_list")
        out.put("signal_every", min(period, depth), "cq-mod")
        # perftest waits for ever. So allow the time that everything in flight takes at 1 Gb/s.
        draining_s = math.ceil(depth * queue_pairs * largest_bytes * 8 / 1e9)
        if draining_s > _USUAL_OP_TIMEOUT_S:
            out.put("op_timeout", f"{draining_s}s", "size", "tx-depth", "qp")

    def _inline(self, smallest_bytes: int, connection: str) -> None:
        if "inline_size" in self._given:
            self._out.put("inline", self._given["inline_size"].integer(), "inline_size")
        elif self._verb in _LATENCY_INLINE_BYTES:
            # Where perftest sends inline by default, its limit depends on the device, and so does ours.
            limit = _LATENCY_INLINE_BYTES["ud" if connection == "ud" else self._verb]
            if not self._is_latency or smallest_bytes > limit:
                self._out.put("inline", 0)

    def _receives(self, iterations: int | None, connection: str) -> None:
        receives = self._out.integer("rx-depth", 512, least=1)
        if self._out.entry["op"] not in ("send", "send_imm", "write_imm"):
            return
        if iterations:
            receives = min(receives, iterations)
            if connection != "rc" and receives == 512:
                receives = min(iterations, _MOST_UNRELIABLE_RECEIVES)
        self._out.put("receives", receives, "rx-depth")

    def rate(self) -> None:
        given = self._given
        if "rate_limit" not in given:
            return
        if "rate_limit_type" not in given or given["rate_limit_type"].value.upper() != "SW":
            why = "only perftest's software limiter has an equivalent here. Use --rate_limit_type=SW"
            self._out.refuse(given.get("rate_limit_type", given["rate_limit"]), why)
        units = {"g": (1.0, "Gb/s"), "M": (_MIB_IN_GIGABITS, "Gb/s"), "p": (1.0, "/s")}
        if "rate_units" in given and given["rate_units"].value not in units:
            raise given["rate_units"].error("must be g for Gb/s, M for MiB/s or p for messages a second")
        factor, unit = units[given["rate_units"].value if "rate_units" in given else "g"]
        self._out.put("rate", f"{given['rate_limit'].amount() * factor:.12g}{unit}", "rate_limit")

    def limits(self) -> None:
        gigabits = 1 if "report_gbits" in self._given else _MIB_IN_GIGABITS
        for flag, metric, factor in (("limit_bw", "gbps", gigabits), ("limit_msgrate", "ops_per_s", 1e6)):
            if flag not in self._given:
                continue
            if self._given.keys() & {"all", "bidirectional"}:
                why = f"a limit holds here for every size and direction. Use `expect` on `{metric}`"
                self._out.refuse(self._given[flag], why)
            least = float(f"{self._given[flag].amount() * factor:.12g}")
            self._out.experiment.setdefault("expect", {})[metric] = {"min": least}
            self._out.credit(metric, flag)

    def connection(self) -> None:
        out, given = self._out, dict(self._given)
        if "rdma_cm" in given:
            for flag in ("tclass", "sl", "flow_label"):
                if flag in given:
                    out.warn(
                        f"{given.pop(flag).typed} has no effect with -R, as in perftest. -T sets the class."
                    )
        elif "flow_label" in given:
            labels = given["flow_label"]
            out.put(
                "flow_labels", [labels.integer(text=one) for one in labels.value.split(",")], "flow_label"
            )
        else:
            out.put("flow_labels", [0])
        out.put("retries", out.integer("retry_count", 7), "retry_count")
        for flag, option in given.items():
            if flag in _NUMBERS:
                out.put(_NUMBERS[flag], option.integer(), flag)
            elif flag in _SWITCHES:
                out.put(*_SWITCHES[flag], flag)
        if out.integer("outs", 0):
            out.put("read_depth", given["outs"].integer(), "outs")
        if "ipv6" in given and "gid-index" not in given:
            out.refuse(given["ipv6"], "it does not say which GID. Name it with -x")
        if out.integer("pkey_index", 0) and "pkey" not in out.set_elsewhere:
            why = (
                "a partition's index can differ from host to host. Add its key, as in rdmalab_set=pkey=0x8001"
            )
            out.refuse(given["pkey_index"], why)

    def memory(self) -> None:
        chosen = [flag for flag in ("use_cuda", "use_cuda_bus_id", "use_rocm") if flag in self._given]
        if not chosen:
            return
        first, last = self._given[chosen[0]], self._given[chosen[-1]]
        kind = chosen[0].split("_")[1]
        if kind not in chosen[-1]:
            raise last.error(f"contradicts {first.typed}: keep one")
        self._out.put("memory", kind, *chosen)
        if "gpus" not in self._out.set_elsewhere:
            self._out.warn(
                f"{last.typed} puts both ends' buffers on a GPU, but does not choose it. Each rail uses its "
                "nearest GPU. To choose, set `gpus` with rdmalab_set."
            )


def _size_bytes(option: Option) -> int:
    """perftest drops any other suffix without a word, so that its `-s 4k` is 4 bytes. Nobody means that."""
    match = re.fullmatch(r"(0[xX][0-9a-fA-F]+|[0-9]+)([KM]?)", option.value)
    if not match:
        raise option.error(
            "perftest takes a whole number of bytes, with a capital K or M or nothing after it"
        )
    return option.integer(least=1, text=match[1]) * {"": 1, "K": 2**10, "M": 2**20}[match[2]]


def _note_places(translation: Translation, others: list[str]) -> None:
    for place, word in enumerate(others):
        if place or word.isdigit() or not (re.fullmatch(r"[\w.:%-]+", word) or blanks_in(word)):
            raise RdmalabError(f"{word!r} is neither a flag nor the server's address: remove it")
    given = translation.options
    ports = [given[flag].typed for flag in ("ib-dev", "ib-port") if flag in given]
    cores = [given[flag].typed for flag in ("pin_cores", "numa_node") if flag in given]
    if others:
        translation.warn(f"The server {others[0]} is not used. The inventory and --limit choose the hosts.")
    if ports:
        translation.warn(
            f"`{' '.join(ports)}` is not used. Every rail is tested, and rdmalab_devices chooses them."
        )
    if cores:
        translation.warn(
            f"`{' '.join(cores)}` is not used. Each rail's thread is pinned to a core near its own card. "
            "To choose the cores, set `cpus` with rdmalab_set."
        )
    if len(translation.hosts) % 2 and not {"from", "to", "pattern"} & set(translation.set_elsewhere):
        translation.warn(
            f"{translation.hosts[-1]} is not tested, because the hosts run in pairs and it has no peer."
        )
