"""The logic of the playbook first_run. tests/sites/test_perftest.py runs it with real perftest."""

import dataclasses
import json

import pytest
from _rdmalab import codec
from _rdmalab.model.fleet import Gid
from _rdmalab.model.plan import Path
from _rdmalab.model.record import Failure
from _rdmalab.verdicts.assemble import assemble
from support import records
from support.benchmarks import load

from plugins.plugin_utils._rdmalab.first_run import comparison
from plugins.plugin_utils._rdmalab.first_run.public_record import public_record

CLIENT, SERVER = HOSTS = ("gpu-a17.corp.example", "gpu-b42")
WRITE_BW, READ_BW, *_ = comparison.TESTS
GIDS = (Gid(3, "::ffff:198.51.100.17", "roce_v2", "storage0"), Gid(5, "::ffff:198.51.100.42", "roce_v2"))
PRIVATE = {
    "guid": "a088:c203:00ab:cdef",
    "port_guid": "a088c20300abcde0",
    "netdev": "enxa088c2abcdef",
    "subnet": "198.51.100.0/24",
    "ipoib_address": "203.0.113.9",
    "cable": "MT2231X01234",
    "pci_address": "0000:5e:00.0",
    "device": "rocexa088c2fffeab",
}
TOOLS = dict.fromkeys(
    HOSTS, "Version: 6.06\nArchitecture:  x86_64\n  Model name:  Xeon\n  BIOS Model name:  S/N 77"
)
BANDWIDTH = """ local address: LID 0000 QPN 0x0011 PSN 0x1 GID: 00:00:00:00:00:00:00:00:00:00:255:255:198:51:100:17
 #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]
Conflicting CPU frequency values detected: 1200.000000 != 3400.000000. CPU Frequency is not max.
 65536      381469           0.00               11920.93\t\t   0.190735
"""
LATENCY = """ #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]
 2       1000          1.61           9.10         1.72     \t       1.80        \t0.31
"""
ANSWER = {"rc": 0, "stdout": BANDWIDTH}


@pytest.fixture(scope="module")
def results():
    """WRITEs got 110 Gb/s, and READs failed with a message that names a host and an address."""
    fleet = []
    for name in HOSTS:
        host = records.host(name, rack="hall7", gids=GIDS, pkeys=(0xFFFF, 0x8001))
        port = dataclasses.replace(host.ports[0], **PRIVATE)
        kernel = f"6.8.0-{name.partition('.')[0].upper()}"
        fleet.append(dataclasses.replace(host, ports=(port,), kernel=kernel, default_address="192.0.2.77"))
    flow, count = records.flow(CLIENT, SERVER, 110)
    flow = dataclasses.replace(flow, path=Path(1024, *GIDS))
    writes = records.outcome([(flow, count)], [records.entry(traffic_class=104, pkey=0x8001)])
    reads = records.outcome([(flow, None)], failure=Failure("exchange", f"{SERVER} at 198.51.100.42", CLIENT))
    ran = records.record(
        records.experiment(writes, WRITE_BW), records.experiment(reads, READ_BW), fleet=fleet
    )
    return assemble(ran)


def test_our_tests_are_the_commands_with_the_sites_path_on_one_rail():
    benchmark = load(comparison.our_benchmark(("node01", "node02"), "dscp=26,threads=4"))
    for experiment, command in zip(benchmark.experiments, comparison.TESTS, strict=True):
        assert experiment.traffic == load(command, overrides="dscp=26,rails=0").experiments[0].traffic


def test_perftest_gets_the_ports_and_the_path_that_we_used(results):
    shared = f"{WRITE_BW} -F -m 1024 --tclass=104 -d {PRIVATE['device']} -i 1 --pkey_index=1"
    commands = comparison.perftest_commands(results, WRITE_BW)
    assert commands == {CLIENT: f"{shared} -x 3 192.0.2.77".split(), SERVER: f"{shared} -x 5".split()}


@pytest.mark.parametrize(
    ("output", "unit", "figure"),
    [
        (BANDWIDTH, "Gb/s", pytest.approx(100)),
        (BANDWIDTH.replace("MB/", "MiB/").replace("\n", "\r\n"), "Gb/s", pytest.approx(100)),
        (BANDWIDTH, "M messages/s", 0.190735),
        (LATENCY, "us, median", 1.72),
        (BANDWIDTH.replace("MB/", "Gb/"), "Gb/s", None),
        (BANDWIDTH.replace("11920.93", "-nan"), "Gb/s", None),
        (BANDWIDTH.partition("Conflicting")[0] + " Failed status 12: wr_id 0 syndrom 0x81\n", "Gb/s", None),
        (LATENCY, "Gb/s", None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_perftests_figure_is_found_by_its_heading(output, unit, figure):
    assert comparison.perftest_figure(output, unit) == figure


def test_a_figure_counts_only_if_both_ends_ended_well(results):
    answers = {CLIENT: [ANSWER] * 2, SERVER: [ANSWER, {"rc": 1, "stdout": "Couldn't listen to port 18515"}]}
    rows = comparison.compare(results, answers)

    assert [line.split()[-3:] for line in comparison.table(rows).splitlines()[1:]] == [
        ["110.0", "100.0", "+10.0%"],
        ["-", "-", "-"],
    ]
    ours, theirs = comparison.failures(rows, answers)
    assert "rdmalab has no figure" in ours
    assert f"On {SERVER}, it ended with status 1" in theirs and "Couldn't listen" in theirs


def test_the_file_has_the_hardware_and_nothing_that_names_the_site(results):
    answers = dict.fromkeys(HOSTS, (ANSWER, {"rc": 1, "stdout": f"Couldn't connect to {SERVER}:18515"}))
    record = public_record(results, comparison.compare(results, answers), answers, TOOLS, "2.19.1")

    assert [record["client"][key] for key in ("perftest", "cpu", "kernel")] == ["6.06", "Xeon", "6.8.0-HOST"]
    assert [record["server"]["port"][key] for key in ("firmware", "link_gbps")] == ["28.40", 400]
    assert [(test["rdmalab"], test["failed_in"]) for test in record["tests"]] == [
        (110, []),
        (None, ["exchange"]),
    ]
    private = [
        "gpu-a17",
        "corp.example",
        SERVER,
        "hall7",
        "storage0",
        "198.51.100",
        "192.0.2",
        *PRIVATE.values(),
    ]
    assert [word for word in private if word not in codec.dumps(results).decode()] == []
    assert [word for word in (*private, "S/N", "198:51") if word.lower() in json.dumps(record).lower()] == []
