import dataclasses
import shutil

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.launch import Holder, Submission
from _rdmalab.leader import run_folder
from _rdmalab.model.benchmark import Benchmark
from _rdmalab.report.files import read_results
from _rdmalab.report.statements import statements
from _rdmalab.store import journal
from _rdmalab.store.journal_format import ExperimentBegan, ExperimentEnded, RunEnded
from support import records
from support.records import read_record


@pytest.fixture
def submit(tmp_path):
    submission = Submission(Holder(1, 1), Benchmark("../odd name", ()), ("a",), ("tcp",), str(tmp_path))
    return lambda **changes: run_folder.create(dataclasses.replace(submission, **changes))


def test_each_run_gets_a_new_folder_and_latest_follows(submit, tmp_path):
    folders = [submit() for _ in range(3)]
    assert len(set(folders)) == 3
    assert {folder.parent for folder in folders} == {tmp_path}
    assert (tmp_path / "latest").resolve() == folders[-1]


def test_a_baseline_is_resolved_before_latest_moves_and_may_vanish(submit, tmp_path):
    first = submit()
    run_folder.conclude(first)
    second = submit(baseline=str(tmp_path / "latest"))
    assert read_record(second).run.baseline == str(first)

    shutil.rmtree(first)
    assert run_folder.conclude(second).status == "error"


@pytest.mark.parametrize("key", ["baseline", "retest", "resume"])
def test_a_missing_earlier_run_is_refused_before_anything_is_made(submit, tmp_path, key):
    with pytest.raises(RdmalabError, match=f"rdmalab_{key}: there is no run"):
        submit(**{key: str(tmp_path / "latest")})
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_written_is_a_clear_error(submit, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RdmalabError, match=r"cannot write results in .*rdmalab_results_dir"):
        submit(results_dir=str(tmp_path / "file" / "results"))


@pytest.fixture
def measure(submit):
    """Runs one flow at a given rate, from the folder's making to its results."""

    def run(gbps, **changes):
        asked, ran = records.experiment(records.outcome([records.flow("a", "b", gbps)], transport="tcp"))
        folder = submit(benchmark=Benchmark("test", (asked,)), hosts=("a", "b"), **changes)
        journal.append(
            folder,
            [ExperimentBegan(0), *journal.trial_lines(1, 0, ran.outcomes[0]), ExperimentEnded(0), RunEnded()],
        )
        run_folder.conclude(folder)
        return read_results(folder)

    return run


@pytest.mark.parametrize("spelling", ["latest", "latest/", "latest/results.json"])
def test_a_retry_against_latest_does_not_turn_a_regression_green(measure, tmp_path, spelling):
    good, latest = measure(100), f"{tmp_path}/{spelling}"
    tries = [measure(5, baseline=latest) for _ in range(3)]
    assert [one.status for one in tries] == ["failed"] * 3
    assert tries[-1].comparison.baseline == good.run_dir
    assert any(tries[-2].run_dir in one.message for one in tries[-1].findings)
    assert str((tmp_path / "latest_passed").resolve()) == good.run_dir

    accepted = measure(5, baseline=tries[-1].run_dir)
    assert (accepted.status, str((tmp_path / "latest_passed").resolve())) == ("passed", accepted.run_dir)


@pytest.mark.parametrize("link", ["latest", "latest_passed"])
def test_no_run_in_between_makes_a_regression_the_baseline(submit, measure, tmp_path, link):
    good, baseline = measure(100), str(tmp_path / link)
    assert measure(5, baseline=baseline).status == "failed"
    for between in (lambda: run_folder.conclude(submit()), lambda: measure(5)):
        between()
        tries = [measure(5, baseline=baseline) for _ in range(2)]
        assert [(one.status, one.comparison.baseline) for one in tries] == [("failed", good.run_dir)] * 2


def test_a_run_that_has_finished_is_not_resumed_and_a_real_resume_says_what_is_older(measure):
    first = measure(100)
    with pytest.raises(RdmalabError, match="has finished, so resuming it would measure nothing"):
        measure(100, resume=first.run_dir)
    # Its reading is from 2023, as one that was carried over would be.
    assert "older readings of test, which date from 2023-11-14" in dict(statements(first))["When"]


def test_results_say_when_the_run_ended_and_which_run_it_retested(measure):
    first = measure(100)
    second = measure(100, retest=first.run_dir)
    assert first.started_at <= first.ended_at <= second.started_at
    assert second.retest_of.run == first.run_dir


@pytest.mark.parametrize("tail", [b"", b'{"ExperimentEn', bytes(8192)], ids=["whole", "torn", "zeros"])
@pytest.mark.parametrize("named", ["", "journal.jsonl"])
def test_a_journal_alone_gives_what_was_measured_and_never_a_pass(submit, monkeypatch, tail, named):
    asked, ran = records.experiment(records.outcome([records.flow("a", "b", 100)], transport="tcp"))
    folder = submit(benchmark=Benchmark("test", (asked,)), hosts=("a", "b"))
    journal.append(folder, [ExperimentBegan(0), *journal.trial_lines(1, 0, ran.outcomes[0])])
    with (folder / "journal.jsonl").open("ab") as stream:
        stream.write(tail)
    assert run_folder.results_of(folder / named).run_dir == str(folder / "so-far")

    monkeypatch.setattr(Holder, "alive", lambda _: False)
    results = run_folder.results_of(folder / named)
    assert (results.status, results.run_dir) == ("error", str(folder))
    assert results.experiments[0].traffic[0].gbps == pytest.approx(100)
    assert any("its journal stops here" in finding.message for finding in results.findings)


@pytest.mark.parametrize("content", [b"", bytes(4096)])
def test_a_journal_with_nothing_in_it_is_a_clear_error(tmp_path, content):
    (tmp_path / "journal.jsonl").write_bytes(content)
    with pytest.raises(RdmalabError, match="does not begin as a run's journal does"):
        run_folder.results_of(tmp_path)
