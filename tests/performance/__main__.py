"""`make bench`: the product against its peers, in turn, on this machine. A missed target is reported, not failed."""

import argparse
import platform
import tempfile
from pathlib import Path

from . import control_plane, engine_speed, reports, sockets, soft_roce

GROUPS = {
    "refnic": engine_speed.measures,
    "tcp": sockets.measures,
    "control": control_plane.measures,
    "reports": reports.measures,
    "lab": soft_roce.measures,
}


def main():
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; default all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="only the measures whose names contain this")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")

    cpu = next(
        line
        for line in Path("/proc/cpuinfo").read_text().splitlines()
        if "model name" in line or "CPU part" in line
    )
    print(
        f"{cpu.partition(':')[2].strip()}, {platform.machine()}. Medians of {arguments.rounds} (lowest to highest).\n"
    )
    print(
        "| Measure | Ours | Peer | Result | Target | Met |\n| --- | --- | --- | --- | --- | --- |", flush=True
    )
    for group in arguments.groups or GROUPS:
        with tempfile.TemporaryDirectory(prefix="rdmalab-bench-") as folder:
            for measure in GROUPS[group](Path(folder)):
                if arguments.only in measure.name:
                    print(measure.row(arguments.rounds), flush=True)


main()
