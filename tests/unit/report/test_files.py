import csv
import dataclasses
import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.benchmark import METRICS
from _rdmalab.model.record import Failure
from _rdmalab.report.files import read_results, write_reports
from _rdmalab.report.table import render_comparison
from _rdmalab.verdicts.assemble import assemble, with_comparison
from support import results_schema
from support.records import flow, host, outcome, record
from support.sample_runs import scan_run, varied_run

FILES = [
    "bad_hosts.txt",
    "flows.csv",
    "hosts.csv",
    "junit.xml",
    "metrics.prom",
    "repairs.csv",
    "report.html",
    "results.json",
    "traffic.csv",
]
AWKWARD = '=1+1,"<b>&\x1b\nü'


def stored(folder, run, baseline=None):
    folder.mkdir(exist_ok=True)
    write_reports(assemble(run, baseline), folder)
    return folder


def sheet(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("varied"), varied_run(AWKWARD, AWKWARD))


def test_the_schema_is_that_of_the_model():
    schema = json.loads(results_schema.SCHEMA_FILE.read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema == results_schema.generate(), results_schema.__doc__


def test_the_manual_defines_every_metric():
    manual = results_schema.SCHEMA_FILE.with_name("results.md").read_text()
    words = set(re.findall(r"`(\w+)`", manual))
    assert {metric.removeprefix("completion_").removesuffix("_us") for metric in METRICS} <= words


@pytest.mark.parametrize(
    "run",
    [
        varied_run(),
        scan_run(5, 2),
        record(fleet=[host("a")]),
        record(failure=Failure("quorum", "nobody came")),
    ],
    ids=["varied", "scan", "preflight", "nothing"],
)
def test_every_run_gets_every_file_and_reads_back(run, tmp_path):
    results = assemble(run, assemble(run))
    write_reports(results, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == FILES
    assert read_results(tmp_path) == dataclasses.replace(results, run_dir=str(tmp_path))
    jsonschema.validate(json.loads((tmp_path / "results.json").read_text()), results_schema.generate())


def test_the_promised_keys_are_there(varied):
    results = json.loads((varied / "results.json").read_text())
    experiment = results["experiments"][0]
    entry = experiment["traffic"][0]
    for part, keys in [
        (results, "format status experiments findings"),
        (experiment, "name point repeat status partial transport measured_s hosts traffic"),
        (experiment["hosts"][0], "name status sent_gbps received_gbps ops_per_s latency_us errors"),
        (entry, "name parameters ops bytes gbps ops_per_s latency_us errors flows"),
        (entry["flows"][0], "from to rail to_rail status ops gbps latency_us errors"),
        (entry["latency_us"], "kind samples min mean p50 p90 p95 p99 p99_9 p99_99 max"),
        (results["findings"][0], "kind severity hosts ports message"),
    ]:
        assert set(keys.split()) <= set(part)


def test_junit_counts_each_kind_of_ending_and_keeps_names_as_text(varied):
    root = ElementTree.parse(varied / "junit.xml").getroot()
    endings = {(case.get("classname"), case.get("name")): case[0].tag for case in root.iter("testcase")}
    assert endings["test run", "status"] == endings["broken", "load"] == "error"
    assert endings["unreached", "load"] == "skipped"
    assert endings["load_latency [load.rate=400]", "expect load.p99_us at most 100 per flow"] == "failure"
    assert endings['=1+1,"<b>&  ü [size=64B]', "load"] == "system-out"
    assert int(root.get("tests")) == len(endings)
    assert int(root.get("failures")) == list(endings.values()).count("failure")


def test_csv_holds_the_numbers_and_no_formula(varied):
    first = read_results(varied).experiments[0].traffic[0].flows[0]
    row = sheet(varied / "flows.csv")[0]
    assert row["from"] == row["experiment"] == "'=1+1,\"<b>&  ü"
    assert (row["point.size"], row["transport"], row["latency_kind"]) == ("64", "verbs", "completion")
    assert [float(row["gbps"]), float(row["p99_us"])] == pytest.approx([first.gbps, first.latency_us.p99])
    assert sheet(varied / "hosts.csv")[1]["p50_us"] != ""
    unreached = sheet(varied / "traffic.csv")[-1]
    assert (unreached["status"], unreached["gbps"], unreached["errors"]) == ("not_run", "", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reports_come_out_the_same_from_a_stored_copy(varied, tmp_path, encoding):
    copy = tmp_path / "results.json"
    copy.write_text(
        json.dumps(json.loads((varied / "results.json").read_text()), indent=2), encoding=encoding
    )
    write_reports(read_results(copy), tmp_path)
    for name in set(FILES) - {"results.json"}:
        assert (tmp_path / name).read_bytes() == (varied / name).read_bytes()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "Cannot read"),
        (b"", "not JSON"),
        (b'{"format": 1, "started_at": NaN}', "NaN is not a number"),
        (b"[1]", "does not hold a run's results"),
        (b'{"format": 2}', "has format 2"),
        (b'{"format": 1, "status": "fine"}', "status: expected passed or"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, said):
    if content is not None:
        (tmp_path / "results.json").write_bytes(content)
    with pytest.raises(RdmalabError, match=said) as raised:
        read_results(tmp_path)
    assert str(tmp_path / "results.json") in str(raised.value)


def test_a_report_that_cannot_be_written_leaves_results_and_no_draft(tmp_path):
    (tmp_path / "junit.xml").mkdir()
    with pytest.raises(RdmalabError, match=r"Cannot write .*junit\.xml"):
        stored(tmp_path, record(outcome([flow("a", "b", 1)])))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["junit.xml", "results.json"]


def test_stored_runs_compare_and_a_new_baseline_replaces_the_old(tmp_path):
    def stored_sweep(name, factor):
        whole = varied_run(factor=factor)
        benchmark = dataclasses.replace(whole.run.benchmark, experiments=whole.run.benchmark.experiments[:19])
        return read_results(
            stored(
                tmp_path / name,
                dataclasses.replace(whole, run=dataclasses.replace(whole.run, benchmark=benchmark)),
            )
        )

    old, new = stored_sweep("old", 1.25), stored_sweep("new", 1)
    worse = with_comparison(new, old, 0.05)
    assert (new.status, worse.status) == ("passed", "failed")
    assert re.search(r"load\.gbps .* -20\.0% .* to .* regression", render_comparison(worse))
    assert with_comparison(new, old, 0.25).status == "passed"
    assert with_comparison(worse, new, 0.05) == with_comparison(new, new, 0.05)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda plain: plain["experiments"].clear(), "which it does not hold"),
        (lambda plain: plain["experiments"][0]["traffic"][0]["parameters"].pop("ops"), "'ops' is missing"),
    ],
)
def test_an_edit_that_breaks_the_file_is_refused(varied, tmp_path, edit, said):
    plain = json.loads((varied / "results.json").read_text())
    edit(plain)
    (tmp_path / "results.json").write_text(json.dumps(plain))
    with pytest.raises(RdmalabError, match=said):
        read_results(tmp_path)
