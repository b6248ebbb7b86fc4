"""What a plan shows, as the findings of an inspection and of a run on some of the hosts."""

from dataclasses import replace

import pytest
from _rdmalab.fabric.plan.joining import with_plan
from _rdmalab.model.link_limits import LinkLimits
from _rdmalab.model.link_readings import Sweep
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.verdicts.inspection import inspection_of
from support.cabling import HEADER, fat_tree, infiniband, moved, plan_text, swapped

PLAN = fat_tree(leaves=4, hosts=6, spines=4, rails=2)


@pytest.fixture
def judged(tmp_path):
    def judged(topology, plan=PLAN, speed="NDR", only=None):
        rows = [(a, f"{(int(port) + 1) // 2}/{2 - int(port) % 2}", *rest, speed) for a, port, *rest in plan]
        (tmp_path / "plan.csv").write_text(plan_text(rows, f"{HEADER},speed"))
        record = inspection_of(with_plan(topology, tmp_path / "plan.csv")[0], Sweep(), LinkLimits())
        if only:
            record = replace(record, run=replace(record.run, is_inspection=False, hosts=only))
        results = assemble(record)
        return results, [one for one in results.findings if one.severity == "error" or one.kind == "cabling"]

    return judged


def without(*ends):
    return [cable for cable in PLAN if not {cable[0], cable[2], cable[:2]} & set(ends)]


def slow(is_slow):
    return infiniband(PLAN, gbps=lambda cable: 200 if is_slow(cable) else 400)


@pytest.mark.parametrize(
    ("topology", "symptom", "said"),
    [
        (
            infiniband(swapped(PLAN, ("leaf1", "33"), ("leaf1", "34"))),
            "miscabled",
            "Swap these two ends: leaf1 port 33 (17/1) and leaf1 port 34 (17/2).",
        ),
        (
            infiniband(swapped(PLAN, ("gpu2", "mlx5_0"), ("gpu2", "mlx5_1"))),
            "miscabled",
            "Swap these two ends: gpu2 port mlx5_0 and gpu2 port mlx5_1.",
        ),
        (
            infiniband(
                moved(PLAN, *((("leaf2", str(port)), ("leaf2", str(port + 1))) for port in range(1, 7)))
            ),
            "miscabled",
            "On leaf2, move the cables in this order: port 2 (1/2) to port 1 (1/1); port 3 (2/1) to port 2 (1/2);",
        ),
        (infiniband([*PLAN, ("leaf1", "50", "leaf2", "50")]), "miscabled", "is not in the plan. Unplug it"),
        (
            infiniband(without(("leaf3", "34"))),
            "missing",
            "leaf3 port 34 (17/2) and spine2 port 3 is missing",
        ),
        (infiniband(without(("leaf3", "2"))), "down", "gpu8 port mlx5_0 and leaf3 port 2 (1/2) is missing"),
        (infiniband(without("spine3")), "missing", "The switch spine3 is absent: none of its 4 cables"),
        (infiniband(without("leaf2")), "missing", "The switch leaf2 is absent"),
        (infiniband(without("gpu4")), "missing", "The host gpu4 is absent"),
        (
            slow(lambda cable: cable == PLAN[0]),
            "trained_low",
            "trained at 200 Gb/s, and the plan has 400 Gb/s",
        ),
        (
            slow(lambda cable: cable == PLAN[7]),
            "trained_low",
            "trained at 200 Gb/s, and the plan has 400 Gb/s",
        ),
        (slow(lambda cable: "spine1" in cable), "trained_low", "4 cables of spine1 trained at another rate"),
        (slow(lambda cable: True), "trained_low", "40 cables trained at another rate"),
    ],
    ids=range(13),
)
def test_one_mistake_is_one_error(judged, topology, symptom, said):
    results, [finding] = judged(topology)
    assert (finding.severity, finding.symptom) == ("error", symptom) and said in finding.message, (
        finding.message
    )
    assert results.status != "passed"


def test_what_the_plan_says_is_no_fault_however_uneven(judged):
    uneven = swapped(without(("leaf1", "33")), ("gpu2", "mlx5_0"), ("gpu2", "mlx5_1"))
    results, findings = judged(infiniband(uneven), uneven)
    assert (results.status, findings) == ("passed", [])


def test_a_plan_for_a_part_and_a_fabric_that_is_faster_get_warnings(judged):
    results, [faster, part] = judged(infiniband(PLAN), without("leaf4"), "HDR")
    assert results.status == "passed"
    assert "most at 400 Gb/s where it has 200" in faster.message and "on leaf4" in part.message


def test_a_run_fails_only_for_cables_that_its_hosts_need(judged):
    built = swapped(swapped(PLAN, ("leaf1", "1"), ("leaf1", "2")), ("leaf3", "1"), ("leaf3", "2"))
    _, findings = judged(infiniband(built), only=("gpu1", "gpu2", "gpu3"))
    assert [(one.severity, one.hosts) for one in findings if one.kind == "cabling"] == [
        ("error", ("gpu1", "gpu2")),
        ("warning", ()),
    ]


def test_a_cable_that_discovery_may_have_missed_is_only_suspected_and_does_not_pass(judged):
    topology = infiniband(without(("leaf3", "34")))
    topology = replace(
        topology, switches=tuple(replace(each, fully_known=False) for each in topology.switches)
    )
    results, [finding] = judged(topology)
    assert (results.status, finding.certainty) == ("error", "suspected")


def test_a_port_with_several_neighbours_is_neither_missing_nor_right(judged):
    topology = infiniband(without(("leaf3", "34")))
    switches = (replace(one, contested_ports=("34",) * (one.name == "leaf3")) for one in topology.switches)
    results, (error,) = judged(replace(topology, switches=tuple(switches)))
    assert "leaf3 port 34 (17/2) cannot be compared with the plan" in error.message
    assert results.status != "passed"
