"""Blame on the simulator. tests/soak/simulated/test_blame_accuracy.py scores it on many more seeds."""

import dataclasses

import pytest
from _rdmalab.model.benchmark import Floor, Op
from _rdmalab.model.findings import PortRef
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.measurement import FlowCount, OpCount
from _rdmalab.model.record import Failure
from simulator import faults
from simulator.design import CROWDED, QUIET, Design, Noise
from simulator.latency import count_latency
from simulator.planting import KINDS, LINK_KINDS
from simulator.scanning import blame_outcomes, experiment_for, play, scan
from simulator.scenarios import attempt
from simulator.scoring import judge
from simulator.site import Site

PORT = Endpoint("node0002", 1)
HOST_KINDS = [kind for kind in KINDS if kind not in LINK_KINDS]
RACKS = {"tiers": 2, "layout": "top_of_rack", "leaf_cables": 8, "racks": True}


def site_of(seed=1, **design):
    return Site(Design(**{"hosts": 12, "rails": 2, **design}), seed)


def assert_blamed(site, *planted, **keys):
    """Each planted fault is one error, and there is no other."""
    result = scan(site, **{"mode": "full", **keys})
    assert judge(planted, result.findings).is_right, [error.message for error in result.errors]
    return result.errors


@pytest.mark.parametrize("kinds", [(), *((kind,) for kind in HOST_KINDS)], ids="+".join)
def test_planted_faults_are_named(kinds):
    assert attempt("hosts", 1, kinds, hosts=16).mistakes() == []


@pytest.mark.parametrize("kinds", [(), ("slow", "path"), ("host", "lossy")], ids="+".join)
def test_planted_faults_are_found_among_512_ports_that_collide(kinds):
    assert attempt("no-topology", 1, kinds).mistakes() == []


@pytest.mark.parametrize("wide", ["host", "rail", "fleet", "path"])
@pytest.mark.parametrize("narrow", ["slow", "dead", "lossy"])
def test_two_faults_are_told_apart_in_a_full_scan(wide, narrow):
    assert attempt("hosts", 3, (wide, narrow), "full", 8).mistakes() == []


def test_a_port_is_named_with_evidence_and_commands():
    site = site_of(noise=QUIET)
    fault = faults.lossy_port(site, PORT, 0.3, "receive")
    (finding,) = assert_blamed(site, fault, traffic_class=104)
    assert (finding.hosts, finding.verdict) == (("node0002",), "failed")
    assert finding.ports == (
        PortRef("node0002", 1, "mlx5_1", "receive", "0000:28:00.0", "a088:c203:0002:0001"),
    )
    assert finding.message.startswith(
        "The port at node0002 rail 1 (mlx5_1, PCI 0000:28:00.0, GUID a088:c203:0002:0001) damages bits"
    )
    evidence = "\n".join(finding.evidence)
    assert "loses packets and gets 69% of the expected rate when receiving." in evidence
    assert "In the rounds, 11 of its 11 flows fell short" in evidence
    assert evidence.count(", alone: ") == 3
    assert "node0002 rail 1 out_of_sequence" in evidence
    server, client = finding.reproduce
    options = "-d mlx5_1 -i 1 -x 3 -m 4096 -s 65536 -q 4 -D 10 --report_gbits -F --tclass=104"
    assert server == f"ib_write_bw {options}  # on node0002"
    assert client.startswith(f"ib_write_bw {options} node0002  # on node")


def test_a_read_scan_blames_the_direction_of_the_payload():
    site = site_of()
    (finding,) = assert_blamed(site, faults.slow_port(site, PORT, 0.3, "receive"), op="read")
    assert finding.reproduce[1].startswith("ib_read_bw ")
    assert finding.reproduce[1].endswith("# on node0002")


def dead_ports(site, rails):
    site.dead[[port for port, end in enumerate(site.endpoints) if end.rail in rails]] = True


