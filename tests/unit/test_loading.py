import json

import pytest
from _rdmalab import codec
from _rdmalab.benchmark.entry_keys import ENTRY_KEYS
from _rdmalab.benchmark.experiment_keys import EXPERIMENT_KEYS
from _rdmalab.errors import RdmalabError
from _rdmalab.model.benchmark import Benchmark
from hypothesis import given, settings
from hypothesis import strategies as st
from support.benchmarks import HOSTS, SHIPPED_DIR, load, refusal

PLAIN = {"name": "café", "duration": 5, "traffic": [{"op": "read", "size": "4KiB", "validate": True}]}
TEXT = "name: café\nduration: 5s\ntraffic:\n  - op: read\n    size: 4096\n    validate: true\n"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-16"),
        TEXT.replace(" ", "\u00a0").encode(),
        f"---\n{TEXT}...\n---\n".encode(),
        json.dumps(PLAIN, indent="\t").encode(),
        json.dumps(PLAIN, separators=(",", ":")).encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "mine.yml").write_bytes(content)
    assert load("mine.yml", cwd=str(tmp_path)) == load(PLAIN)


def test_a_file_in_a_code_page_is_refused_at_its_line(tmp_path):
    (tmp_path / "mine.yml").write_bytes(f"---\n{TEXT}".encode("cp1252"))
    assert "mine.yml, line 2: is not UTF-8 text: save it as UTF-8" in refusal("mine.yml", cwd=str(tmp_path))


def test_text_is_read_like_a_file():
    assert load(TEXT) == load(json.dumps(PLAIN)) == load(PLAIN)


def test_a_name_may_be_in_any_script():
    name = "ラック \U0001f468\u200d\U0001f52c"
    assert load(json.dumps({**PLAIN, "name": name})).name == name


def test_anchors_and_merges():
    text = """
        traffic:
          - &first {name: a, op: read, size: 64}
          - {<<: *first, name: b, size: 128}
    """
    traffic = load(text).experiments[0].traffic
    assert [(one.name, one.ops[0].op, one.ops[0].max_bytes) for one in traffic] == [
        ("a", "read", 64),
        ("b", "read", 128),
    ]


def test_all_problems_come_at_once_with_file_line_and_key(tmp_path):
    (tmp_path / "bad.yml").write_text(
        "duraton: 5s\ntraffic:\n  - name: a\n    size: 64\n    size: 128\n    rate: 10GB\n    to: node1\n"
        "sweep:\n  bach: [1, 2]\nexpect:\n  a.p99: {max: 1}\n"
    )
    lines = refusal("bad.yml", cwd=str(tmp_path), overrides="tos=3").splitlines()
    assert lines[0] == "The benchmark has 7 problems:"
    for start, fix in (
        ("bad.yml:1: duraton:", "'duration'"),
        ("bad.yml:5: traffic[0].size: duplicate key", "bad.yml:4"),
        ("bad.yml:6: traffic[0].rate:", "10Gb/s"),
        ("bad.yml:7: traffic[0].to:", "'node01'"),
        ("bad.yml:9: sweep.bach:", "'batch'"),
        ("bad.yml:11: expect.a.p99:", "'p99_us'"),
        ("rdmalab_set: tos:", "'traffic_class'"),
    ):
        assert any(line.strip().startswith(start) and fix in line for line in lines), (start, lines)


def alias_bomb():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 10)]
    return "\n".join(["a0: &a0 [1]", *levels])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("bandwith", "did you mean 'bandwidth'?"),
        ("no/such.yml", "there is no file"),
        ("docs", "cannot be read"),
        ("", "must be a shipped benchmark's name"),
        ([{"traffic": []}], "must be a shipped benchmark's name"),
        ({}, "`traffic` is missing"),
        ({"traffic": []}, "is empty"),
        ({"experiments": []}, "is empty"),
        ({"traffic": ["pairs"]}, "expected `key: value` pairs"),
        ({"traffic": [{}], "size": 64}, "belongs to a traffic entry"),
        ("# a\n# b\n", "is empty"),
        ("- a\n- b\n", "a benchmark is a mapping"),
        ("traffic: [{}]\n---\ntraffic: [{}]\n", "a second YAML document"),
        ("traffic:\n\t- op: read\n", "spaces, not tabs"),
        ("traffic: [{from: node[01:02]}]", "put quotes round"),
        ("traffic:\n  - from: !node01\n", "put quotes round"),
        ("traffic:\n  - from: *01\n", "put quotes round"),
        ("traffic:\n  - size: {{ size }}\n", "not a template"),
        ("```yaml\ntraffic: [{}]\n```\n", "remove the Markdown fence"),
        ('{\n// why\n"traffic": [{}]}', "start a comment with #"),
        ('{"name": "a\\tb", "traffic": [{}]}', "no tabs or control codes"),
        ("traffic: [{size:64}]", "a colon and then a space"),
        ("traffic: !!python/object/apply:os.getpid []\n\n", "as a tag"),
        ("traffic: &self [*self]", "no anchor"),
        pytest.param("traffic: " + "[" * 21 + "]" * 21, "nested more than 20", id="deep"),
        pytest.param(alias_bomb(), "more than 500,000 values", id="aliases"),
    ],
)
def test_refusals(source, message):
    assert message in refusal(source)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"#" * (2**22 + 1), "4 MiB"), (b"\x7fELF\0", "not a text file")],
    ids=["huge", "binary"],
)
def test_files_that_cannot_be_benchmarks(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    assert message in refusal(str(tmp_path / "file"))


@pytest.mark.parametrize("transport", ["verbs", "tcp"])
@pytest.mark.parametrize("path", sorted(SHIPPED_DIR.glob("*.yml")), ids=lambda path: path.stem)
def test_shipped_benchmarks_load_cleanly_and_survive_the_wire(path, transport):
    hosts = HOSTS[2:7] if path.stem == "congestion" else HOSTS[2:4]
    if (path.stem, transport) == ("gpu_acceptance", "tcp"):
        assert "tcp cannot carry memory: cuda" in refusal(path.stem, transports=(transport,))
        return
    benchmark = load(path.stem, hosts=hosts, transports=(transport,))
    assert (benchmark.name, benchmark.warnings) == (path.stem, ())
    assert codec.loads(Benchmark, codec.dumps(benchmark)) == benchmark


def test_the_default_is_smoke():
    assert load(None) == load("smoke")


KEYS = st.sampled_from(
    [
        *ENTRY_KEYS,
        *EXPERIMENT_KEYS,
        "min",
        "among",
        "degree",
        "pairs.gbps",
        "ops.0.size",
        "burst.ops",
        "where",
    ]
)
WORDS = [
    "",
    "1",
    "0",
    "1..4",
    "2Gb/s",
    "rack_a",
    "node01",
    "incast",
    "scan",
    "read",
    "rack",
    "true",
    "a,b",
    "50% of link",
]
VALUES = st.recursive(
    st.none() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
MAPPINGS = st.dictionaries(KEYS, VALUES, max_size=2)


@settings(max_examples=300)
@given(MAPPINGS, MAPPINGS, MAPPINGS, MAPPINGS, MAPPINGS)
def test_any_structure_gives_a_benchmark_or_an_error_with_a_place(top, first, sweep, overrides, defaults):
    try:
        benchmark = load({"traffic": [first], "sweep": sweep, **top}, overrides=overrides, defaults=defaults)
    except RdmalabError as error:
        assert str(error).splitlines()[-1].strip().startswith("rdmalab_")
    else:
        assert benchmark.experiments
        assert codec.loads(Benchmark, codec.dumps(benchmark)) == benchmark
