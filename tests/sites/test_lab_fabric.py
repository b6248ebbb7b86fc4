"""The lab's routed fabric and its faults, as seen by perftest, lldpctl and plain sockets."""

import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.commands import LabError
from lab.faults import PULLED, LabFault, PlantedFaults
from lab.topology import FABRIC_HOSTS, SPINES, SWITCHES, find_port

ROOT = Path(__file__).parents[2]
PROBE = (Path(__file__).parent / "udp_probe.py").read_text()
ROCE_PORT, PROBE_PORT = 4791, 18700
SMALL, LARGE = 100, 3000
EVERYTHING = {(spine, size) for spine in SPINES for size in (SMALL, LARGE)}

# Written out, so that a slip in the lab's own tables shows.
CABLING = """
    gpu1 e31 leaf1 swp1      gpu1 e32 leaf1 swp2      gpu2 e41 leaf1 swp3      gpu2 e42 leaf1 swp4
    gpu3 e51 leaf2 swp1      gpu3 e52 leaf2 swp2      gpu4 e61 leaf2 swp3      gpu4 e62 leaf2 swp4
    leaf1 swp5 spine1 swp1   leaf1 swp6 spine2 swp1   leaf1 swp7 spine3 swp1   leaf1 swp8 spine4 swp1
    leaf2 swp5 spine1 swp2   leaf2 swp6 spine2 swp2   leaf2 swp7 spine3 swp2   leaf2 swp8 spine4 swp2
    gpu5 e71 leaf3 swp1      gpu5 e72 leaf3 swp2
    leaf3 swp5 spine1 swp3   leaf3 swp6 spine2 swp3   leaf3 swp7 spine3 swp3   leaf3 swp8 spine4 swp3
"""


@pytest.fixture(scope="module")
def owners(lab):
    """Starts the fabric. The switch that has each address, by the switches' own word."""
    lab.start(FABRIC_HOSTS)
    return {
        address["local"]: switch
        for switch in SWITCHES
        for link in json.loads(lab.run(switch, "ip -json address").stdout)
        for address in link["addr_info"]
    }


def probe(lab, action, sender, receiver, *arguments):
    """The sender and the receiver are each a host and a rail."""
    addresses = [find_port(*end).address for end in (sender, receiver)]
    command = shlex.join(["python3", "-S", "-", action, json.dumps([*addresses, *arguments])])
    return json.loads(lab.run(sender[0], command, stdin=PROBE).stdout)


def routes(lab, owners, sender, receiver, source_ports, port=PROBE_PORT):
    traces = probe(lab, "trace", sender, receiver, list(source_ports), port)
    return [tuple(owners[address] for address in trace) for trace in traces]


class Crossing:
    """A way from one leaf to the other, and a source port that leads over each spine."""

    def __init__(self, lab, owners, sender, receiver):
        self.lab, self.owners, self.ends = lab, owners, (sender, receiver)
        self.spine_of = {port: spine for spine, port in self.ports_by_spine().items()}

    def ports_by_spine(self):
        ports = range(20000, 20032)
        found = routes(self.lab, self.owners, *self.ends, ports)
        return dict(sorted((spine, port) for port, (_, spine, _) in zip(ports, found)))

    def arrivals(self, patience_s=0.3):
        found = probe(
            self.lab, "deliver", *self.ends, list(self.spine_of), PROBE_PORT, [SMALL, LARGE], patience_s
        )
        return {(self.spine_of[port], size): seconds for port, size, seconds in found}

    def lost(self):
        return EVERYTHING - set(self.arrivals())


@pytest.fixture(scope="module")
def outward(lab, owners):
    return Crossing(lab, owners, ("gpu1", 0), ("gpu3", 1))


@pytest.fixture(scope="module")
def back(lab, owners):
    return Crossing(lab, owners, ("gpu3", 1), ("gpu1", 0))


def neighbours(listing):
    """Each local port's neighbour and its port, from `lldpctl -f json0`."""
    return {
        each["name"]: (each["chassis"][0]["name"][0]["value"], each["port"][0]["descr"][0]["value"])
        for each in json.loads(listing)["lldp"][0].get("interface", [])
    }


def cabled_to(name):
    cables = re.findall(r"(\S+) (\S+) (\S+) (\S+)", CABLING)
    both_ways = cables + [(*cable[2:], *cable[:2]) for cable in cables]
    return {port: (far, far_port) for near, port, far, far_port in both_ways if near == name}


