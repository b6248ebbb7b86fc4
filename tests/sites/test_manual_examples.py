"""The manual's commands that need no RDMA device, typed as they stand. test_guides.py has the rest."""

import pytest
from support import manual
from support.playbooks import TABLE_HEADING


@pytest.fixture
def reader(user, clone):
    user.inventory({"node1": {}, "node2": {}})
    yield manual.install(user, clone)
    user.leaves_nothing()


def test_one_quick_test(reader):
    default, perftest = manual.open_page(reader, "docs/guides/quick-test.md")
    reader.type(default).passes().says(TABLE_HEADING)
    reader.type(perftest).passes().says("ib_write_bw: transport tcp")


def test_the_first_benchmark_file(reader):
    check, run, _ = manual.open_page(reader, "docs/benchmark-file.md")
    reader.type(check).passes().says("Plan of read: 1 experiment on 2 hosts")
    reader.type(run).passes().says("READ of 4KiB")
