"""What simulated hosts measure, healthy and broken."""

import numpy as np
import pytest
from _rdmalab.model.benchmark import ExplicitFlow
from _rdmalab.model.fleet import Endpoint
from _rdmalab.planning.plan import make_plan
from simulator import faults
from simulator.design import CROWDED, QUIET, Design
from simulator.site import Site
from simulator.step import run_step
from simulator.trials import SIZE_BYTES, counts_of, pair_trial

PORT = Endpoint("node0000", 0)
WIRE_GBPS = 400 * 4096 / 4178


def quiet(**fields):
    return Site(Design(hosts=4, noise=QUIET, **fields), seed=1)


def run(site, a=0, b=1, **changes):
    (outcome,), _ = run_step(site, [pair_trial(site, a, b, **changes)])
    return outcome


def gbps(site, a=0, b=1, **changes):
    return [count.gbps for _, count in counts_of(run(site, a, b, **changes))]


def risen(outcome, host):
    counters = outcome.measurements[host].counters
    return {name: port.after[name] - port.before[name] for port in counters for name in port.after}


def test_the_plan_has_the_flows_and_labels_that_planning_would_give():
    site = quiet()
    flows = (
        ExplicitFlow("node0000", "node0001", 0, 1, 3, (7, 8)),
        ExplicitFlow("node0001", "node0000"),
    )
    outcome = run(site, flows=flows)

    def facts(plan):
        return [
            (f.id, f.entry, f.from_, f.to, f.queue_pairs, f.flow_labels, f.path.to_gid) for f in plan.flows
        ]

    assert facts(outcome.plan) == facts(make_plan(outcome.trial, site.fleet())[0])


@pytest.mark.parametrize("sharing", ["card", "bridge"])
def test_ports_that_share_pcie_fill_their_wires_only_in_turn(sharing):
    site = quiet(sharing=sharing)
    assert 0.985 * WIRE_GBPS <= gbps(site, rails=(0,))[0] <= WIRE_GBPS
    assert 0.8 * 504 <= sum(gbps(site)) <= 0.9 * 504.2


def test_two_devices_on_one_cable_fill_it_only_together():
    site = quiet(sharing="cable")
    assert 0.8 * 252 <= gbps(site, rails=(0,))[0] <= 0.9 * 252.1
    assert sum(gbps(site)) == pytest.approx(WIRE_GBPS, rel=1e-4)


def test_a_queue_pair_uses_one_member_of_a_bond():
    site = quiet(bond_members=2)
    assert gbps(site, queue_pairs=1) == pytest.approx([WIRE_GBPS / 2] * 2, rel=1e-4)
    assert min(gbps(site, queue_pairs=16)) > 0.98 * WIRE_GBPS


@pytest.mark.parametrize("fault", [faults.slow_port, faults.slow_cable, faults.lossy_port])
def test_a_fault_in_sending_slows_only_the_payload_that_leaves_the_port(fault):
    site = quiet()
    fault(site, PORT, 0.25, "send")
    slow, healthy = pytest.approx([292, 389], rel=0.012), pytest.approx([389, 389], rel=0.012)
    assert (gbps(site, 0, 1), gbps(site, 1, 0, op="read")) == (slow, slow)
    assert (gbps(site, 1, 0), gbps(site, 0, 1, op="read")) == (healthy, healthy)


def test_damage_is_counted_only_where_it_arrives():
    site = quiet()
    faults.lossy_port(site, PORT, 0.2)
    sending, receiving = run(site, 0, 1), run(site, 1, 0)
    assert set(risen(sending, "node0000")) == {"packet_seq_err", "local_ack_timeout_err"}
    assert set(risen(sending, "node0001")) == {"out_of_sequence"}
    assert set(risen(receiving, "node0000")) == {"out_of_sequence", "rx_crc_errors_phy"}


def test_a_narrow_bridge_is_described_and_slows_both_its_cards():
    site = quiet(rails=4, sharing="bridge")
    fault = faults.narrow_pcie(site, PORT, bridge=True)
    assert (fault.kinds, [port.rail for port in fault.ports]) == (("port",), [0, 1])
    assert [port.pcie_upstream[0].width for port in site.fleet()["node0000"].ports] == [8, 8, 16, 16]
    assert 0.8 * 252 <= gbps(site, rails=(1,))[0] <= 0.9 * 252.1


