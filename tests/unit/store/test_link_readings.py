"""Switch counters as release 0.2.0 kept them."""

import pytest
from _rdmalab.model.link_readings import Sweep
from _rdmalab.store.link_readings import begin_link_readings, is_awaiting_readings, read_link_readings

WHOLE = "## Summary: 3 nodes checked\n"
ERRORS = "   GUID 0xa00 port 33: [SymbolErrorCounter == 500]\n"


def read_old(folder, **texts):
    (folder / "switch_counters").mkdir()
    for moment, text in texts.items():
        (folder / "switch_counters" / f"subnet.{moment}.txt").write_text(text)
    return read_link_readings(folder)


@pytest.mark.parametrize(("before", "count"), [(WHOLE, 0), (f"{WHOLE}##  1 PMA query failures\n", None)])
def test_a_port_that_was_not_listed_had_no_errors_only_if_every_port_answered(tmp_path, before, count):
    readings = read_old(tmp_path, before=before, after=ERRORS + WHOLE)
    counts = [end.counters.get("SymbolErrorCounter") for end in (*readings.before.ends, *readings.after.ends)]
    assert counts == [count, 500]


def test_a_reading_that_failed_keeps_its_reason(tmp_path):
    readings = read_old(tmp_path, before="on gpu1, ibqueryerrors is missing.\n", after=ERRORS + WHOLE)
    assert not readings.after.ends
    assert readings.after.problems[0].endswith("on gpu1, ibqueryerrors is missing.")


def test_readings_that_never_came_are_pending(tmp_path):
    assert read_old(tmp_path).is_pending
    begin_link_readings(tmp_path / "new", Sweep(problems=("One.",)), more_to_come=True)
    assert is_awaiting_readings(tmp_path / "new")
    assert read_link_readings(tmp_path / "new").saved.problems == ("One.",)
