import pytest
from support.playbooks import ROOT

from plugins.plugin_utils._inventory.stand_ins import stand_ins
from plugins.plugin_utils._rdmalab.errors import RdmalabError
from plugins.plugin_utils._rdmalab.forecast.preview import preview
from plugins.plugin_utils._rdmalab.loading import Request, load_benchmark

HOSTS = ("a", "b", "c", "d")
SHIPPED = ROOT / "playbooks" / "benchmarks"


def plan_of(source, transport="verbs"):
    hosts = (*HOSTS, "e") if source == "congestion" else HOSTS
    racks = dict.fromkeys(hosts)
    request = Request(source, hosts, {"all": hosts}, racks, (transport,), str(SHIPPED), str(ROOT))
    inventory = {host: {"rdmalab_devices": "mlx5_0,mlx5_1"} for host in hosts}
    benchmark = load_benchmark(request)
    return "\n".join(preview(benchmark, stand_ins(benchmark, inventory), (transport,)))


def test_an_incast_is_counted_by_rail_and_repeat():
    entry = {"pattern": "incast", "queue_pairs": 5, "size": "1MiB"}
    plan = plan_of({"duration": 2, "warmup": 1, "cooldown": 0, "repeats": 4, "traffic": [entry]})

    assert "6 flows over verbs, 3 s, 4 times" in plan
    assert "a: 30 queue pairs, 4.00 MiB" in plan
    assert "b: 10 queue pairs" in plan
    assert "at a time: 12 s" in plan


def test_queue_pairs_on_a_shared_receive_queue_share_its_buffers():
    entry = {
        "op": "send",
        "size": "1MiB",
        "validate": True,
        "queue_pairs": 64,
        "outstanding": 512,
        "receives": 256,
    }
    own, shared = (plan_of({"traffic": [{**entry, "rails": [0], "srq": srq}]}) for srq in (False, True))
    # Each queue pair has 8 slots of 1 MiB to send from and 8 to land in, beside the 256 receives.
    assert "c: 64 queue pairs, 17,408.00 MiB" in own
    assert "c: 64 queue pairs, 1,280.00 MiB" in shared


def test_a_scan_has_two_flows_for_each_rail_of_each_directed_pair():
    assert "48 flows" in plan_of({"duration": 0.5, "traffic": [{"pattern": "scan"}]})


def test_a_scan_of_few_hosts_also_watches_each_port_for_stalls():
    assert "64 flows over verbs, 31.5 s" in plan_of({"traffic": [{"pattern": "scan"}]})


@pytest.mark.parametrize("transport", ["verbs", "tcp"])
@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.yml")))
def test_every_shipped_benchmark_has_a_plan(name, transport):
    if (name, transport) == ("gpu_acceptance", "tcp"):
        with pytest.raises(RdmalabError, match="tcp cannot carry memory: cuda"):
            plan_of(name, transport)
        return
    assert f"flows over {transport}" in plan_of(name, transport).replace("flow over", "flows over")


def test_buffers_that_no_host_could_hold_are_refused():
    with pytest.raises(RdmalabError, match="GiB of buffers, and the limit is 4,096 GiB"):
        plan_of({"traffic": [{"size": "2GiB", "validate": True, "outstanding": 4096}]})
