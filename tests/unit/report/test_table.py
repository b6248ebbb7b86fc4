import dataclasses
import os
import shlex
import subprocess
import sys
from pathlib import Path

import _rdmalab
import pytest
from _rdmalab.model.findings import Finding
from _rdmalab.model.fleet import LeftOutPort
from _rdmalab.report.table import render_table
from _rdmalab.verdicts.assemble import assemble
from hypothesis import given
from hypothesis import strategies as st
from support.records import entry, experiment, flow, host, outcome, record
from support.sample_runs import varied_run

SPARE = LeftOutPort("mlx5_9", 1, "has no cable")


def rows(results):
    return [line.split() for line in render_table(results).splitlines()]


def test_a_row_for_each_host_and_a_total_for_each_entry():
    results = assemble(record(outcome([flow("a", "b", 10)], transport="tcp", idle=("c",))))
    lines = rows(dataclasses.replace(results, run_dir="/runs/1"))
    assert "tcp," in lines[0]
    assert lines[2:5] == [
        ["a", "10.00", "0", "1,000,000", "10.00", "10.00", "0", "passed"],
        ["b", "0", "10.00", "0", "-", "-", "0", "passed"],
        ["load", "total", "10.00", "10.00", "1,000,000", "10.00", "10.00", "0", "passed"],
    ]
    assert ["idle:", "c"] in lines
    assert lines[-1] == ["Results:", "/runs/1"]


def test_512_ports_stay_short_with_the_worst_first():
    flows = [
        flow(
            f"n{index}",
            f"n{(index + 1) % 64}",
            100 if index == 40 else 380,
            rail=rail,
            count={"errors": {"rnr": 1}} if index == 50 else None,
        )
        for index in range(64)
        for rail in range(8)
    ]
    lines = rows(assemble(record(outcome(flows))))
    assert [line[0] for line in lines[2:6]] == ["n50", "n51", "n40", "n41"]
    assert len(lines) < 40


def test_a_sweep_is_a_row_for_each_point():
    lines = rows(assemble(varied_run()))
    assert [line[0] for line in lines[2:9]] == [
        f"size={size}B" for size in ("64", "256", "1Ki", "4Ki", "16Ki", "64Ki", "256Ki")
    ]
    assert ["unreached:", "not_run"] in lines


def test_a_host_whose_latencies_differ_in_kind_is_marked():
    trial = outcome(
        [flow("a", "b", 1), flow("a", "b", 1, of="probe")], [entry(), entry("probe", pattern="pingpong")]
    )
    assert "10.00*" in rows(assemble(record(trial)))[2]


def test_a_preflight_says_what_it_checked():
    assert "2 of 2 hosts checked, with 4 RDMA ports" in render_table(
        assemble(record(fleet=[host("a", 2), host("b", 2)]))
    )


@given(st.text(min_size=1), st.integers(1, 200), st.floats(0.001, 1e5), st.integers(1, 2))
def test_any_names_and_numbers_fit_without_control_characters(text, length, gbps, points):
    name = (text * length)[:length] + "x"
    trial = outcome([flow(name, "b", gbps, [gbps * 1000], of=name)], [entry(name)])
    results = assemble(
        record(*(experiment(trial, name, point={name: name + str(index)}) for index in range(points)))
    )
    finding = Finding("port", "error", name, evidence=(name,), reproduce=(f"ib_write_bw {name} {name}",))
    table = render_table(dataclasses.replace(results, findings=(finding,)))
    assert max(map(len, table.split("\n"))) <= 100
    assert not any(ord(character) < 32 for character in table.replace("\n", ""))


def test_the_table_states_what_a_pass_meant():
    ran = record(
        outcome([flow("a", "b", 10)]),
        fleet=[dataclasses.replace(host("a"), left_out=(SPARE,)), host("b")],
        ended_at=1_700_000_009,
    )
    text = " ".join(render_table(assemble(ran)).split())
    for words in (
        "began 2023-11-14 22:13:20 UTC, and ended 2023-11-14 22:13:29 UTC",
        "No rate or latency was required",
        "2 of 2 planned ports moved traffic",
        "a mlx5_9:1 has no cable",
        "Smallest fault: Not known",
        "Hosts: 2 good",
    ):
        assert words in text


@pytest.mark.parametrize("shell", [["sh"], ["bash", "--norc", "+H", "+O", "interactive_comments", "-i"]])
@pytest.mark.parametrize(
    "name",
    [
        "node1",
        "$(touch ran)",
        "a\ntouch ran",
        "`touch ran`; touch ran #",
        "it's",
        "long-" * 40 + "$(touch ran)",
    ],
)
def test_commands_paste_into_a_shell_and_no_name_runs(shell, name, tmp_path):
    arguments = [*(f"--option-{index}=some value" for index in range(8)), name]
    command = f"{shlex.join(['printf', '%s|', *arguments])}  # on {' '.join(name.split())} in a rack far away"
    results = assemble(record(outcome([flow("a", "b", 10)])))
    finding = Finding("port", "error", "slow", reproduce=(command,))
    table = render_table(dataclasses.replace(results, findings=(finding,)))
    pasted = table.split("ERROR: slow\n")[1].split("\n\n")[0] + "\n"
    done = subprocess.run(
        shell,
        input=pasted,
        cwd=tmp_path,
        env={"PATH": os.defpath, "HISTFILE": ""},
        capture_output=True,
        text=True,
        check=True,
        start_new_session=True,
    )
    assert done.stdout.split("|")[:-1] == [one.replace("\n", " ") for one in arguments]
    assert not list(tmp_path.iterdir())


def test_the_table_needs_only_the_standard_library():
    program = "import _rdmalab.report.table as table; print(table.WIDTH)"
    done = subprocess.run(
        [sys.executable, "-S", "-c", program],
        cwd=Path(_rdmalab.__file__).parents[1],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout == "100\n", done.stderr
