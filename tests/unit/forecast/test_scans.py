import random
from dataclasses import replace

import pytest
from _rdmalab.benchmark.scan_modes import with_scan_modes
from _rdmalab.blame.survey import Survey
from _rdmalab.forecast.experiments import Forecaster
from _rdmalab.leader.resuming import resumed_run
from _rdmalab.model.record import Run
from _rdmalab.scan.steps import round_steps
from _rdmalab.store import journal
from _rdmalab.store.journal_format import ScanModes
from performance.journals import fleet_of
from support.benchmarks import load
from support.records import read_record


def acceptance(fleet, **request):
    return load("acceptance", hosts=tuple(fleet), groups={"all": tuple(fleet)}, racks={}, **request)


def sharing_cables(fleet, ports):
    """So many ports are behind each cable, and so must take turns."""
    return {
        name: replace(
            host,
            ports=tuple(replace(port, cable=f"c{rail // ports}") for rail, port in enumerate(host.ports)),
        )
        for name, host in fleet.items()
    }


@pytest.mark.parametrize(
    ("hosts", "turns", "mode"), [(200, 1, "full"), (220, 1, "cover"), (50, 4, "full"), (56, 4, "cover")]
)
def test_auto_covers_when_every_pair_in_every_turn_would_take_over_ten_minutes(hosts, turns, mode):
    fleet = sharing_cables(fleet_of(hosts), turns)
    assert Forecaster(fleet, ["verbs"]).scan_modes(acceptance(fleet, has_topology=True)) == {0: mode}


@pytest.mark.parametrize(("has_topology", "transport"), [(False, "verbs"), (True, "tcp")])
def test_auto_is_full_where_links_cannot_be_covered(has_topology, transport):
    benchmark = acceptance(fleet_of(220), has_topology=has_topology, transports=(transport,))
    assert benchmark.experiments[0].traffic[0].mode == "full"


@pytest.mark.parametrize("hosts", [2, 7, 16])
@pytest.mark.parametrize("mode", ["quick", "full"])
@pytest.mark.parametrize("turns", [1, 4])
def test_it_counts_the_steps_that_the_scan_takes(hosts, mode, turns):
    fleet = sharing_cables(fleet_of(hosts), turns)
    benchmark = acceptance(fleet, overrides={"mode": mode, "duration": 0.5})
    (forecast,) = Forecaster(fleet, ["verbs"]).forecasts(benchmark)
    survey = Survey(benchmark.experiments[0].traffic[0], tuple(fleet), fleet, True, None)
    steps = list(round_steps(survey, None, random.Random(1)))
    assert (forecast.known_steps, forecast.flows) == (len(steps), sum(len(step.transfers) for step in steps))
    assert forecast.traffic_s == pytest.approx(len(steps) * (0.24 + 0.2 + 0.5))


def test_the_mode_that_the_leader_chose_is_read_back_and_kept_on_resuming(tmp_path):
    fleet = fleet_of(4)
    asked = Run(acceptance(fleet, has_topology=True), tuple(fleet), ("verbs",), started_at=1.0)
    journal.append(tmp_path, [asked, *fleet.values(), ScanModes({0: "cover"})])
    ran = with_scan_modes(asked.benchmark, {0: "cover"})
    assert ran != asked.benchmark
    assert read_record(tmp_path).run.benchmark == resumed_run(tmp_path, asked).benchmark == ran
