import dataclasses

import pytest
from _rdmalab.benchmark.entry_keys import ENTRY_KEYS
from _rdmalab.model.benchmark import Burst, Entry, ExplicitFlow, Floor, Op, Rate
from support.benchmarks import HOSTS, entry, load, refusal

# What to write, and the field's value. The last test checks that no field is missing here.
FIELDS = {
    "name": ("name: Bulk load", "Bulk load"),
    "ops": ("op: WRITE, size: 4 kib", (Op("write", 4096, 4096),)),
    "pattern": ("pattern: Uniform-Random", "uniform_random"),
    "from_": ("from: rack_b", HOSTS[4:]),
    "to": ("to: [node03, node01]", ("node03", "node01")),
    "flows": (
        "flows: [{from: node01, to: node02, rail: 1, to_rail: 0, queue_pairs: 3}]",
        (ExplicitFlow("node01", "node02", 1, 0, 3),),
    ),
    "rails": ("rails: '0-2,5'", (0, 1, 2, 5)),
    "to_rails": ("rails: 0..1, to_rails: [1, 0]", (1, 0)),
    "bidirectional": ("bidirectional: yes", True),
    "burst": ("pattern: incast, burst: {degree: 3, rest: 2ms, ops: 4}", Burst(3, 0.002, 4)),
    "mode": ("pattern: scan, mode: quick", "quick"),
    "scope": ("pattern: scan, scope: across_racks", "across_racks"),
    "algorithm": ("pattern: broadcast, algorithm: 'tree, multicast'", ("tree", "multicast")),
    "delay_s": ("delay: 500ms", 0.5),
    "warmup_s": ("warmup: 0", 0),
    "duration_s": ("duration: '5'", 5),
    "cooldown_s": ("cooldown: 1min", 60),
    "count": ("count: 1e6", 1_000_000),
    "rate": ("rate: 50000/s", Rate(50000, "ops_per_s")),
    "arrivals": ("rate: 1Gb/s, arrivals: Poisson", "poisson"),
    "outstanding": ("outstanding: 7", 7),
    "validate": ("validate: on", True),
    "on_error": ("on_error: continue", "continue"),
    "op_timeout_s": ("op_timeout: 250ms", 0.25),
    "queue_pairs": ("queue_pairs: 10000", 10000),
    "threads": ("threads: 2, queue_pairs: 2", 2),
    "batch": ("batch: 32", 32),
    "signal_every": ("signal_every: 100", 100),
    "pinning": ("pinning: none", "none"),
    "cpus": ("cpus: {'node0[1:2]': 2-3, node02: 9}", {"node01": (2, 3), "node02": (9,)}),
    "strict_pinning": ("strict_pinning: true", True),
    "huge_pages": ("huge_pages: true", True),
    "events": ("pattern: pingpong, events: true", True),
    "memory": ("memory: CUDA", "cuda"),
    "to_memory": ("to_memory: rocm", "rocm"),
    "gpus": ("memory: cuda, gpus: [2, 2, 0]", (2, 2, 0)),
    "setup": ("setup: rdma_cm", "rdma_cm"),
    "connection": ("connection: UC", "uc"),
    "queue_depth": ("queue_depth: 512", 512),
    "inline_bytes": ("inline: 0", 0),
    "receives": ("op: send, receives: 300", 300),
    "cq": ("cq: private", "private"),
    "srq": ("op: send, srq: true", True),
    "pd": ("pd: follower", "follower"),
    "mr": ("mr: dedicated", "dedicated"),
    "relaxed_ordering": ("relaxed_ordering: false", False),
    "floor": ("pattern: scan, floor: 350Gb/s", Floor(350, "gbps")),
    "sensitivity_percent": ("pattern: scan, sensitivity: 5%", 5),
    "mr_count": ("mr_count: 4", 4),
    "mtu": ("mtu: 4K", 4096),
    "gid_index": ("gid_index: 3", 3),
    "gid_subnet": ("gid_subnet: 192.0.2.7/24", "192.0.2.0/24"),
    "pkey": ("pkey: 0x8001", 0x8001),
    "service_level": ("service_level: 3", 3),
    "traffic_class": ("dscp: 26", 104),
    "flow_labels": ("flow_labels: [0x10, 17]", (16, 17)),
    "timeout": ("timeout: 18", 18),
    "retries": ("retries: 0", 0),
    "rnr_retries": ("rnr_retries: 3", 3),
    "rnr_timer": ("rnr_timer: 1", 1),
    "read_depth": ("op: read, read_depth: 4", 4),
}


# The experiment's `probe_share` sets `groups`.
DERIVED = ("groups", "insists_on_class_0")


def test_with_rdma_cm_a_class_of_0_differs_from_none():
    assert entry("setup: rdma_cm, dscp: 0").insists_on_class_0
    assert not entry("setup: rdma_cm").insists_on_class_0


@pytest.mark.parametrize("field", [one.name for one in dataclasses.fields(Entry) if one.name not in DERIVED])
def test_every_field_has_a_key(field):
    written, value = FIELDS[field]
    assert field in {key.field or key.name for key in ENTRY_KEYS.values()}
    assert getattr(entry(written), field) == value != getattr(entry(""), field)


