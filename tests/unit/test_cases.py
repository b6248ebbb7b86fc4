"""Each case in tests/cases/hosts holds."""

import os
import subprocess
import sys

import pytest
import yaml
from support.benchmarks import ROOT
from support.case_hosts import CaseError
from support.play_case import play, read_case, unmet

CASES = sorted((ROOT / "tests/cases/hosts").glob("*.yml"))
SLOW_PORT = """
hosts: 3
cards: [{name: mlx5_0, pci: "0000:10:00.0", link: 100, gbps: 9}]
"""


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_case_holds(path):
    case = read_case(path)
    results = play(case)
    assert unmet(case["want"], results) == [], "\n".join(finding.message for finding in results.findings)


def test_every_key_of_want_can_fail():
    results = play(read_case(ROOT / "tests/cases/hosts/one-slow-path.yml"))
    want = {
        "passes": True, "errors": 0, "kinds": ["port"], "blamed": ["n1"], "says": ["n9"], "never": ["n1"],
        "rails": "mlx5_0", "gpus": [0],
    }  # fmt: skip
    assert [len(unmet({key: value}, results)) for key, value in want.items()] == [1] * len(want)


@pytest.mark.parametrize(
    ("want", "status", "words"),
    [
        ("{passes: false}", 0, "holds"),
        ("{passes: true}", 1, "does not hold: passes is False, not True"),
        ("{pases: true}", 2, "cannot be played: want has the unknown key pases"),
    ],
)
def test_the_command_says_whether_a_case_holds(tmp_path, want, status, words):
    path = tmp_path / "case.yml"
    path.write_text(f"{SLOW_PORT}want: {want}\n")
    done = subprocess.run(
        [sys.executable, "-m", "support.play_case", path],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": "plugins/plugin_utils:tests"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (status, f"{path} {words}")


@pytest.mark.parametrize(
    ("more", "card", "words"),
    [
        ({"want": {"blamed": ["n4"]}}, {}, "no host n4"),
        ({"pairs": {"n1-node2": 5}}, {}, "no host node2"),
        ({}, {"only": [0]}, "no host n0"),
        ({"want": {"says": [""]}}, {}, "matches an empty text"),
        ({"want": {"says": ["slot|"]}}, {}, "matches an empty text"),
        ({"want": {"never": ["("]}}, {}, "is not valid"),
        ({}, {"counters_when_sending": {"symbol_error": [0, 1]}}, "must be under one of"),
        ({}, {"counters_when_sending": {"counter/symbol_error": [0, 1]}}, "must be under one of"),
        ({}, {"slot": [16, 16]}, "needs pci and pcie"),
        ({}, {"verbs": "new"}, "must be one of"),
        ({}, {"data_direct": "0009:01:00.0"}, "is not a GPU of n1"),
        ({"gpus": [{"pci": "0009:01:00.0", "c2c": True}]}, {}, "unknown key c2c"),
    ],
)
def test_a_case_that_does_not_say_what_it_means_is_refused(tmp_path, more, card, words):
    case = {**yaml.safe_load(SLOW_PORT), "want": {"passes": False}, **more}
    case["cards"][0].update(card)
    (tmp_path / "case.yml").write_text(yaml.safe_dump(case))
    with pytest.raises(CaseError, match=words):
        play(read_case(tmp_path / "case.yml"))
