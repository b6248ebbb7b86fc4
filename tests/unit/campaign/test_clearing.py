"""Which runs clear a fault, on the simulated cluster."""

import dataclasses
import functools

import pytest
from _rdmalab.campaign.digest import digest_of
from _rdmalab.campaign.ledger import follow
from _rdmalab.model.benchmark import Expectation, Limit
from _rdmalab.model.fleet import Endpoint
from _rdmalab.report.table import render_table
from _rdmalab.store.earlier_runs import benchmark_that_found, faults_to_retest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulator import faults
from support.campaigns import Campaign, outcomes

PORT, OTHER = Endpoint("node0001", 1), Endpoint("node0004", 0)
PAIR = ("node0001", "node0002")
FABRIC = {"hosts": 8, "tiers": 2, "leaf_cables": 4, "topology": True}


def slow(port, loss=0.85):
    return lambda site: faults.slow_cable(site, port, loss)


def half_rate(*hosts):
    return lambda site: [faults.trained_low(site, Endpoint(host, 0)) for host in hosts]


def words(results):
    return " ".join(render_table(results).split())


def test_a_preflight_in_between_hides_nothing_from_a_retest_of_latest(tmp_path):
    campaign = Campaign(tmp_path, slow(PORT), slow(OTHER))
    assert campaign.scan().open_faults == 2
    between = campaign.preflight()
    assert between.status == "passed"
    assert "Open faults: 2 in this results folder" in words(between)

    campaign.faults.pop()
    retest = campaign.scan(retest=campaign.latest)
    assert (retest.status, outcomes(retest), retest.open_faults) == ("failed", ["still_bad", "fixed"], 1)
    assert [(one.state, one.part.a.device) for one in retest.repairs] == [
        ("open", PORT.host),
        ("cleared", OTHER.host),
    ]
    assert "Gb/s is expected. It got 5" in retest.retest_of.findings[1].after

    campaign.faults.pop()
    retest = campaign.scan(retest=campaign.latest)
    assert (retest.status, outcomes(retest), retest.open_faults) == ("passed", ["fixed"], 0)


@pytest.mark.parametrize("by_name", [False, True])
def test_retests_that_are_no_scan_never_pass(tmp_path, by_name):
    campaign = Campaign(tmp_path, slow(PORT))
    last = campaign.scan()
    for _ in range(2):
        last = campaign.ring(retest=last.run_dir if by_name else campaign.latest)
        assert (last.status, outcomes(last)) == ("error", ["not_tested"])
        assert "A scan found it, and this run has no scan." in words(last)


@pytest.mark.parametrize(
    ("weaker", "said"),
    [
        ({"settings": "mode=quick,floor=10%"}, "a floor of 94%, and this run had a floor of 10%"),
        ({"settings": "mode=quick,size=4KiB"}, "and this run had 4KiB"),
        ({"settings": "mode=quick,duration=200ms"}, "and this run had 200 ms"),
        ({"hosts": ("node0002", "node0003", "node0004")}, "does not include node0001"),
        ({"cancelled": True}, "cancelled"),
    ],
)
def test_a_weaker_retest_does_not_clear_even_what_was_repaired(tmp_path, weaker, said):
    campaign = Campaign(tmp_path, slow(PORT))
    campaign.scan()
    campaign.faults.clear()
    retest = campaign.scan(retest=campaign.latest, **weaker)
    assert (retest.status, outcomes(retest)) == ("error", ["not_tested"])
    assert said in retest.retest_of.findings[0].after
    assert (
        campaign.scan("mode=quick,floor=95%", retest=campaign.latest).retest_of.findings[0].outcome == "fixed"
    )


def test_two_hosts_that_trained_low_are_no_standard_for_each_other(tmp_path):
    campaign = Campaign(tmp_path, half_rate(*PAIR), rails=1)
    assert campaign.scan().open_faults == 2
    for _ in range(2):
        retest = campaign.scan(hosts=PAIR, retest=campaign.latest)
        assert (retest.status, outcomes(retest)) == ("failed", ["still_bad"] * 2)
        assert [one.verdict for one in retest.verdicts] == ["bad", "bad"]
        assert " is expected" in retest.retest_of.findings[0].after
    campaign.faults.clear()
    assert campaign.scan(hosts=PAIR, retest=campaign.latest).open_faults == 0


def test_what_comes_and_goes_needs_as_long_a_watch_and_as_heavy_a_load(tmp_path):
    campaign = Campaign(tmp_path)
    campaign.flaps[PORT] = 40_000
    assert campaign.ring(43_200).open_faults == 1
    campaign.flaps.clear()
    for retest, said in (
        (
            campaign.ring(1, retest=campaign.latest),
            "found in 12 h 0 min of traffic. This run watched it for 1 s.",
        ),
        (campaign.scan(retest=campaign.latest), "This run watched it for"),
    ):
        assert outcomes(retest) == ["not_tested"]
        assert said in retest.retest_of.findings[0].after
    assert outcomes(campaign.ring(43_200, retest=campaign.latest)) == ["fixed"]