@pytest.mark.parametrize(
    ("plant", "words"),
    [
        (lambda site: faults.dead_port(site, PORT), "carries no traffic in both directions"),
        (lambda site: faults.lossy_port(site, PORT, 0.07, "send"), "loses packets"),
        (lambda site: faults.collapsing_port(site, PORT), "stalls for part of the time"),
        (lambda site: faults.late_port(site, PORT, 10), "times the usual READ latency"),
        (lambda site: faults.trained_low(site, PORT), "trained at 200 Gb/s"),
        (lambda site: dead_ports(site, [1]), "Rail 1, on every host, carries no traffic"),
        (lambda site: dead_ports(site, [0, 1]), "The whole fleet carries no traffic"),
        (lambda site: faults.slow_fleet(site, 0.97), "The whole fleet gets 3% of the expected rate"),
    ],
    ids=["dead", "lossy", "collapsing", "late", "trained low", "dead rail", "dead fleet", "slow fleet"],
)
def test_each_symptom_is_described(plant, words):
    site = site_of(hosts=8)
    plant(site)
    (finding,) = scan(site, "full").errors
    assert words in finding.message


def test_a_slow_direction_is_not_blurred_by_its_latency():
    site = site_of()
    faults.late_port(site, PORT, 10)
    assert_blamed(site, faults.slow_port(site, PORT, 0.3, "receive"))


def hold_reads(monkeypatch, times):
    """In PORT's first `times` latency windows, its READs neither complete nor fail."""
    held = []

    def count(site, batch):
        counts = count_latency(site, batch)
        for place, flow in enumerate(batch.flows):
            if flow.from_ == PORT and len(held) < times:
                held.append(flow)
                counts[place] = FlowCount(flow.id, counts[place].measured_s, (OpCount(0),))
        return counts

    monkeypatch.setattr("simulator.step.count_latency", count)
    return held


@pytest.mark.parametrize("soft", [False, True], ids=["hardware", "soft_roce"])
def test_one_pause_that_outlasts_a_latency_window_fails_no_scan(monkeypatch, soft):
    held = hold_reads(monkeypatch, 1)
    assert_blamed(site_of(hosts=8, soft=soft))
    assert len(held) == 1


@pytest.mark.parametrize("soft", [False, True], ids=["hardware", "soft_roce"])
def test_a_port_whose_reads_always_outlast_their_window_is_blamed(monkeypatch, soft):
    hold_reads(monkeypatch, 1000)
    (finding,) = scan(site_of(hosts=8, soft=soft), "full").errors
    assert finding.hosts == (PORT.host,)
    assert "times the usual READ latency" in finding.message


def test_a_path_is_found_beside_a_worse_fault():
    site = site_of()
    host = faults.slow_host(site, "node0004", 0.4)
    assert_blamed(site, host, faults.slow_path(site, PORT, Endpoint("node0007", 1), 0.1, both_ways=True))


def test_a_dead_port_is_found_on_a_slow_rail():
    site = site_of()
    rail = faults.slow_rail(site, 1, 0.3)
    assert_blamed(site, rail, faults.dead_port(site, PORT))


def test_one_slow_sender_of_five_fails_a_scan_with_no_noise():
    site = site_of(hosts=5, rails=1, noise=QUIET)
    assert_blamed(site, faults.slow_port(site, Endpoint("node0002", 0), 1 - 335 / 394, "send"))


@pytest.mark.parametrize("hosts", [["node0002"], None], ids=["one port", "the fleet"])
def test_a_slow_cpu_blames_no_cable_and_does_not_pass(hosts):
    site = site_of()
    for end in site.endpoints:
        if not hosts or end == PORT:
            faults.cpu_limited_port(site, end, 0.95)
    assert [(error.kind, error.verdict) for error in scan(site, "full").errors] == [("cpu_limited", "error")]


def test_small_messages_are_not_held_to_the_link_and_the_scan_says_so():
    site = site_of()
    faults.slow_fleet(site, 0.5)
    (finding,) = scan(site, ops=(Op("write", 512, 512),)).findings
    assert (finding.kind, finding.severity) == ("coverage", "error")


@pytest.mark.parametrize(
    ("floor", "fails"),
    [(None, True), (Floor(80, "percent"), False), (Floor(300, "gbps"), False), (Floor(350, "gbps"), True)],
)
def test_the_floor_decides_whether_a_uniformly_slow_fleet_passes(floor, fails):
    site = site_of()
    faults.slow_fleet(site, 0.12)
    assert [error.kind for error in scan(site, floor=floor).errors] == ["fleet"] * fails


