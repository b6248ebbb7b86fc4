"""Times blame and the reports for a full scan of 64 hosts by 8 rails, with made-up measurements.

PYTHONPATH=plugins/plugin_utils:tests python tests/performance/reports.py
"""

import tempfile
import time
from pathlib import Path

from _rdmalab.report.files import write_reports
from _rdmalab.results.assemble import assemble
from support.sample_runs import scan_run


def main():
    record = scan_run(hosts=64, rails=8)
    with tempfile.TemporaryDirectory() as folder:
        started_s = time.process_time()
        results = assemble(record)
        assembled_s = time.process_time()
        write_reports(results, Path(folder))
        written_s = time.process_time()
        print(f"{len(results.experiments[0].traffic[0].flows):,} directed results")
        print(f"assembling, with blame: {assembled_s - started_s:.1f} s of CPU")
        print(f"reports: {written_s - assembled_s:.1f} s of CPU")
        for file in sorted(Path(folder).iterdir()):
            print(f"{file.name}: {file.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
