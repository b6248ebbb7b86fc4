import dataclasses

import pytest
from _rdmalab.model.benchmark import Op
from _rdmalab.model.findings import PortRef
from _rdmalab.model.fleet import PcieLink
from _rdmalab.model.record import Failure
from support.fabric_simulation import KINDS, Fabric, Fault, score

PORT = Fault("port", 0.3, "h02", 1, "receive")


def small(*faults, **shape):
    return Fabric(**{"hosts": 12, "rails": 2, "rack_size": 4, **shape}, faults=faults)


def lab(*faults, seed):
    return Fabric(hosts=4, rails=1, rack_size=2, noise=0.2, shared_cpus=True, faults=faults, seed=seed)


def assert_blamed(fabric, **keys):
    """Each planted fault is one error, and there is no other."""
    errors = [finding for finding in fabric.blame(**keys) if finding.severity == "error"]
    matches = [sum(map(fault.is_named_by, errors)) for fault in fabric.faults]
    assert (matches, len(errors)) == ([1] * len(fabric.faults), len(fabric.faults)), errors
    return errors


@pytest.mark.parametrize("kinds", [(), *((kind,) for kind in KINDS), *zip(KINDS, KINDS[1:])], ids="+".join)
def test_planted_faults_are_found_among_512_ports(kinds):
    assert score(1, kinds, mode="quick") == ([], [])


@pytest.mark.parametrize(
    "kinds", [(kind, other) for kind in KINDS for other in KINDS[:3] if kind != other], ids="+".join
)
def test_two_faults_are_told_apart_in_a_full_scan(kinds):
    fabric = small(hosts=16, rails=4, seed=3)
    fabric.faults = tuple(fabric.random_fault(kind, "full") for kind in kinds)
    assert_blamed(fabric)


def test_a_port_is_named_with_evidence_and_commands():
    fabric = small(dataclasses.replace(PORT, loss=0.02), noise=0)
    host = fabric.fleet["h02"]
    narrow = dataclasses.replace(host.ports[1], pcie=PcieLink(32, 8, 32, 16))
    fabric.fleet["h02"] = dataclasses.replace(
        host, ports=(host.ports[0], narrow), default_address="192.0.2.2"
    )
    (finding,) = fabric.blame(traffic_class=104)
    assert (finding.hosts, finding.verdict) == (("h02",), "failed")
    assert finding.ports == (PortRef("h02", 1, "mlx5_1", "receive", "0000:11:00.0", "0200:0000:0002:0001"),)
    assert finding.message.startswith(
        "The port at h02 rail 1 (mlx5_1, PCI 0000:11:00.0, GUID 0200:0000:0002:0001) loses packets and is "
        "30% slow when receiving."
    )
    evidence = "\n".join(finding.evidence)
    assert (
        "11 of its 11 flows did badly: 270.2 Gb/s where healthy flows get 386.0; packets were lost"
        in evidence
    )
    assert evidence.count(", alone: 270.2 Gb/s") == 2
    assert "h02 rail 1 out_of_sequence" in evidence
    assert "PCIe runs at 32 GT/s x8" in evidence
    server, client = finding.reproduce
    options = "-d mlx5_1 -i 1 -x 3 -m 4096 -s 65536 -q 1 -D 10 --report_gbits -F --tclass=104"
    assert server == f"ib_write_bw {options}  # on h02"
    assert client.startswith(f"ib_write_bw {options} 192.0.2.2  # on h")


def test_a_read_scan_blames_the_direction_of_the_payload():
    (finding,) = assert_blamed(small(PORT), ops=(Op("read", 65536, 65536),))
    assert finding.reproduce[1].startswith("ib_read_bw ")
    assert finding.reproduce[1].endswith("# on h02")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fault("port", 0, "h02", 1, dead=True), "carries no traffic in both directions"),
        (Fault("port", 0, "h02", 1, "receive", loss=0.01), "loses packets when receiving"),
        (Fault("port", 0, "h02", 1, "send", dips=True), "stalls for part of the time when sending"),
        (Fault("port", 0, "h02", 1, latency_factor=3), "times the usual READ latency"),
        (Fault("rail", 0, rail=1, dead=True), "Rail 1, on every host, carries no traffic"),
        (Fault("fleet", 0, dead=True), "The whole fleet carries no traffic"),
        (Fault("fleet", 1 - 13 / 386), "get 3% of the payload that their links can carry"),
    ],
    ids=["dead", "lossy", "flapping", "late", "dead rail", "dead fleet", "slow fleet"],
)
def test_each_symptom_is_described(fault, words):
    (finding,) = assert_blamed(small(fault))
    assert words in finding.message


