from dataclasses import replace

import pytest
from _rdmalab.leader.resuming import EarlierRounds
from _rdmalab.model.benchmark import Benchmark, Entry, Op
from _rdmalab.model.plan import Trial
from _rdmalab.model.record import Failure, Outcome, Run
from _rdmalab.planning.plan import make_plan
from _rdmalab.store import journal
from _rdmalab.store.journal_format import ExperimentBegan
from support.fleets import roce_fleet

EVERYONE, WITHOUT_B = roce_fleet("ab"), roce_fleet("a")
TRIAL = Trial((Entry("scan", (Op("write", 8, 8),), duration_s=1),), ("a", "b"), "verbs", purpose="scan")


def ran(step, fleet=EVERYONE, failure=None, **changes):
    trial = replace(TRIAL, step=step, **changes)
    return Outcome(trial, make_plan(trial, fleet)[0], failure=failure)


def stored(folder, *outcomes, resumed_from=None):
    folder.mkdir(exist_ok=True)
    run = Run(Benchmark("scan", ()), ("a", "b"), ("verbs",), 1, resumed_from=resumed_from)
    trials = (line for number, one in enumerate(outcomes) for line in journal.trial_lines(number, 0, one))
    journal.append(folder, [run, ExperimentBegan(0), *trials])
    return EarlierRounds(folder, 0)


@pytest.mark.parametrize(
    ("outcome", "fleet", "taken"),
    [
        (ran(0), EVERYONE, True),
        (ran(0), WITHOUT_B, True),
        (ran(0, WITHOUT_B), WITHOUT_B, True),
        (ran(0, WITHOUT_B), EVERYONE, False),
        (ran(0, failure=Failure("traffic", "silent", "b")), WITHOUT_B, True),
        (ran(0, failure=Failure("traffic", "silent", "b")), EVERYONE, False),
        (ran(0, failure=Failure("traffic", "cancelled", cancelled=True)), WITHOUT_B, False),
        (ran(0, purpose="recheck"), EVERYONE, False),
    ],
    ids=range(8),
)
def test_a_round_is_taken_unless_more_of_it_can_be_tested_now(tmp_path, outcome, fleet, taken):
    assert stored(tmp_path, outcome).take([outcome.trial], fleet) == ([outcome] if taken else None)


@pytest.mark.parametrize("asked", [[ran(0, seed=2)], [ran(0), ran(0, seed=2)]], ids=["another", "more"])
def test_a_step_with_other_trials_is_not_taken(tmp_path, asked):
    assert stored(tmp_path, ran(0)).take([one.trial for one in asked], EVERYONE) is None


def test_a_resumed_run_that_stopped_early_loses_nothing_of_the_run_before(tmp_path):
    steps = [ran(step) for step in range(4)]
    stored(tmp_path / "first", *steps[:3])
    rounds = stored(tmp_path / "second", steps[0], resumed_from=str(tmp_path / "first"))
    assert [rounds.take([one.trial], EVERYONE) for one in steps] == [*([one] for one in steps[:3]), None]
