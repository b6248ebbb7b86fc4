import dataclasses
import os
import subprocess

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.launch import DaemonFolder, Holder, Ready


def test_a_holder_is_one_process_and_not_its_pid():
    with subprocess.Popen(["sleep", "600"]) as process:
        holder = Holder.of(process.pid)
        assert holder.alive()
        assert not dataclasses.replace(holder, start_ticks=holder.start_ticks - 1).alive()
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert not holder.alive()


def test_only_the_lock_says_that_a_daemon_runs(tmp_path):
    folder = DaemonFolder(tmp_path)
    folder.write(folder.ready, Ready(os.getpid(), "stale", 1, ""))
    assert not folder.is_running()
    with folder.occupied():
        folder.write(folder.operator, "key")
        assert folder.is_running()
        assert not folder.ready.exists()
        with pytest.raises(RdmalabError, match="already running"), folder.occupied():
            pass
        folder.clear_if_dead()
        assert folder.operator.exists()
    assert not folder.is_running()
    assert not folder.keys.exists()
