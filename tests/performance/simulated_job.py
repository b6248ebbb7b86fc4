"""A Slurm job of any size, for timing the control node's side of `rdmalab_launcher=slurm`.

The playbook, its parcel and the leader are real. `sbcast` is `cp`, and `srun` is this module, which joins a simulated
follower to the leader for each order in the parcel.
"""

import asyncio
import gc
import json
import os
import resource
import sys
import tempfile
import zipfile
from pathlib import Path

from _rdmalab.launch import Credentials
from support.playbooks import ROOT, User

from plugins.module_utils._parcel import ANSWER

from .processes import cpu_so_far_s, usage_of
from .simulated_followers import Fleet

_JOINS_AT_ONCE = 32


def start_costs_s(folder, hosts):
    """The CPU time of the playbook and that of the leader, for a run that starts and does only its preflight."""
    user = User(Path(tempfile.mkdtemp(dir=folder)), ROOT, folder / "cache")
    path = f"{ROOT}/tests:{ROOT}/plugins/plugin_utils:{ROOT}"
    scripts = {
        "sbcast": 'exec cp -p "$3" "$4"',
        "srun": f'PYTHONPATH="{path}" exec "{sys.executable}" -m {__name__} "$@"',
    }
    for name, script in scripts.items():
        user.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    user.environment["PATH"] = f"{user.folder}:{os.environ['PATH']}"

    def costs_s(count):
        user.environment["SLURM_JOB_NODELIST"] = f"n[0-{count - 1}]"
        inventory = user.inventory({f"n[0:{count - 1}]": {}}, rdmalab_transport="verbs")
        try:
            play = user.run(
                "-i", inventory, rdmalab_launcher="slurm", rdmalab_keep=True, rdmalab_preflight_only=True
            )
            playbook_s = usage_of(play.process).cpu_s
            assert len(user.results()["fleet"]) == count
            (ready,) = user.state.glob("*-leader/ready.json")
            return playbook_s, cpu_so_far_s(json.loads(ready.read_text())["pid"])
        finally:
            user.clean_up()

    costs_s(2)  # It fills the control node's cache.
    return costs_s(hosts)


class _Job(Fleet):
    def mark(self, event):
        """Nothing is timed from here."""


async def _srun(parcel):
    with zipfile.ZipFile(parcel) as packed:
        orders = {
            name.removeprefix("orders/"): json.loads(packed.read(name))
            for name in packed.namelist()
            if name.startswith("orders/")
        }
    Path(parcel).unlink()
    job, turnstile = _Job(None, len(orders)), asyncio.Semaphore(_JOINS_AT_ONCE)

    async def join(follower):
        _, order, key = orders[follower.name]
        leader = order["leader"]
        async with turnstile:
            credentials = Credentials(leader["authority"], leader["certificate"], key)
            await follower.join(f"127.0.0.1:{leader['port']}", credentials, order["settings"]["version"])
        print(ANSWER + json.dumps([follower.name, {"changed": True}]), flush=True)

    await asyncio.gather(*map(join, job.followers))
    await job.over.wait()
    os._exit(0)


if __name__ == "__main__":
    gc.disable()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    asyncio.run(_srun(sys.argv[-2]))
