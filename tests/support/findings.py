"""Findings as the product words them, from a topology alone or from faults that a test makes up."""

from _rdmalab.blame.explaining import explain
from _rdmalab.blame.wiring import wiring_faults
from _rdmalab.fabric.locator import Locator
from _rdmalab.findings.compose import findings_of
from _rdmalab.model.faults import Fault, Figure, Figures
from _rdmalab.preflight.faults import preflight_faults


def fault(place, symptom="slow", **fields):
    return Fault(place, symptom, Figures((Figure("its rate", 190, 376, "Gb/s"),)), **fields)


def finding(place, symptom="slow", **fields):
    return findings_of([fault(place, symptom, **fields)], Locator({}))[0]


def preflight_findings(record):
    locator = Locator(record.fleet)
    return findings_of(explain(preflight_faults(record, locator), locator), locator)


def topology_findings(fabric):
    locator = Locator(fabric.fleet, fabric)
    return findings_of(list(wiring_faults(fabric, locator)), locator)