def test_a_cable_between_switches_is_cleared_only_with_a_topology(tmp_path):
    campaign = Campaign(tmp_path, lambda site: faults.bad_link(site, 2, 0.6), **FABRIC)
    (repair,) = campaign.scan("mode=cover").repairs
    link = campaign.site().switches.link(2)
    assert {(end.device, end.port) for end in (repair.part.a, repair.part.b)} == {
        (end.switch, end.port) for end in (link.from_, link.to)
    }
    assert outcomes(campaign.scan("mode=cover", retest=campaign.latest)) == ["still_bad"]
    campaign.faults.clear()
    assert outcomes(campaign.scan(retest=campaign.latest, topology=False)) == ["not_tested"]
    assert outcomes(campaign.scan("mode=cover", retest=campaign.latest)) == ["fixed"]


def test_a_cable_that_was_blamed_by_lone_flows_is_cleared_by_rounds_that_share_the_processors(tmp_path):
    campaign = Campaign(tmp_path, lambda site: faults.bad_link(site, 2, 0.97), **FABRIC, soft=True)
    assert [one.place.kind for one in campaign.scan("mode=cover").findings if one.severity == "error"] == [
        "cable"
    ]
    assert outcomes(campaign.scan("mode=cover", retest=campaign.latest)) == ["still_bad"]
    campaign.faults.clear()
    assert outcomes(campaign.scan("mode=cover", retest=campaign.latest)) == ["fixed"]


def test_a_retest_with_nothing_open_scans_everything(tmp_path):
    campaign = Campaign(tmp_path)
    campaign.scan(cancelled=True)
    campaign.faults.append(slow(PORT))
    retest = campaign.scan(retest=campaign.latest)
    assert (retest.status, retest.coverage.ports_tested) == ("failed", 12)


def test_a_retest_that_names_no_benchmark_gets_those_that_found_the_faults(tmp_path):
    campaign = Campaign(tmp_path, slow(PORT))
    campaign.flaps[OTHER] = 1
    campaign.scan("mode=quick,size=2MiB")
    campaign.ring(600)
    campaign.preflight()
    episodes = faults_to_retest(tmp_path / "latest")
    scan, ring = benchmark_that_found(episodes, campaign.site().names).experiments
    assert (scan.traffic[0].ops[0].max_bytes, ring.traffic[0].duration_s) == (2 << 20, 600)
    assert benchmark_that_found(episodes, PAIR) is None


# Each has a fault of the cluster, and the run that finds it.
BROKEN = {
    "slow": (slow(PORT), "scan"),
    "both slow": (lambda site: [faults.slow_cable(site, Endpoint(host, 0), 0.3) for host in PAIR], "scan"),
    "trained low": (half_rate(*PAIR), "scan"),
    "dead": (lambda site: faults.dead_port(site, PORT), "scan"),
    "flapping": (lambda site: None, "night"),
}
RUNS = {
    "preflight": lambda campaign: campaign.preflight(),
    "scan": lambda campaign: campaign.scan(),
    "pair": lambda campaign: campaign.scan(hosts=PAIR),
    "others": lambda campaign: campaign.scan(hosts=("node0000", "node0003", "node0004")),
    "low floor": lambda campaign: campaign.scan("mode=quick,floor=10%", hosts=PAIR),
    "small": lambda campaign: campaign.scan("mode=quick,size=64B,sensitivity=50%", hosts=PAIR),
    "one rail": lambda campaign: campaign.scan("mode=quick,rails=0", hosts=PAIR),
    "cancelled": lambda campaign: campaign.scan(hosts=PAIR, cancelled=True),
    "minute": lambda campaign: campaign.ring(60),
    "night": lambda campaign: campaign.ring(43_200),
}


@pytest.fixture(scope="module")
def digest(tmp_path_factory):
    @functools.cache
    def digest(fault, run):
        campaign = Campaign(tmp_path_factory.mktemp("run"), *([BROKEN[fault][0]] if fault else []))
        campaign.flaps = {PORT: 40_000} if fault == "flapping" else {}
        return digest_of(RUNS[run](campaign))

    return digest


def in_turn(digests):
    return [one.stored(started_at=at, read_from=at, over_at=at + 0.5) for at, one in enumerate(digests)]


