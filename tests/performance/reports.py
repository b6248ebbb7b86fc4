"""Blame and the reports for a full scan of 64 hosts by 8 rails, with made-up measurements."""

import time

from _rdmalab.report.files import write_reports
from _rdmalab.verdicts.assemble import assemble
from support.sample_runs import scan_run

from .measure import Measure


def measures(folder):
    record = scan_run(hosts=64, rails=8)

    def conclude_s():
        began = time.monotonic()
        write_reports(assemble(record), folder)
        return time.monotonic() - began

    def page_mb():
        if not (folder / "report.html").exists():
            conclude_s()
        return (folder / "report.html").stat().st_size / 1e6

    yield Measure("Blame and reports for 32,256 directed results", "s", conclude_s, at_most=10)
    yield Measure("The size of their page", "MB", page_mb, at_most=15)
