"""The daemons' resident memory through a real `burn_in`, over tcp on loopback and at a low rate.

One follower is frozen for a moment again and again, so that flows break and reconnect all through the run.
RDMALAB_ENDURANCE_S is the run's length in seconds (1800).
"""

import functools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.cluster import Cluster, wait_for

from .measure import Measure

DURATION_S = float(os.environ.get("RDMALAB_ENDURANCE_S", "1800"))
SHARES = (0.1, 0.25, 0.5, 0.75, 0.95)  # Of the run. By the first, each daemon has done everything once.
FREEZE_EVERY_S, FREEZE_S = 15, 3
MOST_GROWTH_MB = 3


def resident_mb(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@functools.cache
def burn_in(folder):
    """Each daemon's memory at each of SHARES, and the run's outages."""
    with Cluster(folder, 3) as cluster:
        command = cluster.submit("burn_in", overrides=f"duration={DURATION_S:g}s,rate=200/s,op_timeout=2s")
        journal = cluster.results_dir / "latest" / "journal.jsonl"
        wait_for(lambda: journal.exists() and '"Seconds"' in journal.read_text(), "traffic")
        daemons, began = {"leader": cluster.leader, **cluster.processes}, time.monotonic() - 2
        # The answer is read meanwhile, since a full pipe would hold up the run's progress lines.
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(command.results)
            steps = [(share * DURATION_S, None) for share in SHARES]
            for at_s in range(4, int(DURATION_S) - 10, FREEZE_EVERY_S):
                steps += [(at_s, signal.SIGSTOP), (at_s + FREEZE_S, signal.SIGCONT)]
            memory = {name: [] for name in daemons}
            for at_s, sent in sorted(steps, key=lambda step: step[0]):
                time.sleep(max(0, began + at_s - time.monotonic()))
                if sent:
                    daemons["node2"].send_signal(sent)
                    continue
                for name, process in daemons.items():
                    memory[name].append(resident_mb(process))
            [experiment] = answer.result()["experiments"]
    assert not experiment["failures"], experiment["failures"]
    return memory, experiment["outages"]


def measures(folder):
    def memory_mb(names, place):
        return max(burn_in(folder)[0][name][place] for name in names)

    def growth_mb(names):
        return max(max(burn_in(folder)[0][name]) - burn_in(folder)[0][name][0] for name in names)

    def reconnections():
        return sum(flow["recovered"] for outage in burn_in(folder)[1] for flow in outage["flows"])

    run = f"`burn_in` for {DURATION_S:g} s"
    yield Measure(f"{run}: flows that broke and came back", "flows", reconnections, at_least=1)
    for who, names in (("the leader", ["leader"]), ("the largest follower", ["node1", "node2", "node3"])):
        for place, share in enumerate(SHARES):
            name = f"{run}: memory of {who} after {share * DURATION_S:g} s"
            yield Measure(name, "MB", functools.partial(memory_mb, names, place))
        name = f"{run}: growth of {who.replace('the largest', 'any')} from the first of those"
        yield Measure(name, "MB", functools.partial(growth_mb, names), at_most=MOST_GROWTH_MB)
