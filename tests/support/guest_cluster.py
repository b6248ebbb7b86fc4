"""Daemons on the guest's containers: the playbook starts them once, and runs go straight to the leader."""

import json
from contextlib import contextmanager

from _rdmalab.launch import DaemonFolder
from support.cluster import Cluster, Follower, wait_for
from support.engine import preload_path
from support.playbooks import ROOT, User

from lab.topology import HOSTS

SPY_DIR = "/tmp/spy"
DEPLOY = {
    "hosts": "followers",
    "gather_facts": False,
    "serial": [1, "100%"],  # The first host fills the cache that all of them share.
    "roles": ["rdmalab.bench.leader", "rdmalab.bench.follower"],
}


class GuestCluster(Cluster):
    def __init__(self, path, lab, hosts, spy=True, later=(), cache=None):
        """With `spy`, tests/native/spy.c watches the use of libibverbs on `hosts`.

        The hosts in `later` get a follower only from `deploy`, since even an idle one slows the guest.
        """
        super().__init__(path, [Follower(name, HOSTS[name].rack) for name in (*hosts, *later)])
        self.lab, self._spy, self._first = lab, spy, hosts
        self.user = User(self.path, ROOT, cache or self.path / "cache")
        self.inventory = lab.write_inventory(self.path / "inventory.yml", tuple(self.followers))

    def __enter__(self):
        groups = json.loads(self.inventory.read_text())
        # Naming the route and the interpreter saves each host the search for them.
        groups["followers"]["vars"].update(
            rdmalab_keep=True, rdmalab_tunnel=True, rdmalab_python="/usr/bin/python3"
        )
        for host in self._first:
            groups["followers"]["hosts"][host]["rdmalab_environment"] = self.equip(host)
        self.inventory.write_text(json.dumps(groups))
        try:
            self.deploy(*self._first)
        except BaseException:
            self.user.clean_up()
            raise
        [operator_keys] = self.user.state.rglob("operator.json")
        self.folder = DaemonFolder(operator_keys.parents[1])
        return self

    def __exit__(self, *_):
        try:
            self.control("shutdown")
        finally:
            super().__exit__()
            self.user.clean_up()

    def equip(self, host):
        """Copy in what the host's follower is to load, and return its environment."""
        if not self._spy:
            return {}
        self.lab.copy_in(host, preload_path("spy"), f"{SPY_DIR}/spy.so")
        return {"LD_PRELOAD": f"{SPY_DIR}/spy.so"}

    def deploy(self, *hosts):
        self.play(self.user.write("deploy.yml", [DEPLOY]), hosts).passes()

    def play(self, playbook, hosts, **variables):
        """Run a playbook to its end. It finds the daemons that are running, and leaves them so."""
        play = self.user.play(playbook, "-i", self.inventory, "--limit", ",".join(hosts), **variables)
        play.process.wait()  # A busy guest can outlast a playbook's usual deadline.
        return play

    def _submission(self, benchmark, *, transports=("verbs",), hosts=("node1", "node2"), **options):
        return super()._submission(benchmark, transports=transports, hosts=hosts, **options)

    def spied(self, host):
        """What the spy saw during that host's last trial, by kind."""
        command = f"tac {SPY_DIR}/log | sed '/\"open\"/q' | tac"
        seen = {}
        for line in map(json.loads, self.lab.run(host, command).stdout.splitlines()):
            seen.setdefault(line["is"], []).append(line)
        return seen

    def wait_until_no_queue_pairs(self):
        """Or any other resource of a process. The kernel's own are listed without a pid."""
        command = "for kind in qp cq mr pd srq; do rdma resource show $kind; done"
        wait_for(lambda: " pid " not in self.lab.run("guest", command).stdout, "the devices to be clear")

    @contextmanager
    def planted(self, host, fault):
        self.lab.run(host, f"touch {SPY_DIR}/{fault}")
        try:
            yield
        finally:
            self.lab.run(host, f"rm {SPY_DIR}/{fault}")