def source_port_of(qpn, remote_qpn):
    """The kernel's rdma_get_udp_sport, for a queue pair with no flow label."""
    label = qpn * remote_qpn
    label ^= label >> 20
    label = (label ^ label >> 40) & 0xFFFFF
    return 0xC000 | (label & 0x3FFF) ^ label >> 14


def test_rdma_spreads_over_the_spines_as_a_trace_predicts(lab, owners):
    queue_pairs, packets = 24, 20
    command = f"timeout 90 ib_write_bw -x 1 -s 4096 -n {packets} -q {queue_pairs} -F -p 18600 -d"
    listening = "until ss -Hltn sport = :18600 | grep -q .; do sleep 0.1; done"
    before = lab.uplink_counters()
    with ThreadPoolExecutor() as pool:
        pool.submit(lab.run, "gpu4", f"{command} rxe62")
        said = lab.run("gpu2", f"{listening}; {command} rxe41 127.0.0.1").stdout
    after = lab.uplink_counters()

    local, remote = (
        [int(qpn, 16) for qpn in re.findall(rf"{end} address: .* QPN (\w+)", said)]
        for end in ("local", "remote")
    )
    ports = map(source_port_of, local, remote)
    predicted = Counter(routes(lab, owners, ("gpu2", 0), ("gpu4", 1), ports, ROCE_PORT))
    assert sum(predicted.values()) == queue_pairs
    assert len(predicted) >= 3
    for spine in SPINES:
        expected = predicted["leaf1", spine, "leaf2"] * packets
        for link in (("leaf1", spine), (spine, "leaf2")):
            # A stalled guest retransmits, so there may be more.
            assert after[link]["packets"] - before[link]["packets"] >= expected
            assert after[link]["bytes"] - before[link]["bytes"] >= expected * 4096
        assert after[spine, "leaf1"]["bytes"] - before[spine, "leaf1"]["bytes"] < packets * 4096


def test_ansible_reads_the_right_neighbours_from_lldp_without_root(lab, tmp_path):
    inventory = lab.write_inventory(tmp_path / "inventory.yml", FABRIC_HOSTS)
    groups = {name: list(group["hosts"]) for name, group in json.loads(inventory.read_text()).items()}
    assert groups == {
        "followers": ["gpu1", "gpu2", "gpu3", "gpu4", "gpu5"],
        "rack_leaf1": ["gpu1", "gpu2"],
        "rack_leaf2": ["gpu3", "gpu4"],
        "rack_leaf3": ["gpu5"],
        "switches": ["leaf1", "leaf2", "leaf3", "spine1", "spine2", "spine3", "spine4"],
    }
    ansible = [
        Path(sys.executable).parent / "ansible",
        "-i",
        inventory,
        "--tree",
        tmp_path / "answers",
        "all",
    ]
    script = "echo $(id -un) $(hostname); lldpctl -f json0"
    subprocess.run([*ansible, "-m", "raw", "-a", script], check=True, stdin=subprocess.DEVNULL)
    for name in groups["followers"] + groups["switches"]:
        identity, listing = json.loads((tmp_path / "answers" / name).read_text())["stdout"].split("\n", 1)
        assert identity.split() == ["lab", name]
        assert neighbours(listing) == cabled_to(name)


def test_the_fabric_and_the_bridges_do_not_reach_each_other(lab, owners):
    def arrived(sender, receiver):
        return len(probe(lab, "deliver", sender, receiver, [20000], PROBE_PORT, [SMALL], 0.3))

    lab.start(["node1"])
    assert arrived(("gpu1", 0), ("gpu2", 1)) == 1
    assert arrived(("gpu1", 0), ("node1", 0)) == arrived(("node1", 0), ("gpu1", 0)) == 0


def test_a_slow_uplink_holds_back_only_its_own_traffic(lab, outward):
    with lab.fault("leaf1:spine1", towards="spine1", rate_mbps=0.01):
        arrivals = outward.arrivals(patience_s=30)
    assert set(arrivals) == EVERYTHING
    assert list(arrivals)[-1] == ("spine1", LARGE)  # though spine1's were sent first
    assert arrivals["spine1", LARGE] > LARGE * 8 / 10_000
    assert "netem" not in lab.run("leaf1", "/usr/sbin/tc qdisc").stdout


