"""From the command to the verdict, for 1,024 hosts by 8 rails with ten bad links.

No one machine can run that whole, so it is the sum of four parts. Each is measured once, whatever the number of rounds.
All but the traffic are CPU time, and are added up as if the control node had one core and did nothing during traffic.
"""

import functools
import gc
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from _rdmalab.leader.daemon import COLLECTOR_THRESHOLDS
from _rdmalab.store.results_file import read_results
from simulator.design import Design
from simulator.planting import plant
from simulator.scoring import judge
from simulator.step import run_step
from support.campaigns import Campaign
from support.fabric_runs import LARGEST
from support.playbooks import ROOT, User
from support.sshd import sshd

from .control_plane import PING, simulated
from .measure import Measure
from .processes import usage_of
from .reports import conclude
from .simulated_job import start_costs_s

HOSTS = LARGEST["hosts"]
FEW, MANY = 4, 36  # The difference leaves out what a playbook costs once.
_ALMOST_NO_TRAFFIC = {"traffic": [{"pattern": "pairs", "from": "n0", "to": "n1", "size": 8, "count": 1}]}


def ssh_costs_s(folder, playbook, **variables):
    """What a playbook costs the control node once, and for each host. The hosts' own work is not counted."""
    user = User(Path(tempfile.mkdtemp(dir=folder)), ROOT, folder / "cache")
    with sshd(user, "127.0.0.1") as login:

        def cpu_s(count):
            inventory = user.inventory({f"n{number}": {} for number in range(count)}, **login)
            path = playbook if isinstance(playbook, str) else user.write("play.yml", playbook)
            return usage_of(user.play(path, "-i", inventory, **variables).process).cpu_s

        try:
            _deploying, few_s, many_s = cpu_s(FEW), cpu_s(FEW), cpu_s(MANY)
        finally:
            user.clean_up()
    each_s = (many_s - few_s) / (MANY - FEW)
    return few_s - FEW * each_s, each_s


def measures(folder):
    def run_costs_s():
        return ssh_costs_s(
            folder, "run_benchmark.yml", rdmalab_benchmark=_ALMOST_NO_TRAFFIC, rdmalab_transport="tcp"
        )

    yield Measure(
        "The control node's CPU time for each host that it starts by SSH, against one `ping` task", "s",
        lambda: run_costs_s()[1], lambda: ssh_costs_s(folder, PING)[1], at_most=1.3,
    )  # fmt: skip

    @functools.cache
    def scan():
        # In a process of its own, which gives its memory back.
        return json.loads(subprocess.check_output([sys.executable, "-m", __name__, folder]))

    job_costs_s = functools.cache(lambda: start_costs_s(folder, HOSTS))

    @functools.cache
    def by_ssh_s():
        (once_s, each_s), (_, leader_s) = run_costs_s(), job_costs_s()
        return once_s + HOSTS * each_s + leader_s

    step_s = simulated(folder, "scan_step", HOSTS, once=True)("cpu_s")
    starts = {
        "by Slurm": ("with a simulated `srun` and followers", lambda: sum(job_costs_s())),
        "by SSH": (f"extrapolated from {FEW} and {MANY} real hosts", by_ssh_s),
    }
    parts = {
        "traffic, simulated": lambda: scan()["traffic_s"],
        "the leader, with simulated followers": lambda: (
            scan()["choosing_s"] + scan()["whole_steps"] * step_s()
        ),
        "the reports, from the simulated journal": lambda: scan()["reports_s"],
    }
    for way, (method, start_s) in starts.items():
        yield Measure(
            f"The whole way for 1,024 hosts with ten bad links, started {way}", "s",
            lambda start_s=start_s: start_s() + sum(part() for part in parts.values()), at_most=300,
        )  # fmt: skip
        yield Measure(f"The whole way: starting {way}, {method}", "s", start_s)
    yield from (Measure(f"The whole way: {name}", "s", part) for name, part in parts.items())
    yield Measure("The whole way: one step of the leader, on every host", "s", step_s, at_most=0.7)
    yield Measure("The whole way: bad links that were named", "links", lambda: scan()["named"], at_least=10)


def _scan(folder):
    planted, figures = [], Counter()

    def plant_ten(site):
        planted[:] = plant(site, ["link", "lossy_link"] * 5, "cover", "write")

    def timed(site, steps):
        """The leader's cost for a step follows the number of hosts in it."""
        outcomes = None
        while True:
            began = time.process_time()
            try:
                trials = steps.send(outcomes)
            except StopIteration:
                return
            finally:
                figures["choosing_s"] += time.process_time() - began
            outcomes, traffic_s = run_step(site, trials)
            figures.update(traffic_s=traffic_s, whole_steps=sum(len(one.hosts) for one in trials) / HOSTS)
            yield from outcomes

    campaign = Campaign(
        folder / "scan", plant_ten, **LARGEST, routing="static", topology=True, noise=Design.noise
    )
    run_dir = campaign.scan("mode=cover", played_by=timed, conclude=False)
    figures["reports_s"] = conclude(run_dir, "failed").cpu_s
    figures["named"] = len(planted) - len(judge(planted, read_results(run_dir).findings).missed)
    return figures


if __name__ == "__main__":
    gc.set_threshold(*COLLECTOR_THRESHOLDS)  # The scan's choices are made in the leader.
    print(json.dumps(_scan(Path(sys.argv[1]))))
