"""Filling in the engine's C structures from a job, its buffers and its handles."""

from __future__ import annotations

import ctypes
import math
import zlib

from ..model.assignment import Assignment
from ..model.ops import posted_ops, weights
from ..planning.schedules import ALGORITHMS
from . import binding
from .handles import Handles, SocketHandle, VerbsHandle, Workspace
from .pages import Pages
from .seconds import SecondsTable
from .steps import raw_steps

_COUNTED_SECONDS = 4 * 3600  # An entry with a `count` keeps its per-second series for this long.
_GOLDEN_STEP = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio. It spreads neighbouring seeds apart.


def _ns(seconds: float | None) -> int:
    return round((seconds or 0) * 1e9)


class Structures:
    """One worker's `config`, and everything that it points to. The engine counts in these."""

    def __init__(self, assignment: Assignment, number: int, host: str, workspace: Workspace) -> None:
        self._workspace = workspace
        entry = workspace.entry
        self.flows = tuple(dict.fromkeys(queue_pair.flow for queue_pair in workspace.job.queue_pairs))
        self.queue_pairs = (binding.RawQueuePair * len(workspace.places))()
        longest_s = _COUNTED_SECONDS if entry.count is not None else entry.duration_s or 0
        self.cells = Pages(ctypes.sizeof(binding.Cell) * len(self.flows) * len(entry.ops))
        self.seconds = SecondsTable(len(self.flows), 2 + math.ceil(longest_s))
        self.completion = Pages(ctypes.sizeof(binding.RawHistogram))

        self._key_arrays: dict[tuple[int, ...], ctypes.Array[ctypes.c_uint32]] = {}
        self._cq_arrays: list[ctypes.Array[ctypes.c_uint64]] = []
        self._ops = (binding.RawOp * len(entry.ops))(
            *(
                binding.RawOp(binding.OPCODES.index(posted), op.min_bytes, op.max_bytes, weight)
                for op, posted, weight in zip(entry.ops, posted_ops(entry), weights(entry, host))
            )
        )
        self.config = self._configure(assignment, zlib.crc32(f"{host} {number}".encode()))
        if workspace.buffers.copies:
            self.config.copy_in, self.config.copy_out = workspace.buffers.copies
        self._describe_queue_pairs(assignment.seed)
        self.peers = tuple(assignment.routes[one.route].peer for one in workspace.job.queue_pairs)
        if entry.traits.is_collective:
            self._describe_schedule()

    def attach(self, handles: Handles) -> None:
        """A member of a multicast group is attached twice: before its peers are known, and after."""
        config = self.config
        self._cq_arrays.append((ctypes.c_uint64 * len(handles.cqs))(*handles.cqs))
        config.cqs, config.cq_count = ctypes.addressof(self._cq_arrays[-1]), len(handles.cqs)
        config.srq = handles.srq
        config.get_cq_event, config.ack_cq_events = handles.get_cq_event, handles.ack_cq_events
        for place, (shared, handle) in enumerate(zip(self.queue_pairs, handles.queue_pairs)):
            if isinstance(handle, SocketHandle):
                shared.qp_num, shared.socket = place, handle.descriptor
                shared.lkeys = shared.rkeys = self._keys(())
            else:
                self._attach_verbs(shared, handle)
                shared.qp_ex = handle.qp if handle.qp in handles.extended else 0

    def close(self) -> None:
        for pages in (self.cells, self.seconds, self.completion):
            pages.close()

    def _attach_verbs(self, shared: binding.RawQueuePair, handle: VerbsHandle) -> None:
        shared.qp, shared.qp_num, shared.remote_qp_num = handle.qp, handle.number, handle.peer_number
        shared.ah, shared.qkey = handle.ah, handle.qkey
        shared.lkeys, shared.rkeys = self._keys(handle.local_keys), self._keys(handle.remote_keys)
        shared.remote, shared.unresolved = handle.peer_area, handle.unresolved

    def _keys(self, keys: tuple[int, ...]) -> int:
        """The address of a C array of them. The engine reads one for each region, so none become zeros."""
        if keys not in self._key_arrays:
            self._key_arrays[keys] = (ctypes.c_uint32 * self._workspace.entry.mr_count)(*keys)
        return ctypes.addressof(self._key_arrays[keys])

    def _configure(self, assignment: Assignment, stream: int) -> binding.Config:
        entry, job, layout = self._workspace.entry, self._workspace.job, self._workspace.layout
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
            rejoins=assignment.rejoins,
            rank=job.rank,
            members=job.members,
            sources=job.sources,
            degree=min(burst.degree or job.sources, job.sources) if burst else 0,
            burst_ops=burst.ops if burst else 0,
            rest_ns=_ns(burst.rest_s) if burst else 0,
            packet_bytes=job.packet_bytes,
            cells=self.cells.address,
            seconds=self.seconds.address,
            flow_count=len(self.flows),
            second_count=self.seconds.rows,
            completion=self.completion.address,
        )

    def _describe_schedule(self) -> None:
        entry, job, config = self._workspace.entry, self._workspace.job, self.config
        self._steps = raw_steps(entry, job)
        config.steps, config.step_count = ctypes.addressof(self._steps), len(self._steps)
        config.rounds = ALGORITHMS[entry.pattern, entry.algorithm[0]].rounds(job.members)
        config.root_times = entry.traits.has_root

    def _describe_queue_pairs(self, seed: int) -> None:
        workspace, planned = self._workspace, self._workspace.job.queue_pairs
        flow_places = {flow: place for place, flow in enumerate(self.flows)}
        for place, shared in enumerate(self.queue_pairs):
            queue_pair = planned[place % len(planned)]  # A multicast group's is described as the first.
            shared.flow, shared.peer = flow_places[queue_pair.flow], queue_pair.peer_rank
            shared.window, shared.quota = queue_pair.window, queue_pair.quota
            shared.seed = (seed + queue_pair.id + 1) * _GOLDEN_STEP % 2**64
            shared.local = workspace.area_address(place)
            receives = workspace.layout.receives_at(place, len(planned))
            shared.receives, shared.receive_bytes = receives.count, receives.size_bytes
            shared.receive_stride = receives.stride