def test_a_finer_sensitivity_sees_a_smaller_fault():
    def errors(percent):
        site = site_of(noise=Noise(0.002, 0, 0))
        faults.slow_port(site, PORT, 0.035)
        return [error.kind for error in scan(site, sensitivity_percent=percent).errors]

    assert (errors(None), errors(3)) == ([], ["port"])


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_fleet_is_not_accused_and_does_not_pass(seed):
    result = scan(site_of(seed, noise=Noise(0.06, 0, 0)), floor=Floor(70, "percent"), sensitivity_percent=10)
    assert [(error.kind, error.verdict, error.hosts) for error in result.errors] == [("noise", "error", ())]


@pytest.mark.parametrize(
    ("changes", "words"),
    [({}, "The uplink of rack rack1 carries"), ({"layout": "rail_optimised", "leaf_cables": 4}, " on rail ")],
    ids=["every rail", "one rail"],
)
def test_an_uplink_that_is_slow_only_under_load_names_its_rack(changes, words):
    site = site_of(hosts=24, **{**RACKS, **changes})
    faults.slow_uplinks(site, leaf=1, loss=0.4)
    (finding,) = scan(site, "full").errors
    assert (finding.kind, len(finding.hosts)) == ("uplink", 4)
    assert words in finding.message


@pytest.mark.parametrize("losses", [(0.3, 0.3), (0.2, 0.45)])
def test_two_slow_ports_of_a_rack_are_not_taken_for_its_uplink(losses):
    site = site_of(hosts=24, **{**RACKS, "leaf_cables": 4})
    ports = (Endpoint("node0002", 1), Endpoint("node0003", 1))
    planted = [faults.slow_port(site, port, loss, "receive") for port, loss in zip(ports, losses)]
    assert_blamed(site, *planted, mode="quick")


def test_one_noisy_flow_does_not_move_a_switch_links_fault_to_the_only_port_behind_it():
    assert attempt("static", 10_000_028, ("link", "lossy_link"), "cover", 64).mistakes() == []


def test_with_two_racks_neither_is_blamed_for_the_links_between_them():
    site = site_of(hosts=8, **RACKS)
    faults.slow_uplinks(site, leaf=1, loss=0.85)
    (finding,) = scan(site, "full").errors
    assert finding.kind == "uplink"
    assert finding.message.startswith("Traffic between racks gets")


@pytest.mark.parametrize("rails", [1, 2])
def test_a_host_that_is_alone_in_its_rack_is_not_taken_for_the_links_between_racks(rails):
    site = site_of(hosts=5, rails=rails, racks=True)
    assert_blamed(site, faults.slow_port(site, Endpoint("node0004", 0), 0.4, "both"))


@pytest.mark.parametrize(("ratio", "kind"), [(1, "collisions"), (4, "oversubscribed")])
def test_a_healthy_fabric_reports_its_contention_once_and_blames_nothing(ratio, kind):
    site = site_of(hosts=32, oversubscription=ratio, **{**RACKS, "leaf_cables": 16})
    assert [(one.kind, one.severity) for one in scan(site).findings] == [(kind, "warning")]


def test_two_hosts_cannot_tell_a_port_from_the_path():
    site = site_of(hosts=2)
    faults.slow_port(site, Endpoint("node0001", 1), 0.3, "receive")
    (finding,) = scan(site, "full").errors
    assert (finding.kind, finding.hosts) == ("path", ("node0000", "node0001"))
    assert "unclear whether one of the two ports" in finding.message


@pytest.mark.parametrize(("mode", "kind"), [("full", "port"), ("quick", "unclear")])
def test_without_rechecks_only_many_partners_prove_a_port_bad(mode, kind):
    site = site_of()
    faults.slow_port(site, PORT, 0.3, "receive")
    rounds = [one for one in scan(site, mode).outcomes if one.trial.purpose == "scan"]
    (finding,) = blame_outcomes(site, rounds, mode)
    assert (finding.kind, finding.severity) == (kind, "error")
    assert "It was not rechecked alone" in finding.evidence


def test_trials_that_broke_off_are_no_evidence():
    site = site_of()
    site.dead[list(site.ports_of[PORT.host])] = True
    lost = Failure("traffic", "no heartbeat", PORT.host)
    outcomes = [
        dataclasses.replace(one, failure=lost) if PORT.host in one.trial.hosts else one
        for one in scan(site, "full").outcomes
    ]
    assert [one.kind for one in blame_outcomes(site, outcomes, "full")] == ["failure"]


