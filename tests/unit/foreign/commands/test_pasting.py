"""A command means the same however it is typed or pasted, or else it is refused by name."""

import shutil

import pytest
from support.benchmarks import HOSTS, load, refusal

PLAIN = "ib_write_bw -s 4096 -q 4 -D 10 -b"


@pytest.mark.parametrize(
    "text",
    [
        "/opt/perftest/bin/ib_write_bw -s4096 -q4 -D10 -b",
        "./ib_write_bw --size=4096 --qp 4 --duration=10 --bidirectional",
        "ib_write_bw --siz 4K --qp=0x4 --dur=012 --bidi",
        "ib_write_bw -Fbs 4K -q 4 -D 10 --report_gbits --report-both --cpu_util -N -p 18516",
        "ib_write_bw -s 4096 192.0.2.1 -q 4 -D 10 -b -d mlx5_0 -i 1",
        f"{PLAIN} -- fe80::1%eth0",
        f"{PLAIN} -d <device> <server IP>",
        f"sudo -E numactl --cpunodebind=0 -m 0 {PLAIN}",
        f"LD_LIBRARY_PATH=$HOME/lib /usr/bin/time taskset -c 0-3,8 {PLAIN}",
        f"nohup taskset 0xf0 {PLAIN} > log 2>&1 &",
        f"{PLAIN} 2>&1 | tee -a out.txt",
        f"$ {PLAIN}",
        f"bash-5.1# timeout -s KILL $LIMIT nice -n 5 ip netns exec red {PLAIN} -p $PORT $(hostname -i)",
        f"$PERFTEST/bin/{PLAIN} 192.0.2.$i",
        "ib_write_bw {server} -s 4096 -q 4 -D 10 -b",
        f"# {PLAIN}",
        f"[root@node01 ~]# {PLAIN}",
        f"me@node01:~/perftest$ {PLAIN}  # on node01",
        f"```sh\n{PLAIN}\n```",
        f"`{PLAIN}`",
        f"\u201c{PLAIN}\u201d",
        "ib_write_bw -s 4096 \\\n    -q 4 \\\r\n    -D 10 \\ \n -b\n",
        "ib_write_bw -s 4096 \\ -q 4 \\ -D 10 -b",
        "ib_write_bw\u00a0\u2013s \u20184096\u2019 \u2013qp=4 \u2014duration 10 \u2212b \u2013report_gbits",
    ],
)
def test_every_way_to_write_it_gives_the_same_benchmark(text):
    assert load(text).experiments == load(PLAIN).experiments


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ib_write_bw --report", "is the start of --report_gbits"),
        ("ib_write_bw --sise=8", "did you mean '--size'"),
        ("ib_write_bw -a1", "-1: there is no such flag"),
        ("ib_write_bw -duration=10", "write --duration=10"),
        ("ib_write_bw --all=no", "--all=no: takes no value"),
        ("ib_write_bw -d -a", "-d: needs a value"),
        ("ib_write_bw -s", "-s: needs a value"),
        ("ib_write_bw -a 4096", "'4096' is neither a flag"),
        ("ib_write_bw node01 node02", "'node02' is neither a flag"),
        ("ib_write_bw size=8", "'size=8' is neither a flag"),
        ("ib_write_bw $OPTIONS", "$OPTIONS is not filled in"),
        ("ib_write_bw [options] <server>", "{options} is not filled in"),
        ("NCCL_IB_TC=$TC all_reduce_perf -e $(cat size) -g $GPUS", "$TC and $(cat_size) are not filled in"),
        ("ib_write_bw -s '4096", "not closed"),
        ("ib_write_bw | sh", "'| sh' needs a shell"),
        ("ib_write_bw & ib_write_bw node01", "has 2 commands"),
        ("ib_write_bw -a\n-q 4", "has 2 commands"),
        ("ssh node01 ib_write_bw", "ssh: cannot be honoured"),
        ("sudo timeout 5 strace ib_write_bw", "strace: cannot be honoured"),
        ("bash -c 'ib_write_bw -a'", "'bash' is not a program of perftest"),
        ("mpirun -np 8 ib_write_bw", "mpirun: cannot be honoured"),
        ("raw_ethernet_bw --client", "raw_ethernet_bw has no equivalent"),
        ("sendrecv_perf -b 8", "sendrecv_perf has no equivalent"),
        ("ib_write_bw " + "-F " * 30000, "at most 65,536 characters"),
    ],
    ids=lambda text: text[:40],
)
def test_what_could_be_misread_is_refused(text, said):
    assert said in refusal(text)


def test_what_says_where_to_run_is_named_in_a_warning():
    warnings = " ".join(load("X=1 taskset -c 3 ib_read_bw -d mlx5_2 -i 2 peer7", hosts=HOSTS[:3]).warnings)
    for unused in ("variable X is not", "`taskset -c 3` is not", "`-d mlx5_2 -i 2` is not", "peer7 is not"):
        assert unused in warnings
    assert "node03 is not tested" in warnings
    assert load("sudo ib_read_bw -F --report_gbits").warnings == ()


@pytest.mark.parametrize("word", ["ib_write_bw", "./all_reduce_perf", "sudo", "mpirun", "NCCL_DEBUG=INFO"])
def test_a_command_that_ansible_cut_short_is_refused(word):
    assert "Use two pairs of quotes" in refusal(word, has_stray_words=True)


@pytest.mark.parametrize("source", ["smoke", "ib_write_bw -a"])
def test_stray_words_of_another_variable_do_no_harm(source):
    assert load(source, has_stray_words=True) == load(source)


def test_a_file_may_hold_a_command_or_have_the_name_of_one(tmp_path):
    (tmp_path / "test.sh").write_bytes(f"#!/bin/sh\r\n# Usage: run it\r\n{PLAIN}\r\n".encode())
    (tmp_path / "ib_write_bw").write_text("# Not ib_write_bw -a\ntraffic: [{op: read}]")
    assert load("test.sh", cwd=str(tmp_path)).experiments == load(PLAIN).experiments
    assert load("ib_write_bw", cwd=str(tmp_path)).experiments[0].traffic[0].ops[0].op == "read"


def test_the_path_of_the_real_program_is_a_command():
    assert load(shutil.which("ib_send_lat")).experiments == load("ib_send_lat").experiments
