"""What a power cut leaves behind."""

import json
import os
import signal
import subprocess

from support.playbooks import wait_until


def test_pid_files_that_now_name_another_process_cost_neither_it_nor_the_run(user):
    inventory = ("-i", user.inventory({"a": {}, "b": {}}))
    user.run(*inventory, rdmalab_keep=True).passes()
    # All are frozen first, so that none sees another go and tidies up.
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in user.processes():
            os.kill(pid, number)
    wait_until(lambda: not user.processes(), "the daemons are dead")

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        stale = [file for name in ("started", "ready") for file in user.state.glob(f"*/{name}.json")]
        assert len(stale) == 6
        for file in stale:
            file.write_text(json.dumps({**json.loads(file.read_text()), "pid": bystander.pid}))

        user.run(*inventory).passes()
        assert bystander.poll() is None
    user.leaves_nothing()