def test_a_host_alone_in_its_rack_is_not_passed_untested():
    (finding,) = scan(site_of(hosts=9, racks=True), scope="within_rack").errors
    assert (finding.kind, finding.hosts, finding.verdict) == ("coverage", ("node0008",), "error")


def errors_while_changing(site, mode, change):
    """`change` is called after each step, with the seconds of traffic of every step so far and the last outcome."""
    outcomes, lengths = [], []
    for step, seconds in play(site, experiment_for(site, mode)):
        outcomes += step
        lengths.append(seconds)
        change(lengths, outcomes[-1])
    return [one for one in blame_outcomes(site, outcomes, mode) if one.severity == "error"]


def test_a_healthy_lab_gets_no_blame():
    assert [mistake for seed in range(30) for mistake in attempt("soft", seed, (), "full").mistakes()] == []


@pytest.mark.parametrize(
    ("mode", "design"),
    [("full", {}), ("cover", {"tiers": 2, "layout": "top_of_rack", "leaf_cables": 4, "topology": True})],
)
@pytest.mark.parametrize("fast_steps", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_a_lab_that_gets_busy_during_the_rounds_gets_no_blame(mode, design, fast_steps, seed):
    """Every pair is then slow on both rails at once, which only a control on both rails can show."""
    site = site_of(seed, hosts=5, soft=True, noise=CROWDED, **design)

    def get_busy(lengths, _):
        if len(lengths) == fast_steps:
            site.resources.gbps[site.machine] *= 0.3

    assert [one.message for one in errors_while_changing(site, mode, get_busy)] == []


@pytest.mark.parametrize(("hosts", "fast_steps", "seed"), [(4, 4, 3), (6, 2, 2)])
def test_rechecks_on_several_rails_leave_out_a_port_that_is_down(hosts, fast_steps, seed):
    site = site_of(seed, hosts=hosts, soft=True, noise=CROWDED)
    site.redescribe(site.ports_of["node0003"][1], problem="it is down")
    rechecks = []

    def get_busy(lengths, outcome):
        if len(lengths) == fast_steps:
            site.resources.gbps[site.machine] *= 0.3
        if outcome.trial.purpose == "recheck":
            rechecks.append(outcome)

    assert [one.kind for one in errors_while_changing(site, "full", get_busy)] == ["port_unusable"]
    assert [flow for one in rechecks for flow in one.plan.flows if flow.untested] == []
    assert sum(one.trial.alone and len(one.trial.traffic[-1].flows) == 2 for one in rechecks) >= 4


@pytest.mark.parametrize("others_become_late", [False, True])
def test_a_late_port_in_the_lab_is_blamed_only_if_the_controls_are_not_as_late(others_become_late):
    site = site_of(hosts=4, rails=1, soft=True)
    late, *others = site.endpoints
    faults.late_port(site, late, 3000)

    def delay_the_others(_, outcome):
        while others_become_late and others and outcome.trial.purpose == "recheck":
            faults.late_port(site, others.pop(), 3000)

    errors = errors_while_changing(site, "full", delay_the_others)
    assert [one.hosts for one in errors] == ([] if others_become_late else [(late.host,)])


@pytest.mark.parametrize(("bad_watches", "blamed"), [(9, []), (100, [("node0002",)])])
def test_on_shared_processors_a_port_is_blamed_for_stalls_only_if_they_go_on(bad_watches, blamed):
    site = site_of(hosts=4, rails=1, soft=True)
    faults.collapsing_port(site, Endpoint("node0002", 0))

    def recover(lengths, _):
        if sum(seconds > 10 for seconds in lengths) == bad_watches:
            site.collapses.clear()

    assert [one.hosts for one in errors_while_changing(site, "full", recover)] == blamed


@pytest.mark.parametrize("kinds", [("slow",), ("slow", "lossy")], ids="+".join)
def test_a_rate_limit_and_loss_in_the_lab_are_each_blamed(kinds):
    assert [line for seed in range(5, 15) for line in attempt("soft", seed, kinds, "full").mistakes()] == []


def test_a_good_rail_clears_its_host_though_it_is_slower_than_the_bad_one():
    assert attempt("hosts", 2_000_052, ("trained",)).mistakes() == []
    assert attempt("hosts", 2_000_049, ("any", "any"), hosts=32).mistakes() == []
