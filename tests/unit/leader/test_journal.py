import asyncio

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.leader import journal, journal_format
from _rdmalab.leader.recorder import Recorder
from _rdmalab.model.benchmark import Benchmark
from _rdmalab.model.measurement import FlowCount, Measurement
from _rdmalab.model.plan import Plan, Trial
from _rdmalab.model.record import Failure, Run
from _rdmalab.wire.progress import since

RUN = Run(Benchmark("sample", ()), ("a", "b"), ("tcp",), started_at=1.0)
TRIAL, PLAN = Trial((), ("a", "b"), "tcp"), Plan((), ())
ONE, TWO = (Measurement((FlowCount(0, seconds=((5, 320),) * length),)) for length in (1, 2))
LINES = [
    RUN,
    journal_format.ExperimentBegan(0),
    journal_format.TrialBegan(1, 0, TRIAL, PLAN),
    journal_format.PhaseBegan(1, "traffic", 2.0),
    journal_format.ProgressReported(1, "a", since(None, ONE)),
    journal_format.ProgressReported(1, "a", since(ONE, TWO)),
    journal_format.TrialEnded(1, {"a": TWO, "b": ONE}, None, 2.0, 0.001),
    journal_format.ExperimentEnded(0),
    journal_format.RunEnded(),
]


def test_an_unfinished_trial_keeps_its_intervals_and_its_phase(tmp_path):
    journal.append(tmp_path, LINES[:6])
    record = journal.read_record(tmp_path, "gone")
    (outcome,) = record.experiments[0].outcomes
    assert outcome.measurements == {"a": TWO}
    assert outcome.failure == record.failure == Failure("traffic", "gone")
    assert not record.experiments[0].ended


def test_a_journal_cut_anywhere_is_read_and_never_passes_for_whole(tmp_path):
    journal.append(tmp_path, LINES)
    assert journal.read_record(tmp_path).failure is None
    whole = (tmp_path / journal.JOURNAL).read_bytes()
    for length in range(whole.index(b"\n") + 1, len(whole)):
        (tmp_path / journal.JOURNAL).write_bytes(whole[:length])
        assert journal.read_record(tmp_path).failure


@pytest.mark.parametrize(
    "damage", [b"{", b"[]", b'{"Unknown":{}}', b'{"PhaseBegan":{"id":9,"phase":"ready"}}']
)
def test_damage_is_a_clear_error(tmp_path, damage):
    journal.append(tmp_path, LINES[:1])
    with (tmp_path / journal.JOURNAL).open("ab") as stream:
        stream.write(damage + b"\n")
    with pytest.raises(RdmalabError, match="is damaged"):
        journal.read_record(tmp_path)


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
    assert path.read_text().startswith('{"format":3,"Run":')
    path.write_text(path.read_text().replace('"format":3', '"format":4'))
    with pytest.raises(RdmalabError, match="line 1: the journal has format 4"):
        journal.read_record(tmp_path)
