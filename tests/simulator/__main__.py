"""Scores blame on simulated sites. Run it with PYTHONPATH=tests:plugins/plugin_utils."""

import argparse
import sys

from .planting import KINDS
from .scenarios import SCENARIOS, Tally, attempt


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m simulator", description=__doc__)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("--faults", nargs="+", default=[], choices=("any", *KINDS), help="planted together")
    parser.add_argument("--times", type=int, default=1, help="plant each of the faults this many times")
    parser.add_argument("--seeds", type=int, default=20, help="how many sites to scan")
    parser.add_argument("--first", type=int, default=0, help="the first seed; tune only on those under 1000")
    parser.add_argument("--mode", choices=("quick", "full", "cover"), default="quick")
    parser.add_argument("--op", choices=("write", "read"), default="write")
    parser.add_argument("--hosts", type=int, help="the scenario chooses, by default")
    parser.add_argument("--verbose", action="store_true", help="print every site, fault and finding")
    asked = parser.parse_args()
    if asked.seeds < 1:
        parser.error("--seeds must be 1 or more")

    tally = Tally()
    for seed in range(asked.first, asked.first + asked.seeds):
        one = attempt(asked.scenario, seed, asked.faults * asked.times, asked.mode, asked.hosts, asked.op)
        tally.add(one)
        if asked.verbose or not one.score.is_right:
            print(f"seed {seed}: {one.design}", *one.mistakes(), sep="\n  ", flush=True)
        if asked.verbose:
            for fault in one.faults:
                print(f"  planted {fault}")
            for finding in one.result.findings:
                print(
                    f"  {finding.severity} {finding.kind}: {finding.message}", *finding.evidence, sep="\n    "
                )
    print(tally)
    return 1 if tally.mistakes else 0


sys.exit(main())
