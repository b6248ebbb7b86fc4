"""Daemons on the guest's containers: the playbook starts them once, and runs go straight to the leader."""

import json
from contextlib import contextmanager

from _rdmalab.launch import DaemonFolder
from support.cluster import Cluster, Follower, wait_for
from support.engine import preload_path
from support.playbooks import ROOT, User

from lab.topology import HOSTS

SPY_DIR = "/tmp/spy"


class GuestCluster(Cluster):
    def __init__(self, path, lab, hosts, spy=True):
        """With `spy`, tests/native/spy.c watches each follower's use of libibverbs."""
        super().__init__(path, [Follower(name, HOSTS[name].rack) for name in hosts])
        self.lab, self._spy = lab, spy
        self.user = User(self.path, ROOT, self.path / "cache")
        self.inventory = lab.write_inventory(self.path / "inventory.yml", hosts)

    def __enter__(self):
        environment = {}
        if self._spy:
            environment["LD_PRELOAD"] = f"{SPY_DIR}/spy.so"
            for host in self.followers:
                self.lab.copy_in(host, preload_path("spy"), environment["LD_PRELOAD"])
        try:
            play = self.user.run(
                *("-i", self.inventory, "--forks", "3"),  # Later hosts then find the shared cache filled.
                rdmalab_benchmark={"traffic": [{"from": "node1", "to": "node2", "count": 1}]},
                rdmalab_keep=True,
                rdmalab_tunnel=True,  # Saves each host a module call.
                rdmalab_environment=environment,
            )
            play.process.wait()  # Ten hosts under emulation can outlast the usual deadline.
            play.passes()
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

    def submit(self, benchmark, *, transports=("verbs",), hosts=("node1", "node2"), **options):
        return super().submit(benchmark, transports=transports, hosts=hosts, **options)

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
