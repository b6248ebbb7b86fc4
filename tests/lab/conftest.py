import pytest

from lab.lab import borrowed_lab


@pytest.fixture(scope="session")
def lab():
    """The lab that RDMALAB_LAB_DIR names, or one booted for the session. Tests start the hosts they use."""
    with borrowed_lab() as running:
        yield running
