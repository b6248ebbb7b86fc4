import pytest
from _rdmalab.model.benchmark import Rate
from hypothesis import given
from hypothesis import strategies as st
from support.benchmarks import load, refusal

TRAFFIC = "traffic: [{name: load, pattern: incast}, {name: probe, pattern: pingpong}]"


def sweep(axes, traffic="traffic: [{name: load, pattern: incast}]"):
    return load(f"{{{traffic}, sweep: {{{axes}}}}}").experiments


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("size: 64..1KiB", [64, 128, 256, 512, 1024]),
        ("size: [8, 1K..3K]", [8, 1024, 2048, 3072]),
        ("size: '64, 4KiB'", [64, 4096]),
        ("size: [[64..128], 4KiB]", ["[64..128]", 4096]),
        ("service_level: 0..3 step 1", [0, 1, 2, 3]),
        ("duration: 100ms..300ms step 100ms", [0.1, 0.2, 0.3]),
        ("rate: 500Mb/s..2Gb/s", [0.5, 1, 2]),
        ("rate: [1k/s, null]", [1000, None]),
        ("op: [WRITE, read]", ["write", "read"]),
        ("validate: [no, yes]", [False, True]),
        ("rails: [0, 0..3]", [0, "0..3"]),
        ("from: [node02, rack_b]", ["node02", "rack_b"]),
        ("load.burst.degree: 1..2", [1, 2]),
        ("hosts.count: [2, 4]", [2, 4]),
        ("seed: 7", [7]),
    ],
)
def test_points_are_numbers_in_base_units(axis, values):
    key = axis.partition(":")[0]
    assert [experiment.point for experiment in sweep(axis)] == [{key: value} for value in values]


def test_swept_keys_multiply_and_reach_their_entries():
    experiments = sweep("load.rate: [1Gb/s, 2Gb/s], size: [8, 16]", TRAFFIC)
    assert [(one.traffic[0].rate, [e.ops[0].max_bytes for e in one.traffic]) for one in experiments] == [
        (Rate(gbps, "gbps"), [size, size]) for gbps in (1, 2) for size in (8, 16)
    ]


def test_a_sweep_reaches_inside_values():
    assert [one.traffic[0].burst.degree for one in sweep("burst.degree: [1, 3]")] == [1, 3]
    mixes = sweep("ops.1.weight: [2, 5]", "traffic: [{ops: [write, send]}]")
    assert [[op.weight for op in one.traffic[0].ops] for one in mixes] == [[1, 2], [1, 5]]


@given(st.integers(1, 4096), st.integers(0, 2**20))
def test_a_range_runs_both_ends_and_never_more_than_doubles(first, more):
    sizes = [one.traffic[0].ops[0].max_bytes for one in sweep(f"size: {first}..{first + more}")]
    assert (sizes[0], sizes[-1]) == (first, first + more)
    assert all(low < high <= 2 * low for low, high in zip(sizes, sizes[1:]))


def test_repeats_have_seeds_of_their_own_that_follow_the_first():
    def seeds(seed):
        experiments = load(
            {"traffic": [{}], "repeats": 3, "seed": seed, "sweep": {"size": [8, 9]}}
        ).experiments
        assert [(one.point["size"], one.repeat) for one in experiments] == [
            (s, r) for s in (8, 9) for r in range(3)
        ]
        return [one.seed for one in experiments]

    assert seeds(5)[0] == 5
    assert seeds(5)[:3] == seeds(5)[3:]
    assert len({*seeds(5), *seeds(6)}) == 6


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ("lod.rate: [1Gb/s]", "did you mean 'load'?"),
        ("load.rat: [1Gb/s]", "did you mean 'rate'?"),
        ("probe.rate: [1Gb/s]", "does not apply to the pattern `pingpong`"),
        ("mode: [quick]", "does not apply to the pattern of any entry"),
        ("size: []", "is empty"),
        ("size: '1,024'", "one number or several"),
        ("size: 8MiB..64", "backwards"),
        ("dscp: 0..8", "never rises"),
        ("op: read..write", "not a range of numbers"),
        ("load.rate: [1Gb/s, 5/s]", "one unit"),
        ("size: [8], load.size: [9]", "sets the same thing"),
        ("dscp: [8], traffic_class: [9]", "sets the same thing"),
        ("load.ops.3.size: [8]", "no item 3"),
        ("count: 1..1e12 step 1", "more than 10,000 points"),
        ("size: 1..200 step 1, dscp: 0..63 step 1", "12,800 points"),
    ],
)
def test_refusals(axes, message):
    assert message in refusal(f"{{{TRAFFIC}, sweep: {{{axes}}}}}")


def test_too_many_experiments():
    assert "over 100,000 experiments" in refusal(
        {"traffic": [{}], "repeats": 60000, "sweep": {"size": [8, 9]}}
    )
