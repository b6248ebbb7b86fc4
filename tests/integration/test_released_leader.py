"""The `control` commands and the leader, each against the other's code from release 0.1.0."""

import dataclasses
import subprocess

import pytest
from support.cluster import ROOT, VERSION, Cluster, Follower

RELEASE = "cf7c3d8"


class MixedCluster(Cluster):
    """Its `released` role, `leader` or `control`, runs the released program."""

    def __init__(self, path, followers, released):
        super().__init__(path, followers, keep_s=30)
        self._released = released
        program = f"{RELEASE}:plugins/plugin_utils/_rdmalab"
        archive = subprocess.check_output(["git", "archive", "--prefix=released/", program], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=path, check=True)

    def _start(self, arguments, environment, **streams):
        python, _, module, role, *rest = arguments
        module = "released" if role == self._released else module
        return super()._start([python, "-m", module, role, *rest], environment, **streams)


@pytest.mark.parametrize(("released", "racks"), [("leader", []), ("control", ["r1"])])
def test_a_leader_of_another_version_is_seen_refused_and_shut_down(tmp_path, released, racks):
    with MixedCluster(tmp_path, [Follower("a", rack) for rack in racks], released) as cluster:
        status = cluster.control("status")
        assert (status.running, status.version, status.port) == (True, VERSION, cluster.ready.port)
        assert (status.keep_s, status.holders) == (30, (cluster.settings.holder,))
        assert [follower.rack for follower in status.followers] == racks
        assert not cluster.control("hold", dataclasses.replace(cluster.settings, version="other")).accepted
        assert cluster.control("release", cluster.settings.holder).accepted
        assert not cluster.control("cancel").cancelled
        assert cluster.control("shutdown").accepted
        assert cluster.leader.wait(60) == 0
