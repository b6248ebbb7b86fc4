"""What a command costs, together with the processes that it starts."""

import os
import subprocess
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
