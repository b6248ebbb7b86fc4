import dataclasses
from pathlib import Path

import pytest
from _rdmalab.foreign.verbsmarks import verbsmarks_pb2 as pb
from _rdmalab.foreign.verbsmarks.text import parse_config
from _rdmalab.model.benchmark import Burst, Entry, Expectation, ExplicitFlow, Limit, Op, Rate
from support.benchmarks import HOSTS, load, refusal

SAMPLES = Path(__file__).parent / "samples"


def sample(name, **changes):
    return load(str(SAMPLES / f"{name}.textpb"), **changes)


@pytest.fixture
def edited(tmp_path):
    """Copy the samples, with one replacement in one of them, and return that one's path."""

    def edit(name, old, new):
        for path in SAMPLES.rglob("*.textpb"):
            copy = tmp_path / path.relative_to(SAMPLES.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(path.read_text())
        path = tmp_path / "samples" / f"{name}.textpb"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))
        return str(path)

    return edit


def declared_fields(message):
    for field in message.fields:
        yield field.full_name
        if field.message_type and not field.message_type.GetOptions().map_entry:
            yield from declared_fields(field.message_type)


def used_fields(message):
    for field, value in message.ListFields():
        yield field.full_name
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from used_fields(item)


def test_the_samples_use_every_field():
    used = {
        name for path in SAMPLES.rglob("*.textpb") for name in used_fields(parse_config(path.read_text(), ""))
    }
    assert used == {
        *declared_fields(pb.LeaderConfig.DESCRIPTOR),
        *declared_fields(pb.ExperimentConfig.DESCRIPTOR),
    }


def test_every_shape_of_traffic():
    (experiment,) = sample("shapes").experiments
    zero, one, two, three = "node04", "node03", "node02", "node01"
    shared = {
        "rails": (0,),
        "pinning": "none",
        "pd": "follower",
        "mr_count": 3,
        "cq": "private",
        "inline_bytes": 0,
    }
    unbatched = {**shared, "batch": 1, "signal_every": 1}
    assert [dataclasses.replace(entry, cpus={}) for entry in experiment.traffic] == [
        Entry(
            "pattern5", (Op("write_imm", 512, 512, 3), Op("send_imm", 48, 48, 1, (two,))), "explicit",
            flows=(ExplicitFlow(zero, one), ExplicitFlow(two, one, queue_pairs=1)), queue_pairs=3,
            bidirectional=True, rate=Rate(0.25, "gbps"), arrivals="poisson", outstanding=64, queue_depth=64,
            delay_s=0.25, warmup_s=0.1, duration_s=1.5, cooldown_s=0.1, validate=True, receives=80,
            traffic_class=106, rnr_timer=5, timeout=17, **{**unbatched, "cq": "shared", "inline_bytes": 48},
        ),
        Entry(
            "pattern6", (Op("send", 256, 256),), "uniform_random", (zero,), (zero, one, two), connection="ud",
            queue_pairs=2, outstanding=8, duration_s=1, count=300, **unbatched,
        ),
        Entry(
            "pattern7", (Op("read", 12500, 12500),), "incast", (zero, one, two), (three,),
            burst=Burst(2, 0.002), duration_s=1, **shared,
        ),
        Entry(
            "pattern8", (Op("send", 16, 16),), "pingpong", (two,), (three,), count=200, events=True,
            **{**shared, "cq": "shared"},
        ),
        Entry(
            "pattern9", (Op("write", 2048, 2048),), "pairs", (one,), (zero,), bidirectional=True,
            outstanding=32, batch=8, signal_every=8, duration_s=2, count=4000, **shared,
        ),
    ]  # fmt: skip
    assert [entry.cpus[one] for entry in experiment.traffic] == [(6,), (4,), (5,), (6,), (4,)]
    assert experiment.placement.hosts == HOSTS[:4]
    assert experiment.expect == (Expectation("pattern5", "ops", Limit(100), per="endpoint"),)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        (
            "shapes",
            "quorum_time_out_sec description enable_tracing tracing_warmup_iterations skip_latency_stats",
        ),
        ("shapes", "bypass_tdigest_buffering expected_offered_load_ratio"),
        (
            "sweeps/open_loop",
            "hosts experiment_description remote_base_dir local_base_dir experiment_execution_log",
        ),
    ],
)
def test_ignored_fields_are_named(name, fields):
    words = " ".join(sample(name).warnings).replace(",", "").split()
    assert set(fields.split()) <= set(words)


def test_verbsmarks_defaults_are_kept_and_followers_come_in_inventory_order():
    benchmark = sample("one_flow", hosts=HOSTS[2:])
    (entry,) = benchmark.experiments[0].traffic
    assert (entry.flows, entry.cpus) == ((ExplicitFlow("node03", "node04"),), {"node04": (1,)})
    assert (entry.pd, entry.mr, entry.mr_count, entry.cq) == ("queue_pair", "dedicated", 2, "private")
    assert (entry.timeout, entry.rnr_timer, entry.warmup_s, benchmark.warnings) == (14, 12, 0, ())


@pytest.mark.parametrize(
    ("affinity", "core", "strict"),
    [
        ("TYPE_NONE", None, False),
        ("PER_TRAFFIC_PATTERN", (3,), False),
        ("PER_TRAFFIC_PATTERN_STRICT", (3,), True),
        ("TRAFFIC_PATTERN_SEPARATE", (6,), False),
        ("TRAFFIC_PATTERN_SEPARATE_STRICT", (6,), True),
    ],
)
def test_thread_affinity(edited, affinity, core, strict):
    benchmark = load(edited("one_flow", "AFFINITY_EXPLICIT", f"AFFINITY_{affinity}"))
    (entry,) = benchmark.experiments[0].traffic
    assert (entry.cpus.get("node01"), entry.strict_pinning) == (core, strict)
    assert "explicit_thread_affinity_param is ignored" in benchmark.warnings[0]


