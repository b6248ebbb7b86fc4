"""Results with a simulated topology and made-up link results, for the tests of the reports."""

import dataclasses
import random

from _rdmalab.fabric.locator import Locator
from _rdmalab.model.scan_summary import LinkResult, ScanSummary
from _rdmalab.model.topology import Link
from _rdmalab.verdicts.assemble import assemble
from simulator.design import Design
from simulator.site import Site

from .findings import finding
from .records import flow, outcome, record

SMALL = {"hosts": 8, "rails": 2, "tiers": 2, "leaf_cables": 4}
LARGEST = {"hosts": 1024, "rails": 8, "tiers": 3, "leaf_cables": 32}


def built(**design):
    """A topology and its fleet."""
    site = Site(Design(**{**SMALL, "topology": True, **design}))
    return site.topology(), site.fleet()


def upward_links(topology):
    return [Link(cable.a, cable.b) for cable in topology.switch_cables]


def link_finding(*links, severity="error"):
    return finding(Locator({}).cable(links), severity=severity)


def fabric_results(topology, fleet, percents=None, findings=(), idle_hosts=0):
    """Every rail moves traffic, but for the last `idle_hosts`.

    With `percents`, there was a scan, in which every link that it does not give was healthy.
    """
    names = list(fleet)[: len(fleet) - idle_hosts]
    flows = [
        flow(a, b, 380, rail=rail)
        for a, b in zip(names[::2], names[1::2])
        for rail in range(len(fleet[a].ports))
    ]
    results = assemble(record(outcome(flows), fleet=list(fleet.values()), run={"topology": topology}))
    [experiment] = results.experiments
    if percents is not None:
        draw = random.Random(1)
        links = tuple(
            LinkResult(link, percents.get(link, round(draw.uniform(96, 100), 1)))
            for up in upward_links(topology)
            for link in (up, up.reverse)
        )
        experiment = dataclasses.replace(experiment, scan=ScanSummary(links=links))
    return dataclasses.replace(results, experiments=(experiment,), findings=tuple(findings))
