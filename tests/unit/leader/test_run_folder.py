import dataclasses
import shutil

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.launch import Holder, Submission
from _rdmalab.leader import journal, run_folder
from _rdmalab.model.benchmark import Benchmark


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
    assert journal.read_record(second).run.baseline == str(first)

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
