"""Us and real perftest on Soft-RoCE: the same command makes the same traffic, and first_run compares the two."""

import json
import re
import shlex
import subprocess
from collections import Counter

import pytest
from support.cluster import wait_for
from support.guest_cluster import SPY_DIR, GuestCluster
from support.workloads import nodes

from lab.topology import find_port

# Lists the RoCE packets on node2's cable until its input ends, less acknowledgements and retransmissions.
CAPTURE = """
import json, select, socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3))
wire.setsockopt(socket.SOL_SOCKET, 33, 64 << 20)  # SO_RCVBUFFORCE
wire.bind((sys.argv[1], 3))
print("ready", flush=True)
sys.stdin.read()
packets = {}
while select.select([wire], [], [], 0)[0]:
    data = wire.recv(64)
    if data[0] == 0x45 and data[9] == 17 and data[22:24] == (4791).to_bytes(2, "big") and data[28] != 17:
        source, length, qp, psn = data[15], int.from_bytes(data[2:4], "big"), data[33:36].hex(), data[37:40].hex()
        packets[source, qp, data[28], psn] = (source, qp, data[28], length, data[1] >> 2)
print(json.dumps(list(packets.values())))
"""
QUEUE_PAIR_SETTINGS = (
    "type",
    "mtu",
    "gid_index",
    "traffic_class",
    "flow_label",
    "timeout",
    "retries",
    "rnr_retries",
)


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with GuestCluster(tmp_path_factory.mktemp("perftest"), lab, nodes(2)) as running:
        yield running


def on_the_wire(lab, run):
    """For each queue pair and direction, how many packets of each kind `run` sent. Acknowledgements do not count."""
    command = [*lab.ssh_command("guest"), shlex.join(["python3", "-c", CAPTURE, find_port("node2", 0).link])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as capture:
        assert capture.stdout.readline() == "ready\n"
        run()
        packets = json.loads(capture.communicate()[0])
    queue_pairs = {}
    for source, number, *kind in packets:
        queue_pairs.setdefault((source, number), Counter())[tuple(kind)] += 1
    return sorted((source, sorted(kinds.items())) for (source, _), kinds in queue_pairs.items())


def is_a_probe(_, kinds):
    """Before any run, preflight sends four messages on queue pairs of its own. Each test here sends at least 20."""
    return min(count for _, count in kinds) == 4


def real_perftest(lab, command):
    command = f"LD_PRELOAD={SPY_DIR}/spy.so timeout 60 {command} -F -p 18600 --use_old_post_send"
    with subprocess.Popen(
        [*lab.ssh_command("node2"), f"{command} -d rxe2"], stdout=subprocess.DEVNULL
    ) as server:
        wait_for(lambda: lab.run("guest", "ss -Hltn 'sport = :18600'").stdout, "perftest's server")
        lab.run("node1", f"{command} -d rxe1 127.0.0.1")
    assert server.returncode == 0


def queue_pair_settings(cluster):
    return [[seen[key] for key in QUEUE_PAIR_SETTINGS] for seen in cluster.spied("node1")["qp"]]


@pytest.mark.parametrize(
    "command",
    [
        "ib_write_bw -s 8K -q 3 -n 40 -t 16 -m 1024 --tclass=104 -u 18",
        "ib_read_bw --size=4096 --qp=2 --iters=30",
        "ib_send_bw -s 64",
        "ib_send_bw -c UD -m 2048 -n 50",
        "ib_write_bw -b -s100 -n24 -l 4 -q2",
        "ib_atomic_bw -A CMP_AND_SWAP -n 20 -q 2",
        "ib_send_lat -n 30",
        "ib_write_lat -n 30 -s 200",
        "ib_read_lat -n 30",
    ],
)
def test_a_command_makes_the_traffic_that_perftest_makes(lab, cluster, command):
    def run_ours():
        assert cluster.run(f"{command} -x 1")["status"] == "passed"

    theirs = on_the_wire(lab, lambda: real_perftest(lab, f"{command} -x 1"))
    their_settings = queue_pair_settings(cluster)
    ours = [one for one in on_the_wire(lab, run_ours) if not is_a_probe(*one)]

    assert theirs and ours == theirs
    # perftest's two directions share their queue pairs, and ours do not.
    assert queue_pair_settings(cluster) == their_settings * (2 if "-b" in command.split() else 1)


def test_first_run_prints_both_figures_and_writes_a_file_that_names_nothing(lab, user):
    inventory = lab.write_inventory(user.folder / "inventory.yml", nodes(3))
    play = user.play(
        "playbooks/first_run.yml", "-i", inventory, "--limit", "node1,node2", rdmalab_defaults="dscp=26"
    )
    play.process.wait()  # Fourteen tests under emulation can outlast the usual deadline.
    play.passes()
    user.leaves_nothing()
    text = (user.results_dir / "latest" / "first_run.json").read_text()

    record = json.loads(text)
    assert len(record["tests"]) == 7
    for test in record["tests"]:
        assert test["rdmalab"] > 0 and test["perftest"] > 0 and test["settings"]["traffic_class"] == 104
        assert re.search(
            rf"{test['command']} .* {re.escape(format(test['difference_percent'], '+.1f'))}%", play.output
        )
    assert (
        record["client"]["perftest"]
        and record["server"]["kernel"]
        and record["server"]["port"]["mtu"] == 4096
    )

    private = {str(user.folder)}
    for host in user.results()["fleet"]:
        private |= {host["name"], host["rack"], host["machine"], host["default_address"]}
        for port in host["ports"]:
            private |= {
                port["device"],
                port["netdev"],
                port["guid"],
                *(gid["address"] for gid in port["gids"]),
            }
    assert len(private - {None}) > 12
    assert [word for word in private - {None} if word in text] == []
    assert not re.search(r"\d+\.\d+\.\d+\.\d+|[0-9a-f]{2,4}:[0-9a-f]{2,4}|::", text)
