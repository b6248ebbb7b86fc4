"""The expected values are those of perftest's parser. tests/sites/test_perftest.py compares the traffic itself."""

import re
import subprocess

import pytest
from _rdmalab.foreign.commands.perftest import PROGRAMS
from _rdmalab.foreign.commands.perftest_flags import FLAGS
from _rdmalab.model.benchmark import Limit, Rate
from support.benchmarks import HOSTS, load, refusal


def settings(command, **changes):
    entry = load(command, **changes).experiments[0].traffic[0]
    return {**vars(entry), "op": entry.ops[0].op, "size": entry.ops[0].max_bytes}


def sizes(command):
    return [experiment.point["size"] for experiment in load(command).experiments]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ib_write_bw", {"op": "write", "size": 65536, "count": 5000, "outstanding": 128, "warmup_s": 0}),
        ("ib_write_bw", {"batch": 1, "signal_every": 1, "inline_bytes": 0, "retries": 7, "duration_s": None}),
        ("ib_read_bw", {"op": "read", "count": 1000, "receives": None}),
        ("ib_send_bw", {"op": "send", "count": 1000, "receives": 512}),
        ("ib_atomic_bw", {"op": "fetch_add", "size": 8, "signal_every": 100}),
        ("ib_write_lat", {"pattern": "pingpong", "op": "write", "size": 2, "count": 1000, "inline_bytes": None}),
        ("ib_send_lat -s 237 -e", {"pattern": "pingpong", "inline_bytes": 0, "events": True}),
        ("ib_read_lat -t 64", {"pattern": "pairs", "outstanding": 1, "size": 2}),
        ("ib_atomic_lat -A CMP_AND_SWAP -o 4", {"op": "compare_swap", "outstanding": 1, "read_depth": 4}),
        ("ib_write_bw -q 4 -n 100 -t 16", {"queue_pairs": 4, "count": 400, "outstanding": 64}),
        ("ib_send_bw -q 2 -n 50 -s 64", {"outstanding": 100, "signal_every": 50, "receives": 50}),
        ("ib_write_bw -s 8K", {"size": 8192, "signal_every": 100}),
        ("ib_write_bw -s 1M -Q 8", {"size": 2**20, "signal_every": 8}),
        ("ib_write_bw -a", {"signal_every": 100, "op_timeout_s": 10}),
        ("ib_write_bw -a -q 4", {"op_timeout_s": 35}),
        ("ib_write_bw -l 8 -I 64", {"batch": 8, "signal_every": 8, "inline_bytes": 64}),
        ("ib_write_bw -D 10 -n 5", {"warmup_s": 2, "duration_s": 6, "cooldown_s": 2, "count": None}),
        ("ib_write_bw -D 3", {"warmup_s": 0, "duration_s": 3, "outstanding": 128}),
        ("ib_write_lat -D 10 -f 1", {"warmup_s": 1, "duration_s": 8}),
        ("ib_write_bw --write_with_imm", {"op": "write_imm", "count": 5000, "receives": 512}),
        ("ib_send_bw -c UD -m 1024", {"connection": "ud", "size": 1024, "mtu": 1024, "receives": 1000}),
        ("ib_send_bw --use-srq -r 64", {"srq": True, "receives": 64}),
        ("ib_write_bw -x 3 -S 2 --tclass=106", {"gid_index": 3, "service_level": 2, "traffic_class": 106}),
        ("ib_write_bw -u 18 --retry_count=3", {"timeout": 18, "retries": 3, "flow_labels": (0,)}),
        ("ib_write_bw --flow_label=5,0x10", {"flow_labels": (5, 16)}),
        ("ib_write_bw -R -T 96 --tclass=8", {"setup": "rdma_cm", "traffic_class": 96}),
        ("ib_write_bw -R --tclass=8 -S 1", {"traffic_class": 0, "service_level": 0}),
        ("ib_write_bw --reversed", {"from_": HOSTS[4:], "to": HOSTS[:4]}),
        ("ib_write_bw --mr_per_qp --use_hugepages", {"mr": "dedicated", "huge_pages": True}),
        ("ib_write_bw --disable_pcie_relaxed --data_validation", {"relaxed_ordering": False, "validate": True}),
        ("ib_write_bw --rate_limit=2.5 --rate_limit_type=SW", {"rate": Rate(2.5, "gbps")}),
        ("ib_write_bw --rate_limit=1000 --rate_limit_type=SW --rate_units=M", {"rate": Rate(8.388608, "gbps")}),
        ("ib_write_bw --rate_limit=1e6 --rate_limit_type=SW --rate_units=p", {"rate": Rate(1e6, "ops_per_s")}),
        ("ib_read_bw --use_cuda_bus_id=0000:18:00.0 --use_cuda_dmabuf", {"memory": "cuda"}),
        ("ib_read_lat --use_rocm=1 --use_rocm_dmabuf", {"memory": "rocm"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_flags_and_defaults_mean_what_they_mean_in_perftest(command, expected):
    found = settings(command)
    assert {key: found[key] for key in expected} == expected


def test_all_sizes_are_2_bytes_to_8_mib_or_to_the_mtu_on_ud():
    assert sizes("ib_read_lat -a -s 64") == [2**power for power in range(1, 24)]
    assert sizes("ib_send_bw -a -c UD -m 512") == [2**power for power in range(1, 10)]


@pytest.mark.parametrize(
    ("flags", "metric", "least"),
    [("-w 1000", "gbps", 8.388608), ("-w 90 --report_gbits", "gbps", 90), ("-y 1.5", "ops_per_s", 1.5e6)],
)
def test_a_limit_is_in_the_unit_that_perftest_prints(flags, metric, least):
    (rule,) = load(f"ib_write_bw {flags}").experiments[0].expect
    assert (rule.metric, rule.min, rule.per) == (metric, Limit(least), "flow")


@pytest.mark.parametrize(
    "case",
    [
        "ib_write_bw|--run_infinitely", "ib_write_bw|--odp", "ib_send_bw|-g", "ib_write_bw|-O", "ib_write_bw|-c DC",
        "ib_write_bw|-s 4k", "ib_write_bw|-s 1G", "ib_write_bw|-s 0", "ib_write_bw|-n 1k", "ib_write_bw|-q 0",
        "ib_write_bw|-m 1500", "ib_write_bw|-S 16", "ib_write_bw|-T 96", "ib_write_bw|--rate_limit=10",
        "ib_write_bw|-l 200", "ib_write_bw -D 4|-f 2", "ib_write_bw -s 8|-s 16", "ib_write_bw -a|-w 10",
        "ib_write_bw|--pkey_index=1", "ib_write_bw|--ipv6", "ib_write_bw|-o 4", "ib_read_bw|-I 8", "ib_send_bw|-e",
        "ib_send_lat|-b", "ib_send_lat|-q 2", "ib_atomic_bw|-a", "ib_atomic_bw|-s 16", "ib_read_bw|--use_cuda_dmabuf",
        "ib_read_bw --use_cuda=0|--use_rocm=0",
    ],
)  # fmt: skip
def test_a_flag_that_cannot_be_honoured_is_refused_by_name(case):
    command, flag = case.split("|")
    assert f"rdmalab_benchmark: {flag}: " in refusal(f"{command} {flag}")


def test_all_refusals_come_at_once():
    assert "has 3 problems" in refusal("ib_write_bw --odp -O -s 4k")


def test_the_command_wins_over_defaults_and_loses_to_rdmalab_set():
    changes = {"defaults": "traffic_class=106,gid_index=1,pkey=0x8001", "overrides": "size=8"}
    found = settings("ib_write_bw -x 3 -s 64 --pkey_index=2", **changes)
    assert [found[key] for key in ("traffic_class", "gid_index", "size", "pkey")] == [106, 3, 8, 0x8001]


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_flag_in_the_help_of_real_perftest_is_known_with_its_letter(program):
    text = subprocess.run([program, "--help"], capture_output=True, text=True, check=False).stdout
    listed = re.findall(r"^ +(?:-(\w), +)?--([\w-]+)", text, re.MULTILINE)
    letters = {name: flag.letter for flag in FLAGS for name in flag.names}
    assert len(listed) > 30
    assert [name for letter, name in listed if name not in letters or letter not in ("", letters[name])] == []
