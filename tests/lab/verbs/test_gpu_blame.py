"""gpu_acceptance on Soft-RoCE, with stand-in GPUs."""

from support.workloads import messages, nodes

SETTINGS = "size=16KiB,outstanding=16,queue_pairs=1,warmup=50ms,duration=400ms"


def errors(cluster):
    results = cluster.run("gpu_acceptance", hosts=nodes(3), overrides=SETTINGS)
    found = [one for one in results["findings"] if one["severity"] == "error"]
    return [
        (one["kind"], [(port["host"], port["direction"]) for port in one["ports"]]) for one in found
    ], messages(results)


def test_a_bad_gpu_path_and_a_bad_cable_get_different_findings(lab, cluster, gpus):
    with cluster.gpu_faults("node2", "blocked_path"):
        found, said = errors(cluster)
    assert found == [("gpu_path", [("node2", "receive")])], said
    with lab.netem("node2", "receive", rate_mbps=10):
        found, said = errors(cluster)
    assert found == [("port", [("node2", "receive")])], said
    assert "from host memory too" in said
