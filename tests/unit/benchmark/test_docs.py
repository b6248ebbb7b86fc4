import re

import pytest
from _rdmalab.benchmark.entry_keys import ENTRY_KEYS
from support.benchmarks import ROOT, SHIPPED_DIR, load

from tools import benchmark_keys

GUIDE = (ROOT / "docs" / "benchmark-file.md").read_text(encoding="utf-8")
OTHERS = "".join(
    (ROOT / page).read_text(encoding="utf-8")
    for page in ("README.md", "docs/migrating.md", "docs/results.md")
)


def test_the_reference_page_is_what_the_schema_gives():
    page = benchmark_keys.PAGE.read_text(encoding="utf-8")
    assert page == benchmark_keys.render(), "run: python -m tools.benchmark_keys"
    assert [name for name in ENTRY_KEYS if f"\n| `{name}` |" not in page] == []


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", GUIDE + OTHERS, re.DOTALL), ids=len)
def test_examples_load_cleanly(example):
    assert load(example).warnings == ()


@pytest.mark.parametrize("overrides", re.findall(r"^\| `(\S+=\S+)` \|", GUIDE, re.MULTILINE))
def test_examples_of_rdmalab_set_change_a_benchmark(overrides):
    source = "traffic: [{name: load, rate: 1Gb/s}]"
    assert load(source, overrides=overrides).experiments != load(source).experiments


def test_the_guide_lists_the_shipped_benchmarks():
    table = GUIDE.partition("| Name | Measures |")[2].partition("\n\n")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == {
        path.stem for path in SHIPPED_DIR.glob("*.yml")
    }
