"""What every algorithm of the collectives must do on Soft-RoCE, with any number of members."""

from support.workloads import flow_ops, messages, nodes


def deliver_the_right_bytes(cluster, members):
    kinds = [
        ("alltoall", "pairwise"),
        ("alltoall", "all_at_once"),
        ("broadcast", "tree"),
        ("broadcast", "multicast"),
    ]
    shared = {"size": 9001, "count": 5, "validate": True, "timeout": 20}
    experiments = [
        {"name": name, "traffic": [{"pattern": pattern, "algorithm": name, **shared}]}
        for pattern, name in kinds
    ]
    results = cluster.run({"experiments": experiments}, hosts=nodes(members))
    assert results["status"] == "passed", messages(results)
    for experiment, (pattern, name) in zip(results["experiments"], kinds, strict=True):
        [entry] = experiment["traffic"]
        assert entry["parameters"]["algorithm"] == [name], entry
        senders = members if pattern == "alltoall" else 1
        assert list(flow_ops(entry).values()) == [5] * (members - 1) * senders, entry


def compute_the_right_result(cluster, members):
    shared = {"size": 2001, "count": 3, "validate": True, "timeout": 20}
    experiments = [
        {"name": f"{pattern}_{name}", "traffic": [{"pattern": pattern, "algorithm": name, **shared}]}
        for pattern in ("allreduce", "allgather", "reduce_scatter")
        for name in ("ring", "bruck")
    ]
    results = cluster.run({"experiments": experiments}, hosts=nodes(members))
    assert results["status"] == "passed", messages(results)
    one_pass_bytes = 3 * 2001 * members * (members - 1)
    passes = [one["traffic"][0]["bytes"] / one_pass_bytes for one in results["experiments"]]
    assert passes == [2, 2, 1, 1, 1, 1], passes
