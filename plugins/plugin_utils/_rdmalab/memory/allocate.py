"""Choosing the allocator for a job."""

from __future__ import annotations

from contextlib import AbstractContextManager

from ..engine.handles import Buffers
from ..model.assignment import Job
from ..model.benchmark import Entry
from ..model.gpu_vendors import VENDOR_OF
from .gpu import gpu_buffers
from .host import host_buffers


def allocate(entry: Entry, job: Job, size_bytes: int) -> AbstractContextManager[Buffers]:
    """Buffers in the memory that the job names, or RdmalabError. Another kind never stands in for it."""
    if job.memory == "host":
        return host_buffers(size_bytes, entry.huge_pages)
    return gpu_buffers(VENDOR_OF[job.memory], str(job.gpu), size_bytes, over_pcie=job.data_direct)
