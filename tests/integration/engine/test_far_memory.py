"""The engine on memory that it may reach only through the copy callbacks. tcp stands in for the device."""

from contextlib import contextmanager

import pytest
from _rdmalab.engine.build import SOURCE_DIR, compile_command
from support.cluster import Cluster, Follower
from support.engine import NATIVE_DIR, SANITIZERS, build, sanitized_environment
from support.workloads import messages, nodes, passed

WORKLOADS = [
    {"op": "write", "size": 2**20 + 13, "outstanding": 2},  # More than is staged at once.
    {"op": "read"},
    {"op": "send", "queue_pairs": 2},
    {"pattern": "pingpong", "op": "send"},
    {"pattern": "incast", "burst": {"ops": 2}},
    {"pattern": "alltoall"},
    {"pattern": "broadcast"},
    {"pattern": "allreduce", "algorithm": "ring"},
    {"pattern": "allgather", "algorithm": "ring"},
    {"pattern": "reduce_scatter", "algorithm": "bruck", "size": 2**20 + 13},
]


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, faults):
    wrapper = NATIVE_DIR / "far_memory.c"
    engine = build(
        "engine.so",
        lambda out: [*compile_command("gcc", out, False), *SANITIZERS, "-Drl_create=create_worker", wrapper],
        [*SOURCE_DIR.rglob("*.[ch]"), wrapper],
    )
    environment = {**sanitized_environment(), "RDMALAB_ENGINE": str(engine)}
    followers = [
        Follower(name, environment={**environment, "FAR_MEMORY_FAULTS": str(faults / name)})
        for name in nodes(3)
    ]
    with Cluster(tmp_path_factory.mktemp("far"), followers) as running:
        yield running


@contextmanager
def planted(faults, fault):
    for host in nodes(3):
        (faults / host).write_text(fault)
    yield
    for host in nodes(3):
        (faults / host).unlink()


def run_each(cluster, workloads, **shared):
    shared = {"size": 1001, "count": 6, **shared}
    experiments = [
        {"name": f"e{number}", "traffic": [{**shared, **entry}]} for number, entry in enumerate(workloads)
    ]
    return cluster.run({"experiments": experiments}, hosts=nodes(3))


def errors_of(results):
    return [set(experiment["traffic"][0]["errors"]) for experiment in results["experiments"]]


def test_payloads_are_validated_through_the_callbacks(cluster):
    results = run_each(cluster, WORKLOADS, validate=True)
    assert results["status"] == "passed", messages(results)


def test_one_flipped_bit_is_caught_in_every_workload(cluster, faults):
    with planted(faults, "corrupt"):
        results = run_each(cluster, WORKLOADS, validate=True, on_error="continue")
    assert errors_of(results) == [{"corrupt_data"}] * len(WORKLOADS)


def test_without_validate_nothing_is_copied(cluster, faults):
    with planted(faults, "all fail"):
        results = run_each(cluster, WORKLOADS)
    assert results["status"] == "passed", messages(results)


def test_a_failed_copy_is_named_and_is_not_called_corruption(cluster, faults):
    with planted(faults, "out fails"):
        results = run_each(cluster, [{"op": "read"}], validate=True, on_error="continue")
    assert (results["status"], errors_of(results)) == ("error", [{"other"}])
    assert "failed to copy a payload for `validate` (its error 700)" in messages(results)
    with planted(faults, "all fail"):
        assert "cannot prepare 'pairs': Input/output error" in messages(
            run_each(cluster, [{}], validate=True)
        )


def test_a_pingpong_that_polls_memory_is_refused(cluster):
    passed(run_each(cluster, [{"pattern": "pingpong", "op": "write", "events": True}]))
    results = run_each(cluster, [{"pattern": "pingpong", "op": "write"}])
    assert "cannot prepare 'pingpong': Operation not supported" in messages(results)
