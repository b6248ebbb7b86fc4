"""Ten thousand experiments on the same daemons."""

import re
from pathlib import Path

import pytest
from support.cluster import Cluster
from support.control_plane import pair, statuses

RUNS, EXPERIMENTS = 10, 1000
# The allocators reach their working size in the first runs.
SETTLING_RUNS = 2
# Over the other runs, this much memory is about 500 bytes an experiment. gRPC's threads come and go.
SLACK = {"memory_kib": 4096, "threads": 4, "descriptors": 2}


def held_by(process):
    folder = Path(f"/proc/{process.pid}")
    return {
        "memory_kib": int(re.search(r"RssAnon:\s+(\d+)", (folder / "status").read_text())[1]),
        "threads": len(list((folder / "task").iterdir())),
        "descriptors": len(list((folder / "fd").iterdir())),
    }


@pytest.mark.timeout(3600)
def test_memory_threads_and_descriptors_stay_flat(tmp_path):
    with Cluster(tmp_path) as cluster:
        daemons = {"leader": cluster.leader, **cluster.processes}
        readings = []
        for _ in range(RUNS):
            assert statuses(cluster.run(pair(count=1, repeats=EXPERIMENTS))) == ["passed"] * EXPERIMENTS
            readings.append({name: held_by(process) for name, process in daemons.items()})
            print(readings[-1], flush=True)

    for name in daemons:
        for what, slack in SLACK.items():
            series = [reading[name][what] for reading in readings]
            assert series[-1] <= max(series[:SETTLING_RUNS]) + slack, (
                f"{name}'s {what} after each run: {series}"
            )
