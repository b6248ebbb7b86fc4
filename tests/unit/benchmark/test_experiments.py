import pytest
from _rdmalab.model.benchmark import Expectation, Limit, Placement, Rate, Search
from support.benchmarks import HOSTS, RACKS, load, refusal

TRAFFIC = "traffic: [{name: load, pattern: incast}, {name: probe, pattern: pingpong}]"


def experiments(keys, **changes):
    return load(f"{{{TRAFFIC}, {keys}}}", **changes).experiments


@pytest.mark.parametrize(
    ("written", "expectation"),
    [
        ("probe.p99_us: {max: 10}", Expectation("probe", "p99_us", max=Limit(10))),
        ("probe.p99.9_us: {max: 1.5ms}", Expectation("probe", "p99_9_us", max=Limit(1500))),
        ("probe.latency_us.p50: {max: baseline}", Expectation("probe", "p50_us", max=Limit(100, "baseline"))),
        (
            "load.gbps: {min: 90 % of the Median, per: host}",
            Expectation("load", "gbps", Limit(90, "median"), per="host"),
        ),
        (
            "load.gbps: {min: 500Mb/s, max: 101% of link}",
            Expectation("load", "gbps", Limit(0.5), Limit(101, "link")),
        ),
        ("load.ops_per_s: {min: 2M/s}", Expectation("load", "ops_per_s", Limit(2e6))),
        ("load.loss_percent: {max: 0.1%}", Expectation("load", "loss_percent", max=Limit(0.1))),
        ("load.fairness: {min: 0.9}", Expectation("load", "fairness", Limit(0.9), per="total")),
    ],
)
def test_limits(written, expectation):
    assert experiments(f"expect: {{{written}}}")[0].expect == (expectation,)


def test_a_bare_metric_is_for_every_entry():
    assert [one.entry for one in experiments("expect: {errors: {max: 0}}")[0].expect] == ["load", "probe"]


def test_where_matches_values_however_they_are_spelt():
    rules = "[{min: 1}, {min: 2, where: {load.size: [2048, 4KiB]}}]"
    keys = f"sweep: {{load.size: 1K..4K}}, expect: {{load.gbps: {rules}}}"

    def limits(**changes):
        return [[rule.min.value for rule in one.expect] for one in experiments(keys, **changes)]

    assert limits() == [[1], [1, 2], [1, 2]]
    assert limits(overrides="size=4K") == [[1, 2]]
    assert limits(overrides="load.size=64") == [[1]]


def test_search():
    (found,) = experiments(
        "search: {entry: load, watch: probe, low: 1Gb/s, high: 9Gb/s, max: 0.02ms, steps: 5}"
    )
    assert found.search == Search("load", Rate(1, "gbps"), Rate(9, "gbps"), "probe", "p99_us", 20, 5)
    alone = (
        load("{traffic: [{}], search: {low: 1/s, high: 9/s, metric: p50_us, max: 7}}").experiments[0].search
    )
    assert (alone.entry, alone.watch, alone.metric, alone.max_us) == ("pairs", "pairs", "p50_us", 7)


@pytest.mark.parametrize(
    ("written", "placement"),
    [
        ("null", Placement(HOSTS)),
        ("'node05,node02'", Placement(("node02", "node05"))),
        ("{count: 2, among: rack_b, host: node06}", Placement(HOSTS[4:], 2, host="node06")),
        ("{count: 3, rack: a, required: yes}", Placement(HOSTS, 3, rack="a", required=True)),
    ],
)
def test_placement(written, placement):
    assert experiments(f"hosts: {written}")[0].placement == placement


def test_a_scan_is_given_only_the_hosts_that_it_names():
    (scan,) = load("traffic: [{pattern: scan, from: rack_b, to: node01}]").experiments
    assert scan.placement.hosts == ("node01", *HOSTS[4:])


def test_for_each_rack_narrows_the_traffic_to_each():
    source = {"for_each": "rack", "overlap": True, "traffic": [{"pattern": "incast", "to": "node01,node08"}]}
    assert [
        (one.point, one.placement.hosts, one.traffic[0].to, one.overlap) for one in load(source).experiments
    ] == [
        ({"rack": "a"}, HOSTS[:4], ("node01",), True),
        ({"rack": "b"}, HOSTS[4:], ("node08",), True),
    ]