@pytest.mark.parametrize("link_drops", [False, True])
def test_a_collapsing_port_loses_two_seconds_of_twenty(link_drops):
    site = quiet()
    faults.collapsing_port(site, PORT, link_drops)
    outcome = run(site, duration_s=20)
    (_, bad), (_, good) = counts_of(outcome)
    assert bad.gbps / good.gbps == pytest.approx(0.9, abs=0.02)
    assert min(bad.seconds) < (0.55 * max(bad.seconds)[0],)
    assert risen(outcome, "node0000") == ({"link_downed": 2} if link_drops else {})


@pytest.mark.parametrize("rails", [(0,), (0, 1)])
def test_a_dead_port_moves_nothing_and_gives_errors(rails):
    site = quiet()
    faults.dead_port(site, PORT)
    outcome = run(site, 1, 0, rails=rails)
    for entry in ("scan", "scan_latency"):
        (_, dead), *others = counts_of(outcome, entry)
        assert (dead.bytes, list(dead.errors)) == (0, ["retry_exceeded"])
        assert all(count.bytes and not count.errors for _, count in others)


def test_a_late_port_and_a_slow_thread():
    site = quiet()
    faults.late_port(site, PORT, 10)
    faults.cpu_limited_port(site, PORT, 0.3)
    outcome = run(site)
    late, usual = (count.by_op[0].latency for _, count in counts_of(outcome, "scan_latency"))
    assert late.samples == 1000
    assert late.percentile_ns(50) - usual.percentile_ns(50) == pytest.approx(10_000, rel=0.02)
    limited = [(w.entry, w.rail) for w in outcome.measurements["node0000"].workers if w.cpu_limited]
    assert limited == [("scan", 0)]


@pytest.mark.parametrize("length", [{"duration_s": 2.5}, {"duration_s": None, "count": 1_000_000}])
def test_counts_agree_with_each_other_and_no_second_exceeds_the_wire(length):
    site = Site(Design(hosts=32, rails=8, tiers=2, leaf_cables=8), seed=2)
    outcomes, traffic_s = run_step(site, [pair_trial(site, n, n + 16, **length) for n in range(16)])
    counts = [count for outcome in outcomes for _, count in counts_of(outcome)]
    assert traffic_s == pytest.approx(0.1 + max(count.measured_s for count in counts))
    for count in counts:
        assert count.measured_s == length["duration_s"] or count.ops == length["count"]
        assert count.bytes == count.ops * SIZE_BYTES == sum(each.bytes for each in count.queue_pairs)
        assert count.bytes == sum(size for _, size in count.seconds)
        assert max(count.gbps, *(size * 8 / 1e9 for _, size in count.seconds)) <= WIRE_GBPS


def test_noise_has_a_narrow_core_and_rare_deep_dips():
    site = Site(Design(hosts=64, rails=8), seed=2)
    outcomes, _ = run_step(site, [pair_trial(site, n, n + 32, duration_s=20) for n in range(32)])
    seconds = np.array([count.seconds for outcome in outcomes for _, count in counts_of(outcome)])[..., 0]
    shares = seconds / np.median(seconds)
    assert 0.007 < np.std(shares[shares > 0.95]) < 0.013
    assert 0.001 < np.mean(shares < 0.9) < 0.02


def test_soft_pairs_slow_each_other_and_are_noisy():
    site = quiet(rails=1, soft=True)
    together, _ = run_step(site, [pair_trial(site, 0, 1), pair_trial(site, 2, 3)])
    assert counts_of(together[0])[0][1].gbps == pytest.approx(0.75 * gbps(site)[0], rel=1e-3)
    assert site.fleet()["node0000"].ports[0].link_gbps is None
    site = Site(Design(hosts=2, rails=1, soft=True, noise=CROWDED))
    rates = [gbps(site)[0] for _ in range(100)]
    assert 0.2 < np.std(rates) / np.mean(rates) < 0.3
