import gc

import pytest
from _rdmalab.leader.daemon import COLLECTOR_THRESHOLDS


@pytest.fixture(scope="session", autouse=True)
def collect_as_the_leader_does():
    """Python's default would add a fifth to the time of each simulated scan."""
    gc.set_threshold(*COLLECTOR_THRESHOLDS)
