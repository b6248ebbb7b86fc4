"""The sign-off and the history of a results folder."""

import dataclasses
import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from _rdmalab.campaign.history import history
from _rdmalab.campaign.sign_off import SignOffRequest, sign_off
from _rdmalab.errors import RdmalabError
from _rdmalab.launch import Holder
from _rdmalab.leader import run_folder
from _rdmalab.model.fleet import Endpoint
from _rdmalab.store import runs as store
from simulator import faults
from support.benchmarks import ROOT
from support.campaigns import Campaign

PORT = Endpoint("node0001", 1)


def slow(port=PORT, loss=0.5):
    return lambda site: faults.slow_cable(site, port, loss)


def stored(*folders):
    return store.stored_runs(run for folder in folders for run in store.run_dirs_in(folder))


def signed(*folders, accepted=None, **asked):
    found = stored(*folders)
    return sign_off(found.runs, found.unread, SignOffRequest(0, "ada", "0.3.0", accepted or {}, **asked))


def states(signed):
    return [one.state for one in signed.faults]


def test_it_fails_until_the_fault_is_cleared_and_the_burn_in_is_done(tmp_path):
    campaign = Campaign(tmp_path, slow())
    first = campaign.scan()
    assert (signed(tmp_path).status, states(signed(tmp_path))) == ("failed", ["open"])
    campaign.faults.clear()
    retest = campaign.scan(retest=campaign.latest)
    result = signed(tmp_path)
    assert (result.status, result.faults[0].cleared_in) == ("passed", Path(retest.run_dir).name)
    assert (
        result.runs[0].sha256 == hashlib.sha256(Path(first.run_dir, "results.json").read_bytes()).hexdigest()
    )
    assert (result.coverage.ports_tested, result.coverage.lowest_floor_percent, len(result.inventory)) == (
        12,
        94,
        12,
    )
    campaign.ring(60)
    assert signed(tmp_path, burn_in_s=3600).status == "failed"
    campaign.ring(3600)
    assert signed(tmp_path, burn_in_s=3600).status == "passed"


def test_a_fault_can_be_accepted_by_its_id_with_a_reason(tmp_path):
    (repair,) = Campaign(tmp_path, slow()).scan().repairs
    result = signed(tmp_path, accepted={repair.id: "On order."})
    assert (result.status, states(result), result.repairs[0].note) == ("passed", ["accepted"], "On order.")
    with pytest.raises(RdmalabError, match=f"Did you mean {repair.id}"):
        signed(tmp_path, accepted={repair.id[:-1]: "On order."})


def test_a_doubt_holds_the_signature_until_it_is_accepted_or_gone(tmp_path):
    def narrow_everywhere(site):
        for end in site.endpoints:
            site.redescribe(number := site.endpoints.index(end), pcie=narrow(site.ports[number].pcie))

    def narrow(link):
        return dataclasses.replace(link, width=8, slot_width=8)

    campaign = Campaign(tmp_path, narrow_everywhere)
    scan = campaign.scan()
    (doubt,) = [one for one in scan.findings if one.in_doubt]
    assert (scan.status, signed(tmp_path).status) == ("passed", "failed")
    assert signed(tmp_path, accepted={f"untested:{doubt.id}": "Ordered so."}).status == "passed"
    campaign.preflight()
    campaign.faults.clear()
    campaign.ring()
    assert signed(tmp_path).status == "failed"
    campaign.scan()
    assert signed(tmp_path).status == "passed"


def test_only_whole_scans_cover_and_every_known_port_must_be_covered(tmp_path):
    campaign = Campaign(tmp_path)
    names = campaign.site().names
    campaign.preflight()
    campaign.ring()
    campaign.scan(cancelled=True)
    assert (signed(tmp_path).status, signed(tmp_path).coverage.ports_tested) == ("failed", 0)
    campaign.scan(hosts=names[:4])
    assert {one.name.split()[0] for one in signed(tmp_path).coverage.untested} == set(names[4:])
    campaign.scan(hosts=names[3:])
    assert signed(tmp_path).status == "passed"
    (gap,) = signed(tmp_path, hosts=[*names, "forgotten"]).coverage.untested
    assert (
        signed(tmp_path, hosts=[*names, "forgotten"], accepted={gap.id: "Not delivered."}).status == "passed"
    )

    def new_card(site):
        site.ports[0] = dataclasses.replace(site.ports[0], guid="new", port_guid=None)

    campaign.faults.append(new_card)
    campaign.preflight()
    assert [one.name for one in signed(tmp_path).coverage.untested] == ["node0000 mlx5_0"]


