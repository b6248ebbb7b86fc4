"""From a large run's journal to its reports, as the leader has it done. Times are CPU time.

Each large journal is concluded once, whatever the number of rounds, since the largest takes several minutes.
"""

import functools
import json
import subprocess
import sys
import time
from typing import NamedTuple

from _rdmalab.forecast.experiments import Forecaster
from _rdmalab.forecast.needs import Cost, needs_of
from _rdmalab.report.files import write_reports
from _rdmalab.verdicts.assemble import assemble
from support.sample_runs import scan_run

from .journals import write_full_scan, write_night
from .measure import Measure
from .processes import usage_of


class Concluded(NamedTuple):
    real: Cost
    forecast: Cost
    page_mb: float


def conclude(run_dir, status):
    command = [sys.executable, "-m", "_rdmalab", "conclude", run_dir]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert json.load(process.stdout)["result"]["status"] == status
        return usage_of(process)


def measures(folder):
    yield from _in_memory(folder)

    @functools.cache
    def concluded(write, status, *size):
        run_dir = (
            folder / "-".join(map(str, size)) / "20300101-000000-bench"
        )  # Only such a name gets an index.
        benchmark, fleet = write(run_dir, *size)
        needs = needs_of(Forecaster(fleet, ["verbs"]).forecasts(benchmark))
        usage = conclude(run_dir, status)
        sizes = {path.name: path.stat().st_size for path in run_dir.iterdir()}
        (run_dir / "journal.jsonl").unlink()
        spilled_bytes = (
            16 * needs.flow_seconds if write is write_night else 0
        )  # That file has no name to list.
        real = Cost(usage.peak_mb * 1e6, sum(sizes.values()) + spilled_bytes, usage.cpu_s)
        return Concluded(real, needs.total, sizes["report.html"] / 1e6)

    small, large = (functools.partial(concluded, write_full_scan, "failed", hosts) for hosts in (128, 256))
    night = functools.partial(concluded, write_night, "passed", 64, 12 * 3600)
    for hosts, run, most_mb in ((128, small, 400), (256, large, 1500)):
        yield Measure(
            f"Reporting a full scan of {hosts} hosts: peak memory", "MB",
            lambda run=run: run().real.memory_bytes / 1e6, at_most=most_mb,
        )  # fmt: skip
    yield Measure("Results of 12 hours on 64 hosts", "s", lambda: night().real.report_s, at_most=60)
    yield Measure("Results of 12 hours on 64 hosts: the page", "MB", lambda: night().page_mb, at_most=15)

    def memory_mb(hosts, duration_s):
        return concluded(write_night, "passed", hosts, duration_s).real.memory_bytes / 1e6

    yield Measure(
        "Reporting 12 hours on 1,024 hosts: peak memory, as that of 20 minutes and 16 times what the rest adds on 64",
        "MB", lambda: memory_mb(1024, 1200) + 16 * max(0, memory_mb(64, 12 * 3600) - memory_mb(64, 1200)), at_most=2000,
    )  # fmt: skip
    for name, run in (("a full scan of 128 hosts", small), ("12 hours on 64 hosts", night)):
        for place, (what, unit, scale) in enumerate(
            (("memory", "MB", 1e6), ("disk", "MB", 1e6), ("time", "s", 1))
        ):
            yield Measure(
                f"The forecast of {what} for {name}, against its reports", unit,
                functools.partial(_part, run, "forecast", place, scale),
                functools.partial(_part, run, "real", place, scale),
                at_least=0.8, at_most=1.5,
            )  # fmt: skip


def _part(run, side, place, scale):
    return getattr(run(), side)[place] / scale


def _in_memory(folder):
    def conclude_s():
        record = scan_run(hosts=64, rails=8)
        began = time.process_time()
        write_reports(assemble(record), folder)
        return time.process_time() - began

    def page_mb():
        if not (folder / "report.html").exists():
            conclude_s()
        return (folder / "report.html").stat().st_size / 1e6

    yield Measure("Blame and reports for 32,256 directed results", "s", conclude_s, at_most=10)
    yield Measure("The size of their page", "MB", page_mb, at_most=15)
