import asyncio
import json
from dataclasses import replace

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.leader.recorder import Recorder
from _rdmalab.model.benchmark import Benchmark
from _rdmalab.model.fleet import Host
from _rdmalab.model.measurement import FlowCount, Measurement, OpCount
from _rdmalab.model.plan import Plan, Trial
from _rdmalab.model.record import Failure, Run, TrialRecord
from _rdmalab.model.series import Series
from _rdmalab.store import journal, journal_format
from _rdmalab.store.replay import replay
from _rdmalab.store.seconds import Column, pack
from support.records import read_record

RUN = Run(Benchmark("sample", ()), ("a", "b"), ("tcp",), started_at=1.0)
TRIAL, PLAN = Trial((), ("a", "b"), "tcp"), Plan((), ())
SECOND = Series([5], [320])
LINES = [
    RUN,
    journal_format.ExperimentBegan(0),
    journal_format.TrialBegan(1, 0, TRIAL, PLAN),
    journal_format.PhaseBegan(1, "traffic", 2.0),
    *(journal_format.SecondsReported.of(1, "a", pack([Column(0, 0, first, SECOND)])) for first in (0, 1)),
    journal_format.Measured(1, "a", Measurement((FlowCount(0, 2),))),
    journal_format.TrialEnded(1, None, 2.0, 0.001),
    journal_format.ExperimentEnded(0),
    journal_format.RunEnded(),
]


def test_an_unfinished_trial_keeps_its_intervals_and_its_phase(tmp_path):
    journal.append(tmp_path, LINES[:6])
    record = read_record(tmp_path, "gone")
    (outcome,) = record.experiments[0].outcomes
    count = FlowCount(0, 2, (OpCount(0, 10, 640),), seconds=((5, 320),) * 2)
    assert outcome.measurements == {"a": Measurement((count,), complete=False)}
    assert outcome.failure == record.failure == Failure("traffic", "gone")
    assert not record.experiments[0].ended


def test_a_trial_that_is_carried_into_another_journal_comes_back_equal(tmp_path):
    journal.append(tmp_path, LINES)
    (outcome,) = read_record(tmp_path).experiments[0].outcomes
    assert outcome.measurements["a"] == Measurement((FlowCount(0, 2, seconds=((5, 320),) * 2),))
    (copy := tmp_path / "copy").mkdir()
    journal.append(copy, [*LINES[:2], *journal.trial_lines(-1, 0, outcome)])
    assert read_record(copy).experiments[0].outcomes == (outcome,)


def test_trials_are_read_in_the_order_asked_for_and_as_soon_as_they_end(tmp_path):
    began = [journal_format.TrialBegan(seed, 0, replace(TRIAL, seed=seed), PLAN) for seed in (1, 2, 3)]
    ended = [journal_format.TrialEnded(seed, None, None, None) for seed in (2, 1)]
    journal.append(tmp_path, [*LINES[:2], *began, *ended, Host("later")])
    events = [one.outcome.trial.seed if isinstance(one, TrialRecord) else one for one in replay(tmp_path)]
    assert events[1:5] == [1, 2, Host("later"), 3]


def test_a_followers_text_stays_within_its_own_line_and_name(tmp_path):
    journal.append(tmp_path, LINES[:3])
    text = b'{"notes":\n["mine"]},"host":"b"'
    with (tmp_path / journal.JOURNAL).open("ab") as stream:
        stream.write(
            journal_format.encode_around(journal_format.Measured, "measurement", text, id=1, host="a")
        )
    (outcome,) = read_record(tmp_path).experiments[0].outcomes
    assert outcome.measurements == {"a": Measurement(notes=("mine",))}


@pytest.mark.parametrize(
    "after", [b"", bytes(4096), bytes(4096) + b'":null}}\n{"RunEnded":{}}\n'], ids=range(3)
)
def test_a_journal_cut_anywhere_is_read_and_never_passes_for_whole(tmp_path, after):
    journal.append(tmp_path, LINES)
    assert read_record(tmp_path).failure is None
    whole = (tmp_path / journal.JOURNAL).read_bytes()
    for length in range(whole.index(b"\n") + 1, len(whole)):
        (tmp_path / journal.JOURNAL).write_bytes(whole[:length] + after)
        assert read_record(tmp_path).failure


@pytest.mark.parametrize(
    "damage", [b"{", b"[]", b'{"Unknown":{}}', b'{"PhaseBegan":{"id":9,"phase":"ready"}}']
)
def test_damage_is_a_clear_error(tmp_path, damage):
    journal.append(tmp_path, LINES[:1])
    with (tmp_path / journal.JOURNAL).open("ab") as stream:
        stream.write(damage + b"\n")
    with pytest.raises(RdmalabError, match="is damaged"):
        read_record(tmp_path)


def test_a_full_disk_stops_the_run_once(tmp_path):
    (tmp_path / journal.JOURNAL).symlink_to("/dev/full")
    stops = []

    async def record():
        recorder = Recorder(tmp_path, stops.append)
        for line in LINES:
            recorder.write(line)
        await recorder.close()

    asyncio.run(record())
    (stop,) = stops
    assert "No space left on device" in stop
    assert "rdmalab_results_dir" in stop


def test_a_journal_gives_its_format_and_a_later_one_is_refused(tmp_path):
    journal.append(tmp_path, LINES)
    path = tmp_path / journal.JOURNAL
    assert path.read_text().startswith('{"format":4,"Run":')
    path.write_text(path.read_text().replace('"format":4', '"format":5'))
    with pytest.raises(RdmalabError, match="line 1: the journal has format 5"):
        read_record(tmp_path)


def test_an_unfinished_trial_of_format_2_keeps_the_seconds_of_all_its_intervals(tmp_path):
    journal.append(tmp_path, LINES[:4])
    path = tmp_path / journal.JOURNAL
    lines = [path.read_text().replace('"format":4', '"format":2')]
    for skipped, seconds in ((0, [[1, 64], [0, 0]]), (1, [[2, 128], [3, 192]])):
        progress = {
            "measurement": {"flows": [{"flow": 0, "measured_s": 3, "seconds": seconds}]},
            "skipped": [skipped],
        }
        lines.append(json.dumps({"Interval": {"id": 1, "host": "a", "progress": progress}}) + "\n")
    path.write_text("".join(lines))
    (outcome,) = read_record(tmp_path).experiments[0].outcomes
    assert outcome.measurements["a"].flows[0].seconds == ((1, 64), (2, 128), (3, 192))
