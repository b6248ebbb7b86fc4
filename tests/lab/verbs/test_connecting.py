"""How queue pairs are connected, and what is said when they cannot be."""

import pytest
from support.workloads import messages, run_entry


def first_psns(cluster, host, queue):
    return [line["psn"] for line in cluster.spied(host).get(f"{queue}_psn", ())]


@pytest.mark.parametrize("connection", ["rc", "uc", "ud"])
def test_each_queue_pair_of_each_trial_starts_at_its_own_psn(cluster, connection):
    drawn = []
    for _ in range(2):
        entry = run_entry(cluster, connection=connection, op="send", size=64, count=20, queue_pairs=2)
        assert entry["ops"] == 20
        for host, peer in (("node1", "node2"), ("node2", "node1")):
            sent = first_psns(cluster, host, "sq")
            assert first_psns(cluster, peer, "rq") == ([] if connection == "ud" else sent)
            drawn += sent
    assert len(set(drawn)) == 8  # Two of eight are equal by chance once in 600,000 runs.


@pytest.mark.parametrize(("state", "resolves_peer"), [("init", False), ("rtr", True), ("rts", False)])
def test_only_a_timeout_in_looking_up_the_peer_is_blamed_on_the_path(cluster, state, resolves_peer):
    with cluster.planted("node1", f"timeout_{state}"):
        results = cluster.run({"traffic": [{"size": 64, "count": 10}]})
    assert results["status"] == "error"
    assert ("did not resolve" in messages(results)) == resolves_peer, messages(results)
    assert resolves_peer or "timed out" in messages(results)
