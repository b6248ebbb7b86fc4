"""One job in the engine: its memory, its C structures and its thread."""

from __future__ import annotations

import ctypes
import math
import os
import threading
import zlib
from collections.abc import Callable, Sequence

from ..errors import FeatureError, RdmalabError
from ..model.assignment import Assignment, Job
from ..model.ops import posted_ops, weights
from ..planning.layout import Layout, Receives
from . import binding
from .pages import Pages

_COUNTED_SECONDS = 4 * 3600  # An entry with a `count` keeps its per-second series for this long.
_PROBE_PATIENCE_NS = 3_000_000_000
_GOLDEN_STEP = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio. It spreads neighbouring seeds apart.


def _ns(seconds: float | None) -> int:
    return round((seconds or 0) * 1e9)


class Worker:
    """A transport fills in `config` and `queue_pairs` before `prepare`."""

    def __init__(
        self, assignment: Assignment, number: int, host: str, layout: Layout, buffers: Pages
    ) -> None:
        self.job: Job = assignment.jobs[number]
        self.entry = assignment.traffic[self.job.entry]
        self.layout = layout
        self.flows = tuple(dict.fromkeys(queue_pair.flow for queue_pair in self.job.queue_pairs))
        self.leads = self.job.role in ("sender", "pinger", "sink", "member")  # The others only answer.
        self.status = binding.RawStatus()
        self.cpu: int | None = None
        self.pinning_error: str | None = None

        count = len(self.job.queue_pairs)
        self.queue_pairs = (binding.RawQueuePair * (count + (self.job.group is not None)))()
        self.buffers = buffers
        self.second_count = 2 + math.ceil(
            _COUNTED_SECONDS if self.entry.count is not None else self.entry.duration_s or 0
        )
        self.cells = Pages(ctypes.sizeof(binding.Cell) * len(self.flows) * len(self.entry.ops))
        self.seconds = Pages(16 * len(self.flows) * self.second_count)
        self.completion = Pages(ctypes.sizeof(binding.RawHistogram))

        self._arrays: dict[object, ctypes.Array[ctypes.c_uint32] | ctypes.Array[ctypes.c_uint64]] = {}
        self._ops = (binding.RawOp * len(self.entry.ops))(
            *(
                binding.RawOp(binding.OPCODES.index(posted), op.min_bytes, op.max_bytes, weight)
                for op, posted, weight in zip(
                    self.entry.ops, posted_ops(self.entry), weights(self.entry, host)
                )
            )
        )
        self.config = self._configure(assignment, zlib.crc32(f"{host} {number}".encode()))
        self._describe_queue_pairs(assignment.seed)
        self._handle: int | None = None
        self._thread: threading.Thread | None = None
        self._start_ns: int | None = None
        self._released = threading.Event()

    def set_keys(self, place: int, local: Sequence[int] | None, remote: Sequence[int] | None) -> None:
        for field, keys in (("lkeys", local), ("rkeys", remote)):
            if keys is not None:
                if tuple(keys) not in self._arrays:
                    self._arrays[tuple(keys)] = (ctypes.c_uint32 * len(keys))(*keys)
                setattr(self.queue_pairs[place], field, ctypes.addressof(self._arrays[tuple(keys)]))

    def set_cqs(self, pointers: Sequence[int]) -> None:
        self._arrays["cqs"] = (ctypes.c_uint64 * len(pointers))(*pointers)
        self.config.cqs, self.config.cq_count = ctypes.addressof(self._arrays["cqs"]), len(pointers)

    def prepare(self) -> None:
        """Fill the buffers and post the receives."""
        self._handle = binding.library().rl_create(self.config, self.status)
        if not self._handle:
            raise RdmalabError(f"cannot prepare '{self.entry.name}': {os.strerror(ctypes.get_errno())}")

    def probe_multicast(self) -> None:
        if not binding.library().rl_probe_multicast(self._handle, _PROBE_PATIENCE_NS):
            raise FeatureError("multicast", f"no packet to the group {self.job.group} got through")

    def spawn(self, on_done: Callable[[], None]) -> None:
        """Make the thread ahead of the start, so that all start on time. It waits for `start`."""
        self._thread = threading.Thread(target=self._work, args=(on_done,), name=self.entry.name, daemon=True)
        self._thread.start()
        if self.job.cpu is None:
            return
        try:
            os.sched_setaffinity(self._thread.native_id or 0, {self.job.cpu})
            self.cpu = self.job.cpu
        except OSError as error:
            self.pinning_error = f"cannot pin '{self.entry.name}' to CPU {self.job.cpu}: {error.strerror}"
            if self.entry.strict_pinning:
                raise RdmalabError(
                    f"{self.pinning_error}. Change `cpus`, or turn strict_pinning off."
                ) from None

    def start(self, at_ns: int) -> None:
        self._start_ns = at_ns
        self._released.set()

    def stop(self) -> None:
        if self._handle:
            binding.library().rl_stop(self._handle)
        self._released.set()

    def join(self) -> None:
        if self._thread:
            self._thread.join()

    def close(self) -> None:
        """Call this only after the thread has ended and the transport has released the buffers."""
        handle, self._handle = self._handle, None
        if handle:
            binding.library().rl_destroy(handle)
        for pages in (self.buffers, self.cells, self.seconds, self.completion):
            pages.close()

    def _work(self, on_done: Callable[[], None]) -> None:
        self._released.wait()
        if self._start_ns is None:
            return
        engine = binding.library()
        if self.leads:
            engine.rl_run(self._handle, self._start_ns)
            on_done()
        engine.rl_serve(self._handle, self._start_ns)

    def _configure(self, assignment: Assignment, stream: int) -> binding.Config:
        entry, job, layout = self.entry, self.job, self.layout
        burst = entry.burst
        return binding.Config(
            role=binding.ROLES.index(job.role),
            connection=binding.CONNECTIONS.index(
                "tcp" if assignment.transport == "tcp" else entry.connection
            ),
            # A collective's members share a seed, to check the same payload. Other workers each get their own.
            seed=(assignment.seed * _GOLDEN_STEP + (0 if job.role == "member" else stream << 16)) % 2**64,
            ops=ctypes.addressof(self._ops),
            op_count=len(self._ops),
            queue_pairs=ctypes.addressof(self.queue_pairs),
            queue_pair_count=len(self.queue_pairs),
            incoming_offset=layout.incoming_offset,
            receive_offset=layout.receive_offset,
            atomic_offset=layout.atomic_offset,
            area_bytes=layout.area_bytes,
            slots=layout.slots,
            stride=layout.stride,
            key_count=entry.mr_count,
            peer_may_write=layout.peer_may_write,
            peer_may_read=layout.peer_may_read,
            delay_ns=_ns(entry.delay_s),
            warmup_ns=_ns(entry.warmup_s),
            duration_ns=_ns(entry.duration_s),
            cooldown_ns=_ns(entry.cooldown_s),
            timeout_ns=_ns(entry.op_timeout_s),
            counted=entry.count is not None,
            count=job.count,
            gap_ns=1e9 / job.ops_per_s if job.ops_per_s else 0,
            arrivals=binding.ARRIVALS.index(entry.arrivals),
            window=job.window,
            batch=entry.batch or 1,
            signal_every=entry.signal_every or 1,
            inline_bytes=entry.inline_bytes or 0,
            pick_at_random=entry.traits.picks_at_random,
            validate=entry.validate,
            stop_on_error=entry.on_error == "stop",
            events=entry.events,
            crowded=assignment.crowded,
            rank=job.rank,
            members=job.members,
            sources=job.sources,
            degree=min(burst.degree or job.sources, job.sources) if burst else 0,
            burst_ops=burst.ops if burst else 0,
            rest_ns=_ns(burst.rest_s) if burst else 0,
            algorithm=binding.ALGORITHMS.index(entry.algorithm[0]) if entry.algorithm else 0,
            packet_bytes=job.packet_bytes,
            cells=self.cells.address,
            seconds=self.seconds.address,
            flow_count=len(self.flows),
            second_count=self.second_count,
            completion=self.completion.address,
        )

    def _describe_queue_pairs(self, seed: int) -> None:
        places = {flow: place for place, flow in enumerate(self.flows)}
        no_keys = (0,) * self.entry.mr_count
        for place, shared in enumerate(self.queue_pairs):
            is_group = place == len(self.job.queue_pairs)
            queue_pair = self.job.queue_pairs[0 if is_group else place]
            shared.flow, shared.peer = places[queue_pair.flow], queue_pair.peer_rank
            shared.window, shared.quota = queue_pair.window, queue_pair.quota
            shared.seed = (seed + queue_pair.id + 1) * _GOLDEN_STEP % 2**64
            shared.local = self.buffers.address + self.layout.area_offset(place, len(self.job.queue_pairs))
            receives = self.layout.multicast_receives if is_group else self.layout.receives
            if self.entry.srq and place:
                receives = Receives()
            shared.receives, shared.receive_bytes = receives.count, receives.size_bytes
            shared.receive_stride = receives.stride
            self.set_keys(place, no_keys, no_keys)