def test_defaults():
    assert entry("") == Entry("pairs", (Op("write", 65536, 65536),), duration_s=2, warmup_s=0.5)
    assert entry("pattern: pingpong").ops == (Op("send", 8, 8),)
    assert entry("op: compare_swap").ops == (Op("compare_swap", 8, 8),)
    assert (entry("pattern: scan").duration_s, entry("pattern: scan").warmup_s) == (1, 0.2)
    assert (entry("count: 5").duration_s, entry("count: 5").warmup_s) == (None, 0)
    assert entry("cpus: [1, 3]").cpus == dict.fromkeys(HOSTS, (1, 3))
    assert entry("rate: null") == entry("")


def test_entries_inherit_from_their_experiment_and_get_distinct_names():
    text = "{duration: 3s, on_error: continue, traffic: [{}, {duration: 1s}, {count: 9}]}"
    traffic = load(text).experiments[0].traffic
    assert [(one.duration_s, one.on_error) for one in traffic] == [
        (3, "continue"),
        (1, "continue"),
        (3, "continue"),
    ]
    assert [one.name for one in traffic] == ["pairs", "pairs-2", "pairs-3"]


@pytest.mark.parametrize("sizes", ["{64: 3, 1K..2K: 1}", "[{size: 64, weight: 3}, 1K..2K]"])
def test_an_ops_sizes_share_its_weight(sizes):
    mix = f"size: 100, ops: [{{op: read, weight: 8, size: {sizes}}}, {{op: send, hosts: node01}}, fetch_add]"
    assert entry(mix).ops == (
        Op("read", 64, 64, 6),
        Op("read", 1024, 2048, 2),
        Op("send", 100, 100, 1, ("node01",)),
        Op("fetch_add", 8, 8, 1),
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("sise: 4", "traffic[0].sise: unknown key: did you mean 'size'?"),
        ("tx_depth: 4", "did you mean 'outstanding'?"),
        ("op: wirte", "did you mean 'write'?"),
        ("repeats: 3", "belongs to the experiment"),
        ("memory: gpu", "cuda"),
        ("size: ", "is empty"),
        ("count: ", "has no value"),
        ("size: 0", "out of range"),
        ("size: 4K..64", "backwards"),
        ("size: 3GiB", "give 1 to 2GiB"),
        ("queue_pairs: 1e9", "give 1 to 65,536"),
        ("duration: 0", "more than zero"),
        ("duration: 1:30", "not a duration"),
        ("duration: [1, 2]", "found a list"),
        ("count: 010", "octal"),
        ("rate: 10GB", "80Gb/s if you mean bytes"),
        ("rate: 0/s", "leave `rate` out"),
        ("mtu: 9000", "9000 carries 4096"),
        ("pattern: pingpong, rate: 1Gb/s", "rate: does not apply to the pattern `pingpong`"),
        ("mode: quick", "only to scan"),
        ("pattern: alltoall, op: read", "op: does not apply"),
        ("pattern: alltoall, algorithm: tree", "use pairwise or all_at_once"),
        ("pattern: explicit", "needs `flows`"),
        ("flows: [{from: node01}]", "`to` is missing"),
        ("flows: [{from: rack_a, to: node05}]", "selects 4 hosts"),
        ("from: 'rack_a:&rack_b'", "selects no host"),
        ("op: read, ops: [write]", "keep one"),
        ("dscp: 26, traffic_class: 106", "keep one"),
        ("op: fetch_add, size: 64", "8-byte atomic"),
        ("ops: [{op: fetch_add, size: 64}]", "always 8 bytes"),
        ("size: 64, ops: [{op: read, size: 8}]", "no effect"),
        ("ops: [{op: read, weight: 0}]", "above zero"),
        ("rails: [0, 0]", "twice"),
        ("to_rails: 1", "needs `rails`"),
    ],
)
def test_refusals(keys, message):
    assert message in refusal(f"traffic: [{{{keys}}}]")


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ("size: 4KB", "4,096 bytes"),
        ("from: rack_a, to: node08", "no peer: node02, node03 and node04"),
        ("count: 1M", "1,048,576"),
        ("arrivals: poisson", "no effect in a closed loop"),
    ],
)
def test_readings_that_may_surprise_are_stated(keys, warning):
    (only,) = load(f"traffic: [{{{keys}}}]").warnings
    assert warning in only


@pytest.mark.parametrize("typed", ["8001", "0010", "7fff", "80E1"])
def test_a_partition_key_without_its_0x_is_not_taken_for_decimal(typed):
    assert f'{typed} is ambiguous: write "0x{typed}"' in refusal(f"traffic: [{{pkey: {typed}}}]")


def test_a_partition_key_that_yaml_has_made_a_number_is_read():
    assert load({"traffic": [{"pkey": 0x8001}]}).experiments[0].traffic[0].pkey == 0x8001
    assert "the key 0x0010" in load({"traffic": [{"pkey": 0x10}]}).warnings[0]
