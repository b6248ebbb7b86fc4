"""Daemons in the guest, on hosts that can be given stand-in GPUs."""

import functools
import shutil
from contextlib import contextmanager
from pathlib import Path

from support.gpus import add_data_direct, driver_calls, stand_in_environment, write_stand_in
from support.guest_cluster import GuestCluster

GPU_DIR = Path("/tmp/gpu")


class GpuGuestCluster(GuestCluster):
    def equip(self, host):
        environment = super().equip(host)
        self.lab.copy_in(host, self._archive, f"{GPU_DIR}/all.tar")
        self.lab.run(host, f"tar -x --no-same-owner -f {GPU_DIR}/all.tar -C {GPU_DIR}")
        return {**environment, **stand_in_environment(GPU_DIR, *environment.get("LD_PRELOAD", "").split())}

    @functools.cached_property
    def _archive(self):
        """`copy_in` would follow the stand-in's symbolic links."""
        folder = write_stand_in(self.path / "gpus", seen_as=GPU_DIR)
        add_data_direct(folder, seen_as=GPU_DIR)
        (folder / "pci").rename(folder / "unplugged")
        (folder / "pci").mkdir()
        return Path(shutil.make_archive(str(folder), "tar", folder))

    @contextmanager
    def gpus_in(self, hosts):
        """Hosts have GPUs only within the block, since describing them doubles the cost of a short run."""
        for host in hosts:
            self.lab.run(host, f"cd {GPU_DIR} && mv unplugged/* pci")
        try:
            yield
        finally:
            for host in hosts:
                self.lab.run(host, f"cd {GPU_DIR} && mv pci/* unplugged")

    def driver_calls(self, host):
        return driver_calls(self.lab.run(host, f"touch {GPU_DIR}/log; cat {GPU_DIR}/log").stdout)

    @contextmanager
    def gpu_faults(self, host, *faults):
        self.lab.run(host, f"cd {GPU_DIR} && touch {' '.join(faults)}")
        try:
            yield
        finally:
            self.lab.run(host, f"cd {GPU_DIR} && rm {' '.join(faults)}")
