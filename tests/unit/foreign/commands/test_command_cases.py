"""Each line of tests/cases/commands.txt gets the outcome that it states."""

import re

import pytest
from support.benchmarks import HOSTS, ROOT, load, refusal

LINES = (ROOT / "tests/cases/commands.txt").read_text().splitlines()
CASES = [line.split(" ==> ")[:2] for line in LINES if not line.startswith("#")]


@pytest.mark.parametrize(("command", "outcome"), CASES)
def test_command(command, outcome):
    verdict, _, pattern = outcome.partition(" ")
    if verdict == "runs":
        benchmark = load(command, hosts=HOSTS[:2])
        assert benchmark.experiments
        said = " ".join(benchmark.warnings)
    else:
        said = refusal(command, hosts=HOSTS[:2])
    assert re.search(pattern, said), said


@pytest.mark.parametrize(
    ("sizes", "blocks_mib"), [("-b 1G -e 8G -f 2", [256, 512, 1024]), ("-b 8G -e 8G", [1024])]
)
def test_no_block_is_larger_than_a_card_can_send(sizes, blocks_mib):
    benchmark = load(f"all_reduce_perf {sizes} -c 0", hosts=HOSTS[:4])
    assert [each.traffic[0].ops[0].max_bytes >> 20 for each in benchmark.experiments] == blocks_mib
    assert "Buffers of 8GiB or more are left out" in " ".join(benchmark.warnings)


@pytest.mark.parametrize("flags", ["--ipv6-addr", "-x 3 --ipv6 --ipv6-addr"])
def test_a_command_with_an_ipv6_server_is_read(flags):
    assert "2001:db8::1 is not used" in load(f"ib_write_bw {flags} 2001:db8::1").warnings[0]
