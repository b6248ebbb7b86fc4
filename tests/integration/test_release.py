"""What release 0.1.0 offered still exists, and what it stored still opens. tests/released has the record."""

import json
import shutil
import subprocess
import typing

import pytest
import yaml
from _rdmalab import codec
from _rdmalab.benchmark.entry_keys import ENTRY_KEYS
from _rdmalab.benchmark.experiment_keys import EXPERIMENT_KEYS
from _rdmalab.leader import run_folder
from _rdmalab.model.benchmark import Entry
from _rdmalab.model.findings import FindingKind
from _rdmalab.model.results import Results
from _rdmalab.report.files import read_results
from _rdmalab.store.journal_format import LINE_TYPES
from support.cluster import Cluster, Follower
from support.playbooks import ROOT
from support.records import read_record
from support.stored_keys import stored_keys

from plugins.plugin_utils._inventory.variables import HOST_VARIABLES, PLAYBOOK_VARIABLES, RUN_VARIABLES

RELEASE = "cf7c3d8"
RELEASED = ROOT / "tests" / "released"
INTERFACE = json.loads((RELEASED / "interface.json").read_text())
RUNS = ("scan", "sweep")


def stored(run):
    return json.loads((RELEASED / run / "results.json").read_text())


def copy_of(run, folder):
    return shutil.copytree(RELEASED / run, folder / run)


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
    assert [name for name in INTERFACE[part] if not (ROOT / path.format(name)).exists()] == []


def test_released_variables_and_benchmark_keys_exist():
    roles = [yaml.safe_load(path.read_text()) for path in ROOT.glob("roles/*/meta/argument_specs.yml")]
    of_roles = {name for role in roles for name in role["argument_specs"]["main"]["options"]}
    assert set(INTERFACE["variables"]) <= {*RUN_VARIABLES, *HOST_VARIABLES, *PLAYBOOK_VARIABLES, *of_roles}
    assert set(INTERFACE["benchmark_keys"]) <= benchmark_keys(ENTRY_KEYS) | benchmark_keys(EXPERIMENT_KEYS)


def test_released_module_options_and_return_values_exist(user):
    names = [f"rdmalab.bench.{name}" for name in INTERFACE["modules"]]
    command = [user.bin_dir / "ansible-doc", "--json", *names]
    pages = json.loads(
        subprocess.check_output(command, cwd=user.cwd, env=user.environment, stdin=subprocess.DEVNULL)
    )
    for name, released in zip(names, INTERFACE["modules"].values()):
        assert set(released["options"]) <= set(pages[name]["doc"].get("options", ())), name
        assert set(released["returns"]) <= set(pages[name]["return"]), name


def test_every_released_kind_of_finding_still_opens():
    kinds = """addressing benchmark bond cancelled comparison counters cpu_limited crowded driver expectation failure
        firmware fleet governor host kernel link_rate loss memlock mtu no_path no_verbs noise numa operations path
        path_mtu pcie port port_missing port_unusable probe rail rdma_core regression retest search shortfall subnet
        unclear unfinished untested uplink"""
    assert set(kinds.split()) <= set(typing.get_args(FindingKind))


def test_no_stored_key_or_choice_is_lost():
    types = {"results": Results, "parameters": Entry, **LINE_TYPES}
    now = {name + path: keys for name, kind in types.items() for path, keys in stored_keys(kind).items()}
    now["TrialBegan.trial.purpose"].append("retest")  # It is migrated, which has a test of its own.
    released = json.loads((RELEASED / "stored_keys.json").read_text())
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


def test_the_second_readings_of_a_stored_scan_are_rechecks():
    (scan,) = read_record(RELEASED / "scan").experiments
    assert {outcome.trial.purpose for outcome in scan.outcomes} == {"scan", "recheck"}


@pytest.mark.parametrize("run", RUNS)
def test_a_stored_run_reports_and_compares(run, user):
    folder = copy_of(run, user.folder)
    user.play("playbooks/report.yml", rdmalab_run=str(folder)).passes().says(
        f"Status: {stored(run)['status']}"
    )
    assert (folder / "report.html").exists()
    compare = {"rdmalab_run": str(folder), "rdmalab_baseline": str(RELEASED / run), "rdmalab_fail": False}
    user.play("playbooks/compare.yml", **compare).passes()
    changes = json.loads((folder / f"against-{run}" / "results.json").read_text())["comparison"]["changes"]
    assert {change["verdict"] for change in changes} == {"unchanged"}


def test_an_interrupted_run_resumes_against_a_stored_baseline(tmp_path):
    followers = [Follower(f"node{number:02}") for number in range(1, 5)]
    earlier = {"resume": str(RELEASED / "interrupted"), "baseline": str(RELEASED / "sweep")}
    with Cluster(tmp_path, followers) as cluster:
        results = cluster.run(str(RELEASED / "sweep.yml"), **earlier)
    kept = [one.outcomes[0].started_at for one in read_record(RELEASED / "interrupted").experiments[:2]]
    assert [one["started_at"] for one in results["experiments"][:2]] == kept
    assert [bool(one["measured_s"]) and not one["partial"] for one in results["experiments"]] == [True] * 4
    assert results["comparison"]["changes"]
    assert not results["comparison"]["refused"]


def test_a_stored_scan_is_retested(tmp_path):
    (flagged,) = {
        host for one in stored("scan")["findings"] if one["severity"] == "error" for host in one["hosts"]
    }
    scan = {"traffic": [{"pattern": "scan", "duration": "100ms", "warmup": 0, "size": "4KiB"}]}
    with Cluster(tmp_path, 8) as cluster:
        results = cluster.run(scan, retest=str(RELEASED / "scan"))
    flows = results["experiments"][0]["traffic"][0]["flows"]
    assert len({flow["to"] for flow in flows if flow["from"] == flagged}) == 3
    assert len(flows) < 8 * 7


def test_kept_daemons_of_the_release_are_found_and_replaced(user):
    current, inventory = user.cwd, ("-i", user.inventory({"a": {}, "b": {}}))
    user.cwd = user.folder / "release"
    user.cwd.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)  # A shallow clone lacks it.
    subprocess.run(["tar", "-x"], input=archive, cwd=user.cwd, check=True)
    user.run(*inventory, rdmalab_keep=True).passes()
    released = user.processes()
    assert len(released) == 3

    user.cwd = current
    user.play("playbooks/status.yml", *inventory).passes().says("a rack - idle")
    user.run(*inventory).passes()
    user.leaves_nothing()