def test_loss_bites_in_one_direction_or_in_both(lab, outward, back):
    spine3 = {("spine3", SMALL), ("spine3", LARGE)}
    with lab.fault("spine3:leaf2", towards="leaf2", loss_percent=100):
        with lab.fault("leaf2:spine3", loss_percent=100):
            assert (outward.lost(), back.lost()) == (spine3, spine3)
        assert (outward.lost(), back.lost()) == (spine3, set())
    assert outward.lost() == set()


def test_a_small_mtu_drops_only_large_packets(lab, outward, back):
    with lab.fault("leaf1:spine2", mtu_bytes=1500):
        assert outward.lost() == back.lost() == {("spine2", LARGE)}
    with lab.small_mtu("gpu3", rail=1):
        assert outward.lost() == back.lost() == {(spine, LARGE) for spine in SPINES}
    assert outward.lost() == set()


def test_both_leaves_route_around_a_pulled_uplink(lab, outward, back):
    with lab.fault("leaf2:spine4", pulled=True):
        for crossing in (outward, back):
            assert list(crossing.ports_by_spine()) == ["spine1", "spine2", "spine3"]
        assert outward.lost() == set()
        assert neighbours(lab.run("spine4", "lldpctl -f json0").stdout) == {
            "swp1": ("leaf1", "swp8"),
            "swp3": ("leaf3", "swp8"),
        }
    assert {port: spine for spine, port in outward.ports_by_spine().items()} == outward.spine_of
    assert back.lost() == set()
    assert neighbours(lab.run("spine4", "lldpctl -f json0").stdout) == cabled_to("spine4")


def fault_command(folder, *arguments):
    command = [sys.executable, "-m", "lab", "fault", *arguments, "--dir", folder]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def test_the_command_line_plants_lists_and_clears(lab, outward):
    def say(words):
        done = fault_command(lab.folder, *words.split())
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def port_states():
        return re.findall(r"PORT_(\w+)", lab.run("gpu3", "ibv_devinfo -d rxe51; ibv_devinfo -d rxe52").stdout)

    lossy = "leaf1:spine2: the cable from leaf1 swp6 to spine2 swp1 loses 100% of packets towards spine2."
    try:
        assert say("loss spine2:leaf1 100% --towards spine2") == [lossy]
        say("pull gpu3:1")
        assert say("list") == [lossy, "gpu3:1: the cable from gpu3 e52 to leaf2 swp2 is pulled."]
        assert port_states() == ["ACTIVE", "DOWN"]
        assert say("clear gpu3:1") == [lossy]
        assert port_states() == ["ACTIVE", "ACTIVE"]
        assert outward.lost() == {("spine2", SMALL), ("spine2", LARGE)}
    finally:
        assert say("clear") == ["No fault is planted."]
    assert outward.lost() == set()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("pull gpu9:0", "no host or switch 'gpu9'"),
        ("pull gpu1", "Write gpu1:0 or gpu1:1"),
        ("pull gpu1:2", "gpu1 has no rail 2"),
        ("clear spine1:spine2", "The cables of spine1 are leaf1:spine1, leaf2:spine1, leaf3:spine1."),
        ("priority gpu1:0 4.5", "takes a whole number from 0 to 63"),
        ("slow leaf1:spine1 10 --towards leaf2", "leads towards leaf1 or spine1, not 'leaf2'"),
        ("slow node1 1Gb/s", "from 0.01 to 100000 (Mb/s), not '1Gb/s'"),
        ("loss gpu1:0 101", "from 0.001 to 100 (%), not 101"),
        ("loss gpu1:0 nan", "not nan"),
        ("list", "No lab is running"),
    ],
)
def test_mistakes_get_a_plain_error(tmp_path, words, complaint):
    done = fault_command(tmp_path, *words.split())
    assert done.returncode == 1
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr


def test_a_fault_that_cannot_have_a_direction_refuses_one(lab):
    with pytest.raises(LabError, match="always affects both directions"):
        lab.fault("leaf1:spine1", towards="leaf1", pulled=True)


def test_a_fault_needs_the_fabric_to_be_running(tmp_path):
    def guest_without_fabric(script):
        raise LabError(f"`{script}` exited with 1")

    faults = PlantedFaults(tmp_path, guest_without_fabric)
    with pytest.raises(LabError, match="up --fabric"):
        faults.plant({LabFault("leaf1:spine1", PULLED.name): 1})
    assert faults.read() == {}
