"""`make bench`: the product against its peers, in turn, on this machine. A missed target is reported, not failed.

A section is any module of this package that defines `measures(folder)`, which yields its rows.
"""

import argparse
import importlib
import platform
import re
import tempfile
from pathlib import Path

# Found in the text, so that running one section does not need the imports of the others.
SECTIONS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if re.search(r"^def measures\(", path.read_text(), re.MULTILINE)
)


def main():
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default all"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="only the measures whose names contain this")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}. There are: {', '.join(SECTIONS)}")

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
    for section in arguments.sections or SECTIONS:
        with tempfile.TemporaryDirectory(prefix="rdmalab-bench-") as folder:
            for measure in importlib.import_module(f".{section}", __package__).measures(Path(folder)):
                if arguments.only in measure.name:
                    print(measure.row(arguments.rounds), flush=True)


main()
