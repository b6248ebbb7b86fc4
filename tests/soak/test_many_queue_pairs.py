from support.guest_cluster import GuestCluster
from support.workloads import nodes, run_entry

from lab.lab import borrowed_lab


def test_ten_thousand_queue_pairs_each_carry_their_operation_on_soft_roce(tmp_path):
    with borrowed_lab() as lab, GuestCluster(tmp_path, lab, nodes(2), spy=False) as cluster:
        entry = run_entry(cluster, size=8, queue_pairs=10_000, outstanding=16, count=10_000, timeout=20)
        cluster.wait_until_no_queue_pairs()
    assert [queue_pair["ops"] for queue_pair in entry["flows"][0]["queue_pairs"]] == [1] * 10_000
