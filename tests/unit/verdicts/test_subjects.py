import dataclasses
import itertools

import pytest
from _rdmalab.model.benchmark import Expectation, Limit
from _rdmalab.model.findings import Finding, PortRef
from _rdmalab.model.record import Failure, Outcome
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.verdicts.subjects import Subject, Worded, merge
from support.records import experiment, flow, outcome, record


def troubled_sweep():
    expect = (Expectation("load", "gbps", min=Limit(50)),)
    points = []
    for size in (1, 2):
        flows = [
            flow("a", "b", size),
            flow("c", "d", 60, count={"errors": {"timeout": size}}),
            flow("e", "f", untested=f"no room for {size} bytes"),
            flow("g", "h", untested="no common GID"),
        ]
        ran = outcome(flows)
        refused = [Outcome(ran.trial, failure=Failure("plan", f"{size} is too many", one)) for one in "xy"]
        points += [experiment(ran, expect=expect), *map(experiment, refused)]
    return record(*points)


def grouping(results):
    return [(one.kind, one.hosts, one.experiment, one.also_in) for one in results.findings]


@pytest.mark.parametrize("words", [itertools.repeat("the same"), map(str, itertools.count())])
def test_rewording_does_not_change_the_grouping(words, monkeypatch):
    before = assemble(troubled_sweep())
    assert [len(one.also_in) for one in before.findings] == [1] * 6
    for kind in Subject.__subclasses__():
        monkeypatch.setattr(
            kind,
            "finding",
            lambda self, old=kind.finding: dataclasses.replace(old(self), message=next(words)),
        )
    after = assemble(troubled_sweep())
    assert grouping(after) == grouping(before)
    assert not {one.message for one in after.findings} & {one.message for one in before.findings}


def test_worded_findings_are_merged_by_the_place_that_they_name():
    slow = Finding("port", "error", "It gets 70%.", ("a",), (PortRef("a", 0),))
    again = dataclasses.replace(slow, message="It gets 72%.")
    other = dataclasses.replace(slow, ports=(PortRef("a", 1),))
    first, second = merge((Worded.of(one), index) for index, one in enumerate([slow, other, again]))
    assert (first.experiment, first.also_in, first.evidence) == (0, (2,), ("Also: It gets 72%.",))
    assert (second.ports, second.also_in) == (other.ports, ())
