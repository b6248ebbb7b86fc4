"""What each release offered still exists, and what it stored still opens. tests/released has the record."""

import json
import shutil
import subprocess
from itertools import groupby
from pathlib import Path

import pytest
import yaml
from _rdmalab import codec
from _rdmalab.benchmark.entry_keys import ENTRY_KEYS
from _rdmalab.benchmark.experiment_keys import EXPERIMENT_KEYS
from _rdmalab.fabric.folder import read_topology
from _rdmalab.leader import run_folder
from _rdmalab.model.benchmark import Entry
from _rdmalab.model.results import Results
from _rdmalab.report.files import read_results, write_reports
from _rdmalab.store.journal_format import LINE_TYPES
from _rdmalab.store.replay import read_run
from _rdmalab.verdicts.assemble import with_comparison
from support.cluster import Cluster, Follower
from support.engine import refnic_path
from support.playbooks import ROOT
from support.records import read_record
from support.stored_keys import stored_keys

from plugins.plugin_utils._inventory.variables import HOST_VARIABLES, PLAYBOOK_VARIABLES, RUN_VARIABLES

RELEASED = ROOT / "tests" / "released"
RELEASES = sorted(path.parent.name for path in RELEASED.glob("*/interface.json"))
RUNS = sorted(str(path.parent.relative_to(RELEASED)) for path in RELEASED.glob("*/*/results.json"))
TOPOLOGIES = sorted(str(path.parent.relative_to(RELEASED)) for path in RELEASED.rglob("discovery.json"))
NODES = [f"node{number:02}" for number in range(1, 5)]


def record_of(release, name):
    return json.loads((RELEASED / release / name).read_text())


def offered(part):
    return {name for release in RELEASES for name in record_of(release, "interface.json")[part]}


def stored(run):
    return record_of(run, "results.json")


def copy_of(run, folder):
    return shutil.copytree(RELEASED / run, folder / Path(run).name)


