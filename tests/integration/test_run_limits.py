from support.cluster import Cluster


def test_the_leader_refuses_a_run_that_it_could_not_hold_before_any_traffic(tmp_path):
    years = {
        "repeats": 60,
        "duration": "720h",
        "traffic": [{"bidirectional": True, "rails": list(range(256))}],
    }
    with Cluster(tmp_path, 2) as cluster:
        results = cluster.run(years)

    assert results["status"] == "error"
    assert "Split it into runs with a shorter `duration`" in results["findings"][0]["message"]
    assert {one["status"] for one in results["experiments"]} == {"not_run"}