def test_for_each_rack_never_skips_a_host_in_silence():
    source = {"for_each": "rack", "traffic": [{}]}
    assert "set rdmalab_rack for node08" in refusal(source, racks={**RACKS, "node08": None})
    assert "fewer than 2 hosts: c" in load(source, racks={**RACKS, "node08": "c"}).warnings[0]


def test_experiments_share_the_keys_beside_them():
    benchmark = load("""
        name: both
        duration: 3s
        expect: {errors: {max: 0}}
        experiments:
          - {traffic: [{}], expect: {gbps: {min: 1}}}
          - {name: short, duration: 1s, traffic: [{}]}
    """)
    assert [(one.name, one.traffic[0].duration_s, len(one.expect)) for one in benchmark.experiments] == [
        ("both-1", 3, 2),
        ("short", 1, 1),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("expect: {prob.p99_us: {max: 1}}", "did you mean 'probe'?"),
        ("expect: {load.gbs: {min: 1}}", "did you mean 'gbps'?"),
        ("expect: {load.gbps: 90}", "{min: 90} or {max: 90}"),
        ("expect: {load.gbps: {per: host}}", "sets no limit"),
        ("expect: {load.gbps: {min: 90%}}", "90% of what?"),
        ("expect: {load.gbps: {min: 90% of lnk}}", "did you mean 'link'?"),
        ("expect: {load.gbps: {min: 5/s}}", "not in the unit"),
        ("expect: {load.gbps: {min: 9, max: 1}}", "nothing can pass"),
        ("expect: {load.p99_us: {max: 9% of link}}", "a link has no"),
        ("expect: {load.bus_gbps: {min: 1}}", "has no `bus_gbps`"),
        ("expect: {load.fairness: {min: 1, per: flow}}", "remove `per`"),
        ("expect: {gbps: {min: 1, where: {size: 8}}}", "is not swept"),
        ("sweep: {size: [8, 16]}, expect: {gbps: {min: 1, where: {size: 9}}}", "no sweep point has 9"),
        ("search: {low: 1Gb/s, high: 2Gb/s, max: 1}", "say which `entry`"),
        ("search: {entry: probe, low: 1Gb/s, high: 2Gb/s, max: 1}", "no rate to vary"),
        ("search: {entry: load, low: 1Gb/s, high: 2/s, max: 1}", "same unit"),
        ("search: {entry: load, low: 1Gb/s, max: 1}", "`high` is missing"),
        ("hosts: {count: 9}", "asks for 9 hosts, and has 8"),
        ("hosts: {count: 5, rack: a, required: true}", "asks for 5 hosts, and has 4"),
        ("hosts: {count: 2, rack: c}", "the racks are a and b"),
        ("hosts: {rack: a}", "add `count`"),
        ("hosts: {count: 2, among: rack_a, host: node08}", "`among` leaves out"),
        ("hosts: {count: 2, rack: a}, for_each: rack", "runs in every rack"),
        ("experiments: [{name: a}, {name: a}]", "two experiments are named 'a'"),
    ],
)
def test_refusals(keys, message):
    assert message in refusal(f"{{{TRAFFIC}, {keys}}}")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("traffic: [{pattern: scan}, {}]", "a scan must be alone"),
        ("traffic: [{from: node01, to: node01}]", "traffic[0]: traffic entry 'pairs' (pairs) has no flow"),
        ("traffic: [{op: read, connection: ud}]", "traffic[0]: UD cannot carry read"),
        ("traffic: [{name: a}, {name: a}]", "two entries are named 'a'"),
        ("{hosts: rack_a, traffic: [{to: node08}]}", "`to` has none of the hosts"),
        ("{hosts: rack_a, traffic: [{flows: [{from: node01, to: node08}]}]}", "leaves the hosts"),
    ],
)
def test_traffic_that_does_not_fit_its_experiment(source, message):
    assert message in refusal(source)
