"""Daemons in the guest, some of whose hosts have stand-in GPUs."""

import functools
import shutil
from contextlib import contextmanager
from pathlib import Path

from support.gpus import driver_calls, stand_in_environment, write_stand_in
from support.guest_cluster import GuestCluster

GPU_DIR = Path("/tmp/gpu")


class GpuGuestCluster(GuestCluster):
    def __init__(self, path, lab, hosts, with_gpus):
        super().__init__(path, lab, hosts)
        self._with_gpus = with_gpus
        self.user.run = functools.partial(_run_with_stand_in, self.user.run)

    def __enter__(self):
        archives = {}
        for gpus in (True, False):
            folder = write_stand_in(self.path / f"gpus-{gpus}", gpus, seen_as=GPU_DIR)
            archives[gpus] = Path(shutil.make_archive(str(folder), "tar", folder))
        for host in self.followers:
            self.lab.copy_in(host, archives[host in self._with_gpus], f"{GPU_DIR}/all.tar")
            self.lab.run(host, f"tar -x --no-same-owner -f {GPU_DIR}/all.tar -C {GPU_DIR}")
        return super().__enter__()

    def driver_calls(self, host):
        return driver_calls(self.lab.run(host, f"touch {GPU_DIR}/log; cat {GPU_DIR}/log").stdout)

    @contextmanager
    def gpu_faults(self, host, *faults):
        self.lab.run(host, f"cd {GPU_DIR} && touch {' '.join(faults)}")
        try:
            yield
        finally:
            self.lab.run(host, f"cd {GPU_DIR} && rm {' '.join(faults)}")


def _run_with_stand_in(run, *arguments, rdmalab_environment, **variables):
    later = rdmalab_environment.get("LD_PRELOAD", "").split()
    environment = {**rdmalab_environment, **stand_in_environment(GPU_DIR, *later)}
    return run(*arguments, rdmalab_environment=environment, **variables)
