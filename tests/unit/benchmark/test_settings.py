import pytest
from _rdmalab.model.benchmark import Limit, Rate
from support.benchmarks import entry, load, refusal

TWO = {"traffic": [{"name": "load", "pattern": "incast"}, {"name": "probe", "pattern": "pingpong"}]}


def traffic(source=TWO, **changes):
    (experiment,) = load(source, **changes).experiments
    return experiment.traffic


@pytest.mark.parametrize(
    "overrides",
    [
        "size=4KiB,rails=0,1,load.rate=10Gb/s",
        " size = 4 KiB, rails=[0, 1] load.rate='10 Gbps', ",
        {"size": 4096, "rails": [0, 1], "load.rate": "10Gb/s"},
        {"size": "4K", "rails": "0..1", "load": {"rate": "10Gb/s"}},
        '{"size": 4096, "rails": [0, 1], "load.rate": "10Gb/s"}',
        ["size=4KiB", "rails=0-1", {"load.rate": "10Gb/s"}],
    ],
)
def test_forms_of_rdmalab_set(overrides):
    assert [(one.ops[0].max_bytes, one.rails, one.rate) for one in traffic(overrides=overrides)] == [
        (4096, (0, 1), Rate(10, "gbps")),
        (4096, (0, 1), None),
    ]


@pytest.mark.parametrize(
    ("keys", "overrides", "same_as"),
    [
        ("ops: [{op: read, size: 8}, send]", "size=64", "ops: [read, send], size: 64"),
        ("ops: [read, send]", "op=write", ""),
        ("traffic_class: 106", "dscp=1", "traffic_class: 4"),
        ("rate: 1Gb/s", "rate=null", ""),
        ("cpus: 3", "pinning=none", "pinning: none"),
        ("duration: 9", "duration=1", "duration: 1"),
        ("", "count=5", "count: 5"),
        ("", "burst.rest=1ms,pattern=incast", "pattern: incast, burst: {rest: 1ms}"),
        (
            "flows: [{from: node01, to: node02, queue_pairs: 9}]",
            "queue_pairs=2",
            "flows: [{from: node01, to: node02}], queue_pairs: 2",
        ),
    ],
)
def test_an_override_is_never_hidden_by_the_file(keys, overrides, same_as):
    assert entry(keys, overrides=overrides) == entry(same_as)


@pytest.mark.parametrize("variable", ["overrides", "defaults"])
@pytest.mark.parametrize("settings", ["load.size=64,size=32", "size=32,load.size=64"])
def test_a_named_entry_wins_over_a_bare_key(variable, settings):
    assert [one.ops[0].max_bytes for one in traffic(**{variable: settings})] == [64, 32]


def test_a_bare_key_says_which_entries_it_skips():
    (warning,) = load(TWO, overrides="rate=1Gb/s").warnings
    assert warning == "rdmalab_set: rate: does not apply to the pattern of probe"


def test_a_count_that_the_files_duration_may_cut_short_is_noted():
    assert "duration=null" in load("bandwidth", overrides="count=9").warnings[0]
    exact = load("bandwidth", overrides="count=9,duration=null")
    assert (exact.warnings, exact.experiments[0].traffic[0].duration_s) == ((), None)


def test_setting_a_swept_key_replaces_its_sweep():
    def points(overrides):
        swept = {**TWO, "sweep": {"load.size": [8, 16], "dscp": [1, 2]}}
        return [one.point for one in load(swept, overrides=overrides).experiments]

    assert points("size=64") == [{"dscp": 1}, {"dscp": 2}]
    assert points("load.size=64,traffic_class=0") == points("sweep=null") == [{}]
    assert points("sweep.load.size=1..2,dscp=0") == [{"load.size": 1}, {"load.size": 2}]
    assert len(points("probe.dscp=5")) == 4


def test_experiment_keys_can_be_set():
    first, second = load(TWO, overrides="repeats=2,hosts=rack_b,expect.load.gbps.min=90% of link").experiments
    assert (second.repeat, first.placement.hosts[0], first.expect[0].min) == (1, "node05", Limit(90, "link"))


def test_an_entry_need_exist_in_only_one_experiment():
    idle, loaded = load("probe_under_load", overrides="load.queue_pairs=3").experiments
    assert [one.queue_pairs for one in idle.traffic + loaded.traffic] == [1, 1, 3]


@pytest.mark.parametrize(
    ("keys", "defaults", "same_as"),
    [
        ("", "traffic_class=106,duration=7", "traffic_class: 106, duration: 7"),
        ("traffic_class: 0", "traffic_class=106", ""),
        ("dscp: 1", "traffic_class=106", "dscp: 1"),
        ("count: 5", "duration=7,warmup=1", "count: 5"),
        ("op: fetch_add", "size=4K", "op: fetch_add"),
        ("pattern: pingpong", "outstanding=9,other.size=1", "pattern: pingpong"),
        ("pattern: incast", "burst.rest=1ms", "pattern: incast"),
    ],
)
def test_defaults_fill_only_what_is_left_out(keys, defaults, same_as):
    assert entry(keys, defaults=defaults) == entry(same_as)


def test_defaults_yield_to_the_experiment_the_sweep_and_overrides():
    source = {"duration": 3, "traffic": [{}], "sweep": {"dscp": [1]}}
    (only,) = traffic(source, defaults={"duration": 9, "traffic_class": 106, "mtu": 256}, overrides="mtu=512")
    assert (only.duration_s, only.traffic_class, only.mtu) == (3, 4, 512)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("sise=4", "rdmalab_set: sise: unknown key 'sise': did you mean 'size'?"),
        ("lod.size=4", "did you mean 'load'?"),
        ("size", "is not key=value"),
        ("size=", "is empty"),
        ("size=1,size=2", "set twice"),
        ("size=64,128", "ambiguous"),
        ("rate=10GB", "rdmalab_set: rate: '10GB' is ambiguous"),
        ("mode=quick", "does not apply to the pattern of any entry"),
        ("probe.rate=1Gb/s", "does not apply to the pattern `pingpong`"),
        ("mtu.x=1", "no keys inside"),
    ],
)
def test_refusals(overrides, message):
    assert message in refusal(TWO, overrides=overrides)


def test_a_misspelt_default_is_refused():
    assert "rdmalab_defaults: trafic_class" in refusal(TWO, defaults={"trafic_class": 1})


def test_experiments_cannot_be_given_one_name():
    assert "several experiments one name" in refusal("incast", overrides="name=same")
