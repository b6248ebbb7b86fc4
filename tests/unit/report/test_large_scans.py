"""A scan with enough flows for them to be packed, written a line each, and left on the disk."""

import dataclasses
import gc
import json
import weakref

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.record import TrialRecord
from _rdmalab.report import heat_maps
from _rdmalab.report.files import read_results, write_reports
from _rdmalab.store.replay import replay
from _rdmalab.store.results_file import read_outline, with_flows
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.verdicts.scans import without_scan_trials
from performance.journals import write_full_scan
from support.records import read_record

HOSTS = 12


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("scan") / "run"
    write_full_scan(run_dir, HOSTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("_rdmalab.model.results.MOST_LOOSE_FLOWS", 0)
        write_reports(assemble(read_record(run_dir)), run_dir)
    return run_dir


def test_the_stream_gives_the_same_scan_and_keeps_no_old_trial(folder):
    seen, alive, scans = [], [], {}

    def watched():
        for event in replay(folder):
            if isinstance(event, TrialRecord):
                seen.append(weakref.ref(event.outcome))
                if len(seen) == HOSTS * (HOSTS - 1):
                    gc.collect()
                    alive.extend(one for one in seen if one())
            yield event

    assert not [one for one in without_scan_trials(watched(), scans) if isinstance(one, TrialRecord)]
    assert 0 < len(alive) <= HOSTS
    ours, stored = scans[0].result, read_results(folder).experiments[0]
    assert [flow.gbps for flow in ours.traffic[0].flows] == [flow.gbps for flow in stored.traffic[0].flows]
    assert (ours.counters, ours.traffic[0].endpoints) == (stored.counters, stored.traffic[0].endpoints)
    assert [one.hosts for one in scans[0].faults] == [("node0003",)]
    marked = [(flow.from_, flow.rail) for flow in stored.traffic[0].flows if flow.status != "passed"]
    assert marked == [("node0003", 7)] * (HOSTS - 1)


def test_the_outline_with_its_flows_is_the_file(folder):
    outline = read_outline(folder / "results.json")
    assert not isinstance(outline["experiments"][0]["traffic"][0]["flows"], list)
    assert with_flows(outline) == json.loads((folder / "results.json").read_bytes())


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b""),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b',\n{"from"', b',\n {"from"', 1),
        lambda text: text.replace(b',\n{"from"', b',{"from"', 1),
        lambda text: text.replace(b',"to":"node', b',\n"to":"node', 1),
    ],
    ids=["crlf", "one line", "byte order mark", "an indent", "two on a line", "one on two lines"],
)
def test_the_same_json_in_other_lines_reads_the_same(folder, tmp_path, edit):
    (tmp_path / "results.json").write_bytes(edit((folder / "results.json").read_bytes()))
    assert dataclasses.replace(read_results(tmp_path), run_dir=str(folder)) == read_results(folder)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda text: text[: len(text) * 3 // 4], "is not JSON"),
        (lambda text: text.replace(b',\n{"from"', b',\n{"from":,"x"', 1), "is not JSON"),
        (lambda text: text.replace(b'"to_rail":0', b'"to_rail":"0"', 1), "to_rail: expected int"),
    ],
)
def test_damage_among_the_flows_is_refused(folder, tmp_path, edit, said):
    (tmp_path / "results.json").write_bytes(edit((folder / "results.json").read_bytes()))
    with pytest.raises(RdmalabError, match=said):
        read_results(tmp_path)


def test_a_map_of_too_many_flows_shows_the_worst_between_groups_of_hosts(folder, monkeypatch):
    monkeypatch.setattr(heat_maps, "_MOST_CELLS", 200)
    results = read_results(folder)
    drawn = heat_maps.heat_map(results.experiments[0].traffic[0], results)
    assert drawn["hosts"][1] == "node0003 to node0005"
    slow = [(rail["name"][:6], cell[0]) for rail in drawn["rails"] for cell in rail["cells"] if cell[3] < 300]
    assert slow == [("rail 7", 1)] * 4
