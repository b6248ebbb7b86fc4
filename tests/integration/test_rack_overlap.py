"""The same test in every rack at once."""

from support.cluster import Cluster, Follower
from support.control_plane import statuses

DURATION_S = 3


def test_four_racks_with_overlap_send_at_the_same_time(tmp_path):
    followers = [Follower(f"{rack}{number}", rack) for rack in "abcd" for number in (1, 2)]
    traffic = [{"pattern": "ring", "size": 64, "rate": "100/s"}]
    benchmark = {"for_each": "rack", "overlap": True, "warmup": 0, "duration": f"{DURATION_S}s"}
    with Cluster(tmp_path, followers) as cluster:
        results = cluster.run({**benchmark, "traffic": traffic})

    assert statuses(results) == ["passed"] * 4
    teams = [[host["name"] for host in experiment["hosts"]] for experiment in results["experiments"]]
    assert teams == [[f"{rack}1", f"{rack}2"] for rack in "abcd"]
    starts = [experiment["started_at"] for experiment in results["experiments"]]
    assert max(starts) < min(starts) + DURATION_S