def test_an_incasts_offered_load_becomes_its_rest(edited):
    path = edited(
        "shapes", "closed_loop_max_outstanding: 1\n", "open_loop_parameters { offered_load_gbps: 0.02 }\n"
    )
    assert load(path).experiments[0].traffic[2].burst.rest_s == pytest.approx(2 * 12500 * 8 / 0.02e9)


def test_a_sweep_runs_every_combination():
    benchmark = sample("sweeps/open_loop")
    assert benchmark.name == "open"
    assert [(one.point["size"], one.point["op"], one.repeat) for one in benchmark.experiments] == [
        (size, op, repeat) for size in (64, 128) for op in ("read", "write*3+send*1") for repeat in (0, 1)
    ]
    first, second = benchmark.experiments[-1].traffic
    assert second == dataclasses.replace(first, name="pattern4", cpus={})
    assert first.ops == (Op("write", 128, 128, 3), Op("send", 128, 128, 1))
    assert (first.queue_pairs, first.rate, first.arrivals) == (6, Rate(0.01, "gbps"), "uniform")
    assert (first.outstanding, first.inline_bytes, first.duration_s, first.traffic_class) == (None, 64, 2, 96)


def test_a_closed_loop_sweep():
    entries = [one.traffic[0] for one in sample("sweeps/closed_loop").experiments]
    assert [(entry.outstanding, entry.batch, entry.count) for entry in entries] == [(8, 4, 400), (16, 4, 400)]


def test_rdmalab_set_replaces_a_swept_key_and_leaves_the_others_true():
    experiments = sample("sweeps/open_loop", overrides="op=send,repeats=1").experiments
    assert [(one.point["size"], one.traffic[0].ops) for one in experiments] == [
        (size, (Op("send", size, size),)) for size in (64, 128)
    ]
    assert "op" not in experiments[0].point


def test_a_file_is_known_by_its_content_too(tmp_path):
    (tmp_path / "counted.txt").write_text((SAMPLES / "counted.textpb").read_text())
    assert load(str(tmp_path / "counted.txt")) == sample("counted")


@pytest.mark.parametrize(
    ("name", "old", "new", "warning"),
    [
        ("one_flow", "mean: 1000", "mean: 1000 max: 2000", "min and max are ignored"),
        ("one_flow", "ratio: 1", "ratio: 1 op_size: 8", "op_size is ignored"),
        ("one_flow", "num_mrs_per_qp", "num_mrs_per_pd", "num_mrs_per_pd is ignored"),
        ("one_flow", "traffic_pattern_id: 3", "traffic_pattern_id: 4", "pattern 4, and there is none"),
        ("one_flow", "group_size: 2", 'group_size: 2 follower_alias_to_id { key: "x" }', "inventory order"),
        ("shapes", "validate_op_buffers: true", "", "populate_op_buffers is ignored"),
        ("shapes", "timeout: 17", "max_ops_to_initiate: 500", "buffer_time is ignored"),
    ],
)
def test_warnings(edited, name, old, new, warning):
    assert warning in " ".join(load(edited(name, old, new)).warnings)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "one_flow",
            "group_size",
            "group_sise",
            ":2: unknown field 'group_sise': did you mean 'group_size'?",
        ),
        ("one_flow", "OP_WRITE", "OP_WRIT", "did you mean 'RDMA_OP_WRITE'?"),
        ("one_flow", "RDMA_OP_WRITE", "77", "has no value 77"),
        ("one_flow", "mean: 1000", "mean: 1000 mean: 8", "duplicate field 'mean'"),
        ("one_flow", "mean: 1000", "mean: nan", "not a size"),
        ("one_flow", "mean: 1000", "", "has no message size"),
        ("one_flow", "group_size: 2", "group_size: 9", "group_size is 9, and this run has 8 followers"),
        ("one_flow", "target: 1", "target: 2", "traffic_patterns[0]: follower 2 is not among 0, 1"),
        ("one_flow", "closed_loop_max_outstanding: 16", "", "has no load"),
        ("one_flow", "explicit_traffic", "open_loop_parameters {} explicit_traffic", "exclude each other"),
        ("one_flow", "experiment_time { seconds: 1 }", "", "never ends"),
        ("one_flow", "} }\n}", "} }", "not valid text protobuf"),
        ("shapes", '"node04"', '"stranger"', "not followers of this run: stranger"),
        ("shapes", "global_traffic_id: 6", "global_traffic_id: 5", "the same global_traffic_id"),
        ("shapes", "any_subset: 3", "any_subset: 5", "any_subset is 5, of 4"),
        (
            "sweeps/closed_loop",
            "batch_size",
            "batch",
            ":4: unknown field 'batch': did you mean 'batch_size'?",
        ),
        ("sweeps/closed_loop", "counted", "gone", "the template samples/gone.textpb does not exist"),
        ("sweeps/closed_loop", "counted", "sweeps/closed_loop", "must be a LeaderConfig"),
        ("sweeps/closed_loop", "batch_size", "offered_loads", "keep one"),
        ("sweeps/closed_loop", "batch_size", "number_of_qps", "needs flows"),
        ("sweeps/open_loop", "traffic_class", "iterations", "have iterations to sweep"),
        ("sweeps/open_loop", "number_of_threads: 2", "number_of_threads: 999999", "sweep fewer values"),
    ],
)
def test_refusals(edited, name, old, new, message):
    assert message in refusal(edited(name, old, new))
