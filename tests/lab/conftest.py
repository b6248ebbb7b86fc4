from contextlib import suppress
from pathlib import Path

import pytest
from support.gpu_cluster import GpuGuestCluster
from support.workloads import nodes

from lab.lab import borrowed_lab


@pytest.fixture(scope="session")
def lab():
    """The lab that RDMALAB_LAB_DIR names, or one booted for the session."""
    with borrowed_lab() as running:
        prefer_guest(running)
        yield running


def prefer_guest(lab):
    """Give the guest the first call on the processors, if this user may.

    `make test` runs followers that poll beside it, and Linux gives each daemon's session as large a share as the
    guest's. With that share the guest has time for little but heartbeats, and its flows stall.
    """
    with suppress(OSError):
        Path("/proc", (lab.folder / "qemu.pid").read_text().strip(), "autogroup").write_text("-7")


@pytest.fixture(scope="session")
def cluster(lab, tmp_path_factory, cache):
    """One leader and one set of followers for all these tests, since deploying under emulation is slow."""
    folder = tmp_path_factory.mktemp("cluster")
    with GpuGuestCluster(folder, lab, nodes(4), later=("dual1", "dual2"), cache=cache) as running:
        yield running


@pytest.fixture
def gpus(cluster):
    with cluster.gpus_in(nodes(3)):
        yield