def test_a_slow_direction_is_not_blurred_by_its_latency():
    assert_blamed(small(dataclasses.replace(PORT, latency_factor=5)))


@pytest.mark.parametrize(
    "wider", [Fault("uplink", 0.4, "r0"), Fault("host", 0.4, "h02")], ids=["uplink", "host"]
)
def test_a_path_is_found_behind_a_worse_fault(wider):
    assert_blamed(small(wider, Fault("path", 0.1, "h02", 1, "both", "h07"), noise=0.005))


def test_a_dead_port_is_found_on_a_slow_rail():
    assert_blamed(small(Fault("rail", 0.3, rail=1), Fault("port", 0, "h02", 1, dead=True)))


@pytest.mark.parametrize("kind", ["port", "host", "fleet"])
def test_a_cpu_limited_sender_blames_no_cable(kind):
    name, rail = {"port": ("h02", 1), "host": ("h02", None), "fleet": (None, None)}[kind]
    assert small(Fault(kind, 0.4, name, rail, "send", cpu_limited=True)).blame() == []


def test_small_messages_are_not_held_to_the_link():
    assert small(Fault("fleet", 0.5)).blame(ops=(Op("write", 512, 512),)) == []


def test_an_uplink_stays_blamed_though_a_lone_pair_is_fine():
    (finding,) = assert_blamed(small(Fault("uplink", 0.4, "r1", direction="send")))
    assert finding.hosts == ("h04", "h05", "h06", "h07")
    assert "One pair alone does well" in "".join(finding.evidence)


def test_an_uplink_of_one_rail_names_the_rail():
    (finding,) = small(Fault("uplink", 0.4, "r1", 1)).blame()
    assert finding.message.startswith("The uplink of rack r1 on rail 1 is ")


def test_with_two_racks_it_is_unclear_whose_uplink_is_slow():
    (finding,) = small(Fault("uplink", 0.4, "r1"), hosts=16, rack_size=8).blame()
    assert (finding.kind, finding.severity) == ("uplink", "error")
    assert "between racks" in finding.message
    assert "unclear which of the two" in finding.message


def test_an_oversubscribed_spine_is_one_finding():
    (finding,) = small(Fault("uplink", 0.5), hosts=24).blame()
    assert finding.message.startswith("Traffic between racks is 50% slow.")


def test_two_hosts_cannot_tell_a_port_from_the_path():
    (finding,) = small(dataclasses.replace(PORT, name="h01"), hosts=2).blame()
    assert (finding.kind, finding.hosts) == ("path", ("h00", "h01"))
    assert "unclear whether one of the two ports" in finding.message


@pytest.mark.parametrize("fault", [PORT, Fault("path", 0.3, "h02", 1, "send", "h07")], ids=["port", "path"])
def test_what_is_fine_alone_is_unclear_and_no_error(fault):
    (finding,) = small(dataclasses.replace(fault, only_in_rounds=True)).blame()
    assert (finding.kind, finding.severity) == ("unclear", "warning")
    assert "h02" in finding.hosts


@pytest.mark.parametrize(("mode", "kind"), [("full", "port"), ("quick", "unclear")])
def test_without_retests_only_many_partners_prove_a_port_bad(mode, kind):
    fabric = small(PORT)
    rounds = tuple(one for one in fabric.scan(mode=mode) if one.trial.purpose == "scan")
    (finding,) = fabric.blame(rounds)
    assert finding.kind == kind
    assert "It was not retested alone" in finding.evidence


def test_trials_that_broke_off_are_no_evidence():
    fabric = small(Fault("host", 0, "h02", dead=True))
    lost = Failure("traffic", "no heartbeat", "h02")
    outcomes = [
        dataclasses.replace(one, failure=lost) if "h02" in one.trial.hosts else one for one in fabric.scan()
    ]
    assert fabric.blame(tuple(outcomes)) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_fleet_is_not_accused_and_is_told_what_it_cannot_see(seed):
    findings = small(noise=0.06, seed=seed).blame()
    assert [finding.kind for finding in findings] == ["noise"]


def test_a_healthy_lab_gets_no_blame():
    assert [seed for seed in range(200) if lab(seed=seed).blame()] == []


@pytest.mark.parametrize("other", ["h00", "h03"])
def test_a_rate_limit_and_loss_in_the_lab_are_each_blamed(other):
    for seed in range(25):
        limited, lossy = (
            Fault("port", 0.9, "h02", 0, "receive"),
            Fault("port", 0.5, other, 0, "receive", loss=0.02),
        )
        assert_blamed(lab(limited, seed=seed))
        assert_blamed(lab(limited, lossy, seed=seed))
