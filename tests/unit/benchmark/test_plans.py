"""What the loader accepts, planning must be able to use."""

from pathlib import Path

import pytest
from _rdmalab.model.plan import Trial
from _rdmalab.planning.plan import make_plan
from support.benchmarks import HOSTS, SHIPPED_DIR, load
from support.fleets import roce_fleet

SAMPLES = sorted((Path(__file__).parents[1] / "foreign" / "verbsmarks" / "samples").rglob("*.textpb"))
# A scan is planned pair by pair, not as one trial.
SHIPPED = sorted(path.stem for path in SHIPPED_DIR.glob("*.yml") if not path.stem.endswith("acceptance"))


def plans(source, hosts, transport):
    fleet = roce_fleet(hosts)
    for experiment in load(source, hosts=hosts, transports=(transport,)).experiments:
        yield make_plan(Trial(experiment.traffic, experiment.placement.hosts, transport), fleet)[0]


@pytest.mark.parametrize("transport", ["verbs", "tcp"])
@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_benchmarks_plan_as_they_are_written(name, count, transport):
    more = 3 if name == "congestion" else 0  # Its load has hosts of its own.
    for plan in plans(name, HOSTS[: count + more], transport):
        assert {flow.entry for flow in plan.flows if not flow.untested} == {one.name for one in plan.traffic}
        assert plan.notes == ()


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_verbsmarks_samples_plan_as_they_are_written(path):
    for plan in plans(str(path), HOSTS, "verbs"):
        assert {flow.entry for flow in plan.flows if not flow.untested} == {one.name for one in plan.traffic}
        assert plan.notes == ()
