"""The evidence that verdicts/ gives when numbers are held to a limit or a baseline, with its words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.findings import MOST_EVIDENCE
from ..model.fleet import Endpoint
from ..model.results import Change, Check
from ..results.names import setting_name
from ..text import counted, listed, number
from .words import Words, words


@dataclass(frozen=True)
class MissedLimit:
    check: Check
    others: Sequence[object]  # The misses after the worst.


@dataclass(frozen=True)
class UnjudgedLimit:
    check: Check


@dataclass(frozen=True)
class WeakLimit:
    """A limit was met, but that proves less than it seems to."""

    check: Check
    without_counter: Sequence[Endpoint] = ()  # If there are none, a single value was held to its own median.


@dataclass(frozen=True)
class NoRateFound:
    setting: str
    outcome: str  # As the reports give it.


@dataclass(frozen=True)
class Regression:
    changes: Sequence[Change]


@dataclass(frozen=True)
class NotCompared:
    reasons: Sequence[str]


@dataclass(frozen=True)
class WithinNoise:
    tolerance_percent: float
    worse: Sequence[Change]  # If there are none, the noise is unknown.


@dataclass(frozen=True)
class DoubtfulBaseline:
    doubt: Literal["passed_over", "did_not_pass", "other_hosts"]
    names: Sequence[str]  # The run that was passed over, the baseline's status, or the hosts.


@words.register
def _missed(evidence: MissedLimit, fault: Fault, locator: Locator) -> Words:
    lines = [str(one) for one in evidence.others[:MOST_EVIDENCE]]
    return Words(f"Expected {evidence.check.name}, but {evidence.check.message}.", lines, "expectation", "")


@words.register
def _unjudged(evidence: UnjudgedLimit, fault: Fault, locator: Locator) -> Words:
    what = f"Expected {evidence.check.name}, which cannot be judged: {evidence.check.message}."
    return Words(what, kind="expectation", action="")


@words.register
def _weak(evidence: WeakLimit, fault: Fault, locator: Locator) -> Words:
    name = evidence.check.name
    if ends := listed(evidence.without_counter):
        what = f"Expected {name}, but that was not judged on {ends}, whose driver does not offer the counter."
        return Words(what, action="Name a counter that their driver has.")
    what = f"Expected {name}, but a single value is its own median, so this proves nothing."
    return Words(what, kind="expectation", action="Give the limit as a number.")


@words.register
def _no_rate(evidence: NoRateFound, fault: Fault, locator: Locator) -> Words:
    return Words(f"In {evidence.setting}, {evidence.outcome}.", kind="search", action="")


@words.register
def _regression(evidence: Regression, fault: Fault, locator: Locator) -> Words:
    first, *others = evidence.changes
    where = "" if fault.experiments else f" in {setting_name(first.name, first.point)}"
    lines = [describe_change(one) for one in others[:MOST_EVIDENCE]]
    return Words(f"Regression{where}: {describe_change(first)}.", lines, "regression", "")


@words.register
def _not_compared(evidence: NotCompared, fault: Fault, locator: Locator) -> Words:
    reasons = evidence.reasons or ("no experiment has numbers in both runs",)
    lines = reasons[1 : 1 + MOST_EVIDENCE] if len(reasons) > 2 else ()
    what = f"Not compared with the baseline: {listed(reasons, 2)}."
    return Words(what, lines, "comparison", "Compare runs of one benchmark.")


@words.register
def _within_noise(evidence: WithinNoise, fault: Fault, locator: Locator) -> Words:
    worse = evidence.worse
    what = "Without `repeats` the noise is unknown, so only a gross change, such as half the rate, is a regression."
    if worse:
        what = (
            f"{counted(len(worse), 'metric')} got worse by more than {evidence.tolerance_percent:g}%, but that "
            "cannot be told from noise."
        )
    lines = [f"{setting_name(one.name, one.point)}: {describe_change(one)}" for one in worse[:MOST_EVIDENCE]]
    return Words(what, lines, "comparison", "Give both runs more `repeats`.")


@words.register
def _doubtful_baseline(evidence: DoubtfulBaseline, fault: Fault, locator: Locator) -> Words:
    names = listed(evidence.names)
    what, action = {
        "passed_over": (
            "The latest run did not pass, so this run was compared with that run's own baseline.",
            f"To accept its numbers as the new normal, set rdmalab_baseline to {names}.",
        ),
        "did_not_pass": (
            f"The baseline did not pass (its status is {names}), so matching it proves little.",
            "Use `latest_passed` as the baseline.",
        ),
        "other_hosts": (
            f"The baseline is of other hosts: only one of the two runs has {names}. A change may come from that.",
            "Compare runs on the same hosts.",
        ),
    }[evidence.doubt]
    return Words(what, kind="comparison", action=action)


def describe_change(change: Change) -> str:
    return (
        f"{change_name(change)} went from {number(change.baseline)} to {number(change.value)}, "
        f"{change.percent:+.1f}% ({describe_interval(change)})"
    )


def change_name(change: Change) -> str:
    return f"{change.entry}.{change.metric}" + (
        f" of {change.host} rail {change.rail}" if change.host else ""
    )


def describe_interval(change: Change) -> str:
    if change.low_percent is None or change.high_percent is None:
        return "no repeats"
    return f"{change.low_percent:+.1f}% to " + (
        f"{change.high_percent:+.1f}%" if change.high_percent < 1000 else "any"
    )