@settings(max_examples=150)
@given(st.sampled_from(list(BROKEN)), st.lists(st.sampled_from(list(RUNS)), max_size=8))
def test_no_sequence_of_runs_on_an_unrepaired_fabric_closes_its_fault(digest, fault, runs):
    if fault == "dead":  # The made-up ring would move traffic through it.
        runs = [run for run in runs if run not in ("minute", "night")]
    first = digest(fault, BROKEN[fault][1])
    found = {one.finding.id for one in first.summary.sightings}
    series = [first, *(digest(fault, run) for run in runs)]
    ledger = follow(in_turn(series))
    assert found
    assert not [one for one in ledger.episodes if one.finding.id in found and one.cleared_in]

    # That is not for want of a way to close it.
    assert not follow(in_turn([*series, *(digest(None, run) for run in RUNS)])).open


def test_readings_from_before_the_fault_was_last_seen_clear_nothing(digest):
    failed, healthy = in_turn([digest("slow", "scan"), digest(None, "scan")])
    assert not follow([failed, healthy]).open
    assert follow(
        [failed, healthy.stored(read_from=0.2)]
    ).open  # As in a resumed run, or one that overlapped.
    assert follow([failed, healthy.stored(problem="it has no results.json.")]).open


def test_host_memory_does_not_clear_what_gpu_memory_found(tmp_path):
    campaign = Campaign(tmp_path, lambda site: faults.slow_gpu_path(site, PORT, 0.5), gpus=True)
    assert campaign.scan("mode=quick,memory=cuda").open_faults == 1
    retest = campaign.scan(retest=campaign.latest)
    assert "from GPU memory" in retest.retest_of.findings[0].after


def test_a_card_that_moved_to_another_slot_is_cleared_by_all_the_ports_of_its_host(tmp_path):
    def move(site):
        number = site.ports_of[PORT.host][PORT.rail]
        site.ports[number] = dataclasses.replace(site.ports[number], pci_address="0000:ee:00.0")

    campaign = Campaign(tmp_path, slow(PORT))
    campaign.scan()
    campaign.faults[:] = [move]
    assert campaign.scan("mode=quick,rails=0").open_faults == 1
    assert campaign.scan().open_faults == 0


@pytest.mark.parametrize("symptom", ["limit", "strict"])
def test_a_missed_limit_is_cleared_only_by_meeting_it(tmp_path, symptom):
    campaign = Campaign(tmp_path, hosts=3)
    limit = (Expectation("load", "gbps", min=Limit(300)),)
    strict = {"expect": limit} if symptom == "limit" else {"strict": True}
    campaign.faults.append(
        lambda site: site.ports.__setitem__(0, dataclasses.replace(site.ports[0], firmware="1.0"))
    )
    assert campaign.ring(gbps=100, **strict).open_faults == 1
    campaign.faults.clear()
    assert outcomes(campaign.ring(gbps=100, retest=campaign.latest)) == ["not_tested"]
    assert outcomes(campaign.ring(retest=campaign.latest, hosts=("node0001", "node0002"), **strict)) == [
        "not_tested"
    ]
    assert outcomes(campaign.ring(retest=campaign.latest, **strict)) == ["fixed"]


def test_a_baseline_from_host_memory_is_refused_for_gpu_memory(tmp_path):
    campaign = Campaign(tmp_path, hosts=3, gpus=True)
    campaign.scan()
    (refusal,) = campaign.scan("mode=quick,memory=cuda", baseline=campaign.latest).comparison.refused
    assert "memory of scan was host and is cuda" in refusal


def test_a_hosts_cable_and_a_switchs_fail_a_scan_and_its_retest_alike(tmp_path):
    campaign = Campaign(tmp_path, slow(PORT, 0.5), lambda site: faults.bad_link(site, 2, 0.6), **FABRIC)
    first, again = campaign.scan("mode=cover"), campaign.scan("mode=cover", retest=campaign.latest)
    assert (first.status, again.status, outcomes(again)) == ("failed", "failed", ["still_bad"] * 2)
    assert [one.id for one in first.repairs] == [one.id for one in again.repairs]


def test_a_run_that_steers_round_a_wrong_setting_does_not_clear_it(tmp_path):
    def small_mtu(site):
        number = site.ports_of[PORT.host][PORT.rail]
        site.ports[number] = dataclasses.replace(site.ports[number], mtu=1024)

    campaign = Campaign(tmp_path, small_mtu)
    (fault,) = (one.id for one in campaign.preflight().repairs)
    campaign.scan("mode=quick,rails=0")
    campaign.scan("mode=quick,mtu=1024")
    assert [one.id for one in campaign.preflight(hosts=(PORT.host,)).repairs if one.state == "open"] == [
        fault
    ]
    campaign.faults.clear()
    assert campaign.preflight().open_faults == 0
