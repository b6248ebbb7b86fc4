import re

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.foreign.commands import nccl_tests, perftest_flags
from _rdmalab.foreign.commands.perftest import PROGRAMS
from hypothesis import given, settings
from hypothesis import strategies as st
from support.benchmarks import ROOT, load

# YAML 1.1 would read these names as something else.
HOSTS = ("no", "007", "1e3", "null", "node-5.example", "fd00::6")
PAGE = (ROOT / "docs" / "migrating.md").read_text()


def number(flag, low, high):
    return st.integers(low, high).map(lambda value: f"{flag}{value}")


@st.composite
def perftest_commands(draw):
    program = draw(st.sampled_from(PROGRAMS))
    choices = [number("-n ", 8, 10**6), number("-D", 1, 99), number("--tclass=", 0, 255), number("-x ", 0, 9)]
    words = ["--reversed", "--mr_per_qp", "--disable_pcie_relaxed", "--flow_label=1,2", "-d mlx5_0", "peer"]
    if "atomic" not in program:
        choices.append(number("-s ", 1, 2**23))
        words += ["-a", "--use_cuda=0"]
    if program.endswith("bw"):
        choices += [number("-q ", 1, 64), number("-t ", 8, 512), number("-l ", 1, 8), number("-Q ", 1, 200)]
        choices.append(number("--rate_limit_type=SW --rate_units=M --rate_limit=0.", 1, 999))
    if "send" in program:
        words += ["-c UD", "-r 77", "--send_with_imm"]
    flags = [draw(one) for one in (*choices, *map(st.just, words)) if draw(st.booleans())]
    if program.endswith("bw") and "-a" not in flags:
        flags.append(draw(st.sampled_from(["-b", "-w 0.001", "-y 1e12"])))
    return " ".join([program, *draw(st.permutations(flags))])


@st.composite
def nccl_commands(draw):
    first = draw(st.integers(128, 2**20))
    step = draw(st.one_of(number("-f ", 2, 4), number("-i ", first, 2 * first)))
    choices = [
        number("-n ", 1, 99),
        number("-c ", 0, 2),
        number("-w ", 0, 5),
        number("-N ", 1, 2),
        number("-r ", 0, 1),
    ]
    flags = [draw(one) for one in choices if draw(st.booleans())]
    program = draw(st.sampled_from(list(nccl_tests.PATTERNS)))
    return " ".join([program, f"-b {first} -e {first * draw(st.integers(1, 16))} {step}", *flags])


@settings(max_examples=100)
@given(perftest_commands() | nccl_commands(), st.permutations(HOSTS), st.integers(2, len(HOSTS)))
def test_the_file_loads_to_the_same_experiments(command, names, count):
    inventory = {"hosts": tuple(names[:count]), "groups": {"all": tuple(names[:count])}, "racks": {}}
    typed = load(command, **inventory)
    saved = load(typed.equivalent_file, **inventory)
    assert (saved.name, saved.experiments) == (typed.name, typed.experiments)
    assert (saved.warnings, saved.equivalent_file) == ((), None)


def any_words(program, flags):
    spellings = [f"--{flag.names[0]}" for flag in flags if not flag.refusal]
    value = st.sampled_from(["0", "1", "-1", "7", "1e99", "9" * 30, "UD", "SW", "", "1,", "4K", "'", "\\"])
    option = st.tuples(st.sampled_from(spellings), value | st.text(max_size=4)).map(" ".join)
    return st.lists(option, max_size=3).map(lambda words: " ".join([program, *words]))


@settings(max_examples=100)
@given(any_words("ib_send_bw", perftest_flags.FLAGS) | any_words("broadcast_perf", nccl_tests.FLAGS))
def test_any_words_give_a_benchmark_with_its_file_or_a_plain_error(command):
    try:
        typed = load(command)
    except RdmalabError as error:
        assert "rdmalab_benchmark" in str(error)
    else:
        assert load(typed.equivalent_file).experiments == typed.experiments


def test_the_manual_shows_what_check_prints():
    shown = re.findall(r"```yaml\n(# (.*)\n(?s:.*?))```", PAGE)
    assert shown
    assert [load(command).equivalent_file for _, command in shown] == [file for file, _ in shown]


@pytest.mark.parametrize(
    ("tool", "flags"), [("perftest", perftest_flags.FLAGS), ("nccl-tests", nccl_tests.FLAGS)]
)
def test_the_manual_lists_every_flag_that_is_accepted(tool, flags):
    section = PAGE.partition(f"\n## {tool}\n")[2].partition("\n## ")[0]
    named = set(re.findall(r"`(-[\w-]+)", section))
    accepted = [flag for flag in flags if not flag.refusal]
    assert [flag for flag in accepted if not named & {f"-{flag.letter}", f"--{flag.names[0]}"}] == []
