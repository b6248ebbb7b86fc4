"""`sign_off` and `history` over 100 runs of 1,024 hosts by 8 rails, through their playbooks. Times are CPU time.

Two scans in mode `cover` are simulated and concluded, one with 20 slow ports and one with none. The folder holds them
in turn, 50 times each, as links with an index of their own, since simulating a hundred would take hours.
"""

import functools
import subprocess
import sys
import time
from pathlib import Path

from _rdmalab.model.fleet import Endpoint
from _rdmalab.store import runs as store
from simulator import faults
from support.campaigns import Campaign
from support.fabric_runs import LARGEST
from support.playbooks import BIN, ROOT

from .measure import Measure
from .processes import usage_of

RUNS = 100


def measures(folder):
    results_dir = folder / "results"

    @functools.cache
    def scans():
        # In a process of its own, because a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", __name__, folder], check=True)
        return sorted((folder / "scans").glob("2*"))

    @functools.cache
    def play(playbook):
        scans()
        return _play(playbook, results_dir)

    def added_s():
        before = _play("sign_off", results_dir).cpu_s
        extra = _linked(scans()[1], results_dir / "20300101-000000-unindexed")
        after = _play("sign_off", results_dir).cpu_s
        for file in extra.iterdir():
            file.unlink()
        extra.rmdir()
        return after - before

    def alone_s():
        alone = _linked(scans()[1], folder / f"alone-{time.monotonic_ns()}" / "20300101-000000-unindexed")
        return _play("sign_off", alone.parent).cpu_s

    for playbook in ("sign_off", "history"):
        name = f"`{playbook}` over {RUNS} runs of 1,024 hosts"
        yield Measure(name, "s", lambda playbook=playbook: play(playbook).cpu_s, at_most=30)
        yield Measure(
            f"{name}: peak memory", "MB", lambda playbook=playbook: play(playbook).peak_mb, at_most=1000
        )
    yield Measure(
        "What one more run with no index adds to that `sign_off`, against one of it alone",
        "s",
        added_s,
        alone_s,
        at_most=1,
    )


def _play(playbook, results_dir):
    command = [
        BIN / "ansible-playbook",
        ROOT / "playbooks" / f"{playbook}.yml",
        "-i",
        "localhost,",
        "-c",
        "local",
    ]
    with subprocess.Popen(
        [*command, "-e", f"rdmalab_results_dir={results_dir}"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ) as process:
        return usage_of(process)


def _linked(scan, run_dir):
    run_dir.mkdir(parents=True)
    (run_dir / "results.json").symlink_to(scan / "results.json")
    return run_dir


def _fill(folder):
    slow = [Endpoint(f"node{50 * number:04}", number % 8) for number in range(20)]
    campaign = Campaign(
        folder / "scans",
        lambda site: [faults.slow_cable(site, port, 0.5) for port in slow],
        **LARGEST,
        routing="static",
        topology=True,
    )
    campaign.scan("mode=cover")
    campaign.faults.clear()
    campaign.scan("mode=cover")
    scans = sorted(campaign.results_dir.glob("2*"))
    digests = [one.held() for one in store.stored_runs(scans).runs]
    for night in range(RUNS):
        at = 1_700_000_000 + 86400 * night
        run_dir = _linked(
            scans[night % 2], folder / "results" / time.strftime("%Y%m%d-%H%M%S-acceptance", time.gmtime(at))
        )
        store.save_index(
            run_dir,
            digests[night % 2].stored(started_at=at, read_from=at, ended_at=at + 600, over_at=at + 600),
        )


if __name__ == "__main__":
    _fill(Path(sys.argv[1]))
