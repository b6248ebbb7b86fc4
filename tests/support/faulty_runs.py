"""The results of made-up scans with slow hosts. Blame and the verdicts are the product's."""

import dataclasses
import itertools

from _rdmalab.report.files import write_reports
from _rdmalab.verdicts.assemble import assemble

from .records import STARTED_AT, host, record
from .sample_runs import scan_of, scan_turn

HOSTS = tuple(f"gpu{number}" for number in range(1, 9))


def scan_results(*slow, hosts=HOSTS, hour=0, name="acceptance"):
    """Each host has two rails. Rail 1 of each host in `slow` sends at half its rate."""
    began = STARTED_AT + 3600 * hour

    def turn(from_, to, purpose="scan"):
        outcome = scan_turn(from_, to, [385, 190 if from_ in slow else 385], purpose=purpose)
        return dataclasses.replace(outcome, started_at=began + 1)

    turns = [turn(*pair) for pair in itertools.permutations(hosts, 2)]
    healthy = [one for one in hosts if one not in slow]
    turns += [turn(one, partner, "recheck") for one in slow for partner in healthy[:2]]
    results = assemble(record(scan_of(turns), fleet=[host(one, 2) for one in hosts]))
    return dataclasses.replace(results, name=name, started_at=began, ended_at=began + 60)


def stored(results, folder):
    folder.mkdir(parents=True)
    write_reports(results, folder)
    return str(folder)