def leaves(value, path=()):
    """Each scalar in a JSON value, by its path."""
    if not isinstance(value, (dict, list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves(item, (*path, key)).items()}


def key_paths(value):
    return {tuple(key for key in path if isinstance(key, str)) for path in leaves(value)}


def benchmark_keys(keys):
    return {name for key in keys.values() for name in (key.name, *benchmark_keys(key.kind.keys))}


@pytest.mark.parametrize(
    ("part", "path"),
    [
        ("playbooks", "playbooks/{}.yml"),
        ("benchmarks", "playbooks/benchmarks/{}.yml"),
        ("roles", "roles/{}/tasks/main.yml"),
    ],
)
def test_released_files_exist(part, path):
    assert [name for name in offered(part) if not (ROOT / path.format(name)).exists()] == []


def test_released_variables_and_benchmark_keys_exist():
    roles = [yaml.safe_load(path.read_text()) for path in ROOT.glob("roles/*/meta/argument_specs.yml")]
    of_roles = {name for role in roles for name in role["argument_specs"]["main"]["options"]}
    assert offered("variables") <= {*RUN_VARIABLES, *HOST_VARIABLES, *PLAYBOOK_VARIABLES, *of_roles}
    assert offered("benchmark_keys") <= benchmark_keys(ENTRY_KEYS) | benchmark_keys(EXPERIMENT_KEYS)


def test_released_module_options_and_return_values_exist(user):
    names = [f"rdmalab.bench.{name}" for name in offered("modules")]
    command = [user.bin_dir / "ansible-doc", "--json", *names]
    pages = json.loads(
        subprocess.check_output(command, cwd=user.cwd, env=user.environment, stdin=subprocess.DEVNULL)
    )
    for release in RELEASES:
        for name, released in record_of(release, "interface.json")["modules"].items():
            page = pages[f"rdmalab.bench.{name}"]
            assert set(released["options"]) <= set(page["doc"].get("options", ())), name
            assert set(released["returns"]) <= set(page["return"]), name


@pytest.mark.parametrize("release", RELEASES)
def test_no_stored_key_or_choice_is_lost(release):
    types = {"results": Results, "parameters": Entry, **LINE_TYPES}
    now = {name + path: keys for name, kind in types.items() for path, keys in stored_keys(kind).items()}
    # These are migrated, and the stored journals of the first release test that.
    now["TrialBegan.trial.purpose"].append("retest")
    now["TrialEnded"].append("measurements")
    now["Run"].append("retest_scans")  # A retest now keeps the whole standard of each fault.
    released = record_of(release, "stored_keys.json")
    released = {
        at: keys
        for at, keys in released.items()
        if not at.startswith(("Interval", "TrialEnded.measurements"))
    }
    lost = {path: set(keys) - set(now.get(path, ())) for path, keys in released.items()}
    assert {path: keys for path, keys in lost.items() if keys} == {}


@pytest.mark.parametrize("run", RUNS)
def test_stored_results_open_whole(run):
    read = leaves(codec.to_plain(read_results(RELEASED / run)))
    changed = [path for path, value in leaves(stored(run)).items() if read.get(path, KeyError) != value]
    assert changed == [("run_dir",)]


@pytest.mark.parametrize("run", RUNS)
def test_a_stored_journal_gives_results_with_the_same_keys_numbers_and_status(run, tmp_path):
    folder = copy_of(run, tmp_path)
    run_folder.conclude(folder)
    old, new = stored(run), json.loads((folder / "results.json").read_text())

    def rates(results):
        entries = [entry for one in results["experiments"] for entry in one["traffic"]]
        return [
            (flow["bytes"], flow["gbps"]) for entry in entries for flow in entry["flows"] + entry["retests"]
        ]

    assert key_paths(old) <= key_paths(new)
    assert (rates(new), new["status"]) == (rates(old), old["status"])


def test_the_trials_of_a_scan_in_format_1_get_their_steps_and_purposes():
    (scan,) = read_record(RELEASED / "cf7c3d8/scan").experiments
    steps = [
        [one.trial.purpose for one in step] for _, step in groupby(scan.outcomes, lambda one: one.trial.step)
    ]
    assert steps[:6] == [["scan"] * 2] * 6  # Four hosts meet in three rounds, each in both directions.
    assert set(map(tuple, steps[6:])) == {("recheck",)}


@pytest.mark.parametrize("run", RUNS)
def test_stored_findings_get_an_id_a_symptom_and_an_action(run):
    findings = [*read_results(RELEASED / run).findings, *(read_run(RELEASED / run).retest or ())]
    assert [one.message for one in findings if not (one.id and one.symptom and one.action)] == []


def test_results_that_were_stored_without_verdicts_name_their_bad_host_and_call_none_good():
    results = read_results(RELEASED / "cf7c3d8/scan")
    (bad,) = {host for one in results.findings if one.severity == "error" for host in one.hosts}
    assert {one.host: one.verdict for one in results.verdicts if one.verdict != "not_tested"} == {bad: "bad"}


def test_stored_switch_counters_still_name_their_cable(tmp_path):
    findings = run_folder.results_of(copy_of("b9d8382/fabric", tmp_path) / "journal.jsonl").findings
    cables = [{str(end) for link in one.links for end in (link.from_, link.to)} for one in findings]
    assert {"leaf0 port 3", "spine0 port 1"} in cables


@pytest.mark.parametrize("folder", TOPOLOGIES)
def test_a_stored_topology_gives_the_same_switches_cables_and_routes(folder):
    read = leaves(codec.to_plain(read_topology(RELEASED / folder)))
    released = leaves(json.loads((RELEASED / f"{folder}.json").read_text()))
    assert [path for path, value in released.items() if read.get(path, KeyError) != value] == []


@pytest.mark.parametrize("run", RUNS)
def test_stored_results_give_every_report_and_serve_as_a_baseline(run, tmp_path):
    results = read_results(RELEASED / run)
    compared = with_comparison(results, results, 0.05, None)
    write_reports(compared, tmp_path)
    assert (tmp_path / "report.html").exists()
    assert {change.verdict for change in compared.comparison.changes} == {"unchanged"}


@pytest.mark.parametrize("run", ["cf7c3d8/scan", "b9d8382/fabric"])
def test_the_playbooks_report_and_compare_a_stored_run(run, user):
    folder = copy_of(run, user.folder)
    user.play("playbooks/report.yml", rdmalab_run=str(folder)).passes().says(
        f"Status: {stored(run)['status']}"
    )
    assert (folder / "report.html").exists()
    compare = {"rdmalab_run": str(folder), "rdmalab_baseline": str(RELEASED / run), "rdmalab_fail": False}
    user.play("playbooks/compare.yml", **compare).passes()
    changes = json.loads((folder / f"against-{folder.name}" / "results.json").read_text())["comparison"][
        "changes"
    ]
    assert {change["verdict"] for change in changes} == {"unchanged"}


def test_an_interrupted_run_resumes_against_a_stored_baseline(tmp_path):
    followers = [Follower(name) for name in NODES]
    earlier = {"resume": str(RELEASED / "cf7c3d8/interrupted"), "baseline": str(RELEASED / "cf7c3d8/sweep")}
    with Cluster(tmp_path, followers) as cluster:
        results = cluster.run(str(RELEASED / "cf7c3d8/sweep.yml"), **earlier)
    kept = [
        one.outcomes[0].started_at for one in read_record(RELEASED / "cf7c3d8/interrupted").experiments[:2]
    ]
    assert [one["started_at"] for one in results["experiments"][:2]] == kept
    assert [bool(one["measured_s"]) and not one["partial"] for one in results["experiments"]] == [True] * 4
    assert results["comparison"]["changes"]
    assert not results["comparison"]["refused"]


def test_a_stored_scan_is_retested(tmp_path):
    (flagged,) = {
        host
        for one in stored("cf7c3d8/scan")["findings"]
        if one["severity"] == "error"
        for host in one["hosts"]
    }
    scan = {"traffic": [{"pattern": "scan", "duration": "100ms", "warmup": 0, "size": "4KiB"}]}
    with Cluster(tmp_path, 8) as cluster:
        results = cluster.run(scan, retest=str(RELEASED / "cf7c3d8/scan"))
    flows = results["experiments"][0]["traffic"][0]["flows"]
    assert len({flow["to"] for flow in flows if flow["from"] == flagged}) == 3
    assert len(flows) < 8 * 7


def test_a_stored_scan_on_verbs_is_resumed_and_retested(tmp_path):
    release, options = RELEASED / "b9d8382", {"transports": ["verbs"]}
    card = {"LD_PRELOAD": str(refnic_path()), "REFNIC_GBPS": "392"}
    benchmark = str(release / "scan.json")
    with Cluster(
        tmp_path, [Follower(name, environment=card, python="/usr/bin/python3") for name in NODES]
    ) as cluster:
        resumed = cluster.run(benchmark, resume=str(release / "interrupted"), **options)
        retested = cluster.run(benchmark, retest=str(release / "scan"), **options)

    earlier = read_record(release / "interrupted").experiments[0].outcomes
    assert read_record(Path(resumed["run_dir"])).experiments[0].outcomes[:2] == earlier[:2]
    assert len(resumed["experiments"][0]["traffic"][0]["flows"]) == 4 * 3
    assert [one["hosts"] for one in retested["retest_of"]["findings"]] == [["node02"]]
