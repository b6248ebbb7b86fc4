"""What a command costs, together with the processes that it starts."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    cpu_s: float
    peak_mb: float  # Of its largest process.


def usage_of(process: subprocess.Popen) -> Usage:
    """Waits for the process, which must succeed."""
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, process.args
    return Usage(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)


def cpu_so_far_s(pid: int) -> float:
    """Of a process that is running, and of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
