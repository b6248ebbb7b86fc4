"""The engine's message rate on the real libmlx5, against perftest and against a bare loop."""

import functools
import math
import subprocess

from support.engine import NATIVE_DIR, build
from support.mlx5 import mlx5_environment, verbs_cluster
from support.workloads import run_entry

from .measure import Measure
from .peers import perftest

# Each tool measures for one second. Short turns keep a slow spell of the machine from falling on only one.
TIMES = {"duration": "1s", "warmup": "50ms"}
WRITES = "ib_write_bw -s 64 -t 128 -D 1 -f 0"


def bare_loop(environment, parameters):
    """M ops/s, posting as the entry with these parameters did."""
    source = NATIVE_DIR / "bare_loop.c"
    program = build(
        "bare_loop", lambda out: ["gcc", "-O2", "-Wall", "-o", out, source, "-libverbs"], [source]
    )
    shape = [str(parameters[name]) for name in ("batch", "signal_every", "inline_bytes")]
    return float(subprocess.check_output([program, *shape, "1"], env=environment))


def measures(folder):
    environment = mlx5_environment(folder)
    with verbs_cluster(folder / "cluster", environment) as cluster:

        def write_rate(name, options, at_least, of_limit=-math.inf, **settings):
            run = functools.partial(run_entry, cluster, transport="verbs", size=64, **settings)
            parameters = functools.cache(lambda: run(count=1)["parameters"])
            return Measure(
                f"64-byte WRITEs, {name}, against `{f'ib_write_bw {options}'.strip()}`",
                "M ops/s",
                lambda: run(**TIMES)["ops_per_s"] / 1e6,
                lambda: perftest(f"{WRITES} {options}", environment)[-1],
                at_least,
                limit=lambda: bare_loop(environment, parameters()),
                of_limit=of_limit,
            )

        # perftest sends nothing inline unless it is told to.
        unchained = {"batch": 1, "inline": 0}
        yield write_rate("each tool's defaults", "", 2.5)
        yield write_rate(
            "unchained, one in 100 signalled", "-Q 100", 1.5, 0.95, **unchained, signal_every=100
        )
        yield write_rate("unchained, all signalled and timed", "-Q 1", 1.05, **unchained, signal_every=1)
        yield write_rate("chains of 32", "-l 32 -Q 32", 1.2, batch=32, signal_every=32, inline=0)