def test_pods_are_joined_and_the_links_between_them_must_be_covered_too(tmp_path):
    pods = [Campaign(tmp_path / name, hosts=8, tiers=2, leaf_cables=4, topology=True) for name in "abc"]
    names, folders = pods[0].site().names, [one.results_dir for one in pods]
    pods[0].scan(hosts=names[:4])
    pods[1].scan(hosts=names[4:])
    result = signed(*folders)
    assert (result.status, result.coverage.ports_tested, result.coverage.switch_links_tested) == (
        "failed",
        16,
        0,
    )
    pods[2].scan("mode=cover")
    assert signed(*folders).status == "passed"


@pytest.mark.parametrize("damage", ["cut", "gone", "all gone", "journal gone"])
@pytest.mark.parametrize("was_failed", [False, True])
def test_a_damaged_run_is_named_and_never_counts_as_a_pass(tmp_path, monkeypatch, damage, was_failed):
    monkeypatch.setattr(Holder, "alive", lambda _: False)
    campaign = Campaign(tmp_path, *([slow()] if was_failed else []))
    run_dir = Path(campaign.scan().run_dir)
    file = run_dir / "results.json"
    file.write_bytes(file.read_bytes()[:5000])
    for name in {
        "gone": ["results.json"],
        "all gone": ["results.json", "journal.jsonl"],
        "journal gone": ["journal.jsonl"],
    }.get(damage, []):
        (run_dir / name).unlink()
    result = signed(tmp_path)
    assert (result.status, result.runs[0].status, result.coverage.ports_tested) == ("failed", "damaged", 0)
    assert run_dir.name in result.faults[0].message
    assert len(result.faults) == 1 + (was_failed and damage in ("cut", "gone"))
    assert campaign.preflight().damaged_runs == (run_dir.name,)
    if len(result.faults) == 1 and was_failed:
        with pytest.raises(RdmalabError, match=f"the faults of {run_dir} are not known"):
            campaign.scan(retest=campaign.latest)


def test_two_runs_that_end_together_lose_nothing(tmp_path):
    campaign = Campaign(tmp_path, slow(), slow(Endpoint("node0004", 0)))
    names = campaign.site().names
    going = [campaign.scan(hosts=half, conclude=False) for half in (names[:3], names[3:])]
    assert [one.status for one in signed(tmp_path).runs] == ["damaged"] * 2
    with ThreadPoolExecutor() as pool:
        list(pool.map(run_folder.conclude, going))
    assert states(signed(tmp_path)) == ["open"] * 2
    assert sorted((one / "repairs.csv").read_text().count(",open,") for one in going) == [1, 2]


@pytest.mark.parametrize("index", [None, b"", b"{]", "no sight"])
def test_the_index_is_only_a_cache(tmp_path, index):
    campaign = Campaign(tmp_path, slow(), tiers=2, leaf_cables=4, topology=True)
    campaign.scan()
    campaign.faults.clear()
    campaign.scan(retest=campaign.latest)
    before = signed(tmp_path)
    for file in tmp_path.glob(f"2*/{store.INDEX_FILE}"):
        if index is None:
            file.unlink()
        else:
            file.write_bytes(file.read_bytes().splitlines(True)[0] if index == "no sight" else index)
    assert signed(tmp_path) == before


def test_runs_of_both_earlier_releases_count(tmp_path):
    for release, run in (
        ("cf7c3d8", "scan"),
        ("b9d8382", "scan"),
        ("b9d8382", "burn_in"),
        ("b9d8382", "fabric"),
    ):
        shutil.copytree(ROOT / "tests/released" / release / run, tmp_path / f"{release}-{run}")
    result = signed(tmp_path)
    assert {(one.version, one.problem) for one in result.runs} == {("0.1.0", None), ("0.2.0", None)}
    assert result.status == "failed" and "open" in states(result)
    assert history(stored(tmp_path).runs).cables[0].is_open


def test_history_leads_with_a_cable_that_failed_again_and_then_with_one_that_is_fading(tmp_path):
    campaign = Campaign(tmp_path)
    for night, loss in enumerate((0.5, 0, 0, 0.5)):
        campaign.faults[:] = [slow(loss=loss), slow(Endpoint("node0005", 0), 0.015 * night)]
        last = campaign.scan()
    again, fading, *_ = history(stored(tmp_path).runs).cables
    assert (again.name, again.came_back, last.repairs[0].came_back) == ("node0001 mlx5_1", 1, 1)
    assert [round(percent, -1) for percent in again.readings] == [50, 100, 100, 50]
    assert (fading.name, fading.episodes, fading.trend < -2) == ("node0005 mlx5_0", [], True)
