"""Refuses a run whose results the control node could not hold."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..errors import RdmalabError
from .needs import GIGABYTE, Needs, spell_bytes

_CGROUPS = Path("/sys/fs/cgroup")


def refuse_past_limits(needs: Needs, results_dir: Path) -> None:
    """`results_dir` need not exist yet."""
    free_bytes = math.inf
    for folder in (results_dir, *results_dir.parents):
        with contextlib.suppress(OSError):
            usage = shutil.disk_usage(folder)
            free_bytes = usage.free if usage.total else math.inf  # Some network file systems give no sizes.
            break
    memory_bytes = min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits_bytes()])
    refuse_past_room(needs, memory_bytes, free_bytes, str(results_dir))


def refuse_past_room(needs: Needs, memory_bytes: float, free_bytes: float, folder: str) -> None:
    """A small run is let through, since the forecast is rough and a full disk has an error of its own."""
    total = needs.total
    if total.memory_bytes > max(memory_bytes, GIGABYTE):
        advice = max(needs.parts, key=lambda part: needs.parts[part].memory_bytes)
        raise RdmalabError(
            f"This run would need about {spell_bytes(total.memory_bytes)} of memory on the control node, which has "
            f"{spell_bytes(memory_bytes)}. {advice}, or use a larger control node."
        )
    if total.disk_bytes > max(free_bytes, GIGABYTE):
        advice = max(needs.parts, key=lambda part: needs.parts[part].disk_bytes)
        raise RdmalabError(
            f"This run would write about {spell_bytes(total.disk_bytes)}, and {folder} has "
            f"{spell_bytes(free_bytes)} free. {advice}, or set rdmalab_results_dir to a larger disk."
        )


def _cgroup_limits_bytes() -> Iterator[int]:
    """Those of this process's cgroup and the ones above it, as in a container or a Slurm job."""
    with contextlib.suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        for group in (own, *own.parents):
            with contextlib.suppress(OSError, ValueError):
                yield int((_CGROUPS / group / "memory.max").read_text())
