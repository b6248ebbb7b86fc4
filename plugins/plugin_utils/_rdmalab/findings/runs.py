"""The evidence that verdicts/ gives about a run as a whole, with its words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.findings import FindingKind
from ..text import counted, listed
from .words import Words, words


@dataclass(frozen=True)
class BenchmarkWarning:
    text: str  # As the reader of the benchmark gave it.


@dataclass(frozen=True)
class IdlePorts:
    """The ports of its place were planned, and moved nothing."""


@dataclass(frozen=True)
class Unfinished:
    """Its experiments did not run to their end."""


@dataclass(frozen=True)
class NothingToRetest:
    experiment: str


@dataclass(frozen=True)
class Strict:
    warnings: Sequence[FindingKind]


@words.register
def _benchmark_warning(evidence: BenchmarkWarning, fault: Fault, locator: Locator) -> Words:
    return Words(evidence.text, kind="benchmark", action="")


@words.register
def _idle_ports(evidence: IdlePorts, fault: Fault, locator: Locator) -> Words:
    ports = fault.place.ports
    return Words(
        f"{counted(len(ports), 'planned port')} moved no traffic: {listed(port.end for port in ports)}.",
        action="Give the benchmark enough work and partners to reach every port, or leave these out of it.",
    )


@words.register
def _unfinished(evidence: Unfinished, fault: Fault, locator: Locator) -> Words:
    what = f"{counted(len(fault.experiments), 'experiment')} did not finish."
    return Words(what, kind="unfinished", action="To go on, give this run to rdmalab_resume.")


@words.register
def _nothing_to_retest(evidence: NothingToRetest, fault: Fault, locator: Locator) -> Words:
    what = f"The earlier run flagged nothing to retest among these hosts, so {evidence.experiment} sent no traffic."
    return Words(what, kind="retest", action="To test them again, run without rdmalab_retest.")


@words.register
def _strict(evidence: Strict, fault: Fault, locator: Locator) -> Words:
    warnings = evidence.warnings
    return Words(
        f"rdmalab_strict is set, and the run has {counted(len(warnings), 'warning')} about the fabric "
        f"({listed(warnings)}).",
        kind="strict",
        action="Do what each of those warnings says.",
    )
