"""Running one entry, and reading its results."""

# Keys for a `tcp` entry that only has to last. Threads that share a CPU sleep between operations. Others poll, and
# so take a core each whatever their rate.
SLEEPING = {"cpus": [0]}


def passed(results):
    """The only experiment of a run that passed."""
    assert results["status"] == "passed", [finding["message"] for finding in results["findings"]]
    [experiment] = results["experiments"]
    return experiment


def run_entry(cluster, hosts=("node1", "node2"), transport=None, **entry):
    """The results of one entry, which must pass."""
    options = {"transports": (transport,)} if transport else {}
    [result] = passed(cluster.run({"traffic": [entry]}, hosts=hosts, **options))["traffic"]
    return result


def flow_ops(entry):
    return {(flow["from"], flow["to"]): flow["ops"] for flow in entry["flows"]}


def messages(results):
    return " ".join(finding["message"] for finding in results["findings"])


def nodes(count):
    return tuple(f"node{number}" for number in range(1, count + 1))
