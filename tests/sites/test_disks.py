"""File systems that are really full, or really read-only."""

import contextlib
import subprocess
import time

import pytest
from sites.machine import need_root
from support.workloads import flow_ops, messages

FULL = "No space left on device"
PAIR = {"a": {}, "b": {}}


@pytest.fixture
def disk(tmp_path):
    need_root("mount a small file system")
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(2 << 20))


def test_a_read_only_results_folder_is_named_with_its_variable(user, disk):
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    play = user.run("-i", user.inventory(PAIR), rdmalab_results_dir=str(disk)).fails()

    play.says(f"{disk}: Read-only file system").says("rdmalab_results_dir")
    user.leaves_nothing()


def test_a_disk_that_fills_during_traffic_fails_the_run_and_it_can_be_resumed(user, disk):
    user.results_dir = disk
    experiments = [
        {"name": "first", "traffic": [{"size": 64, "count": 100}]},
        {"name": "second", "duration": "6s", "traffic": [{"rate": "100/s"}]},
    ]
    inventory, benchmark = ("-i", user.inventory(PAIR)), {"experiments": experiments}
    play = user.run(*inventory, rdmalab_benchmark=benchmark).says("experiment 2 of 2")
    fill(disk)

    play.fails().says(FULL).says("rdmalab_results_dir")
    user.leaves_nothing()

    (disk / "filler").unlink()
    freed_at = time.time()
    user.run(*inventory, rdmalab_benchmark=benchmark, rdmalab_resume=str(disk / "latest")).passes()
    assert user.results()["experiments"][0]["started_at"] < freed_at


@pytest.mark.parametrize("variable", ["RDMALAB_CACHE_DIR", "RDMALAB_STATE_DIR"])
def test_a_host_with_a_full_disk_is_not_tested_and_the_others_are(user, disk, variable):
    fill(disk)
    hosts = {**PAIR, "full": {"rdmalab_environment": {variable: str(disk / "ours")}}, "d": {}}
    user.run("-i", user.inventory(hosts)).fails()

    results = user.results()
    assert flow_ops(results["experiments"][0]["traffic"][0]) == {("a", "full"): None, ("b", "d"): 100}
    for text in (FULL, str(disk), variable):
        assert text in messages(results)
    assert not list(disk.rglob("keys"))
    user.leaves_nothing()


@pytest.mark.parametrize("variable", ["RDMALAB_CACHE_DIR", "RDMALAB_STATE_DIR"])
def test_a_control_node_with_a_full_disk_names_the_folder_and_the_way_out(user, disk, variable):
    fill(disk)
    user.environment[variable] = str(disk / "ours")

    user.run("-i", user.inventory(PAIR)).fails().says(FULL).says(str(disk)).says(variable)
    assert not list(disk.rglob("keys"))
