"""How often blame is right on the simulator, on seeds that were not used for tuning.

`make soak-simulated ARGS=-rP` prints the figures.

RDMALAB_SOAK_SCALE multiplies the number of runs. To look into a mistake, give its scenario and seed to
`python -m simulator`. After tuning on a test's seeds, move its first seed.
"""

import itertools
import os

import pytest
from simulator.planting import KINDS, LINK_KINDS
from simulator.scenarios import Tally, attempt

FIRST_SEED, FIRST_SEED_OF_LINKS = 10_000_000, 11_000_000
SCALE = int(os.environ.get("RDMALAB_SOAK_SCALE", "1"))
HOST_KINDS = [kind for kind in KINDS if kind not in LINK_KINDS]

pytestmark = pytest.mark.timeout(3600 * SCALE)


def attempts(scenario, cases, runs, mode, hosts=None, first=FIRST_SEED):
    """Each run takes the next of the cases, which are lists of faults."""
    for seed, kinds in zip(range(first, first + runs * SCALE), itertools.cycle(cases)):
        yield attempt(scenario, seed, kinds, mode, hosts)


def tally(scenario, cases, runs, mode, hosts=None, first=FIRST_SEED):
    totals = Tally()
    for one in attempts(scenario, cases, runs, mode, hosts, first):
        totals.add(one)
    print(f"\n{scenario}, {mode}, {hosts or 'varied'} hosts: {totals}", *totals.mistakes, sep="\n")
    return totals


def assert_named(tallies, share):
    """The targets are for all the sizes and modes together. One of them alone has too few runs to show 1%."""
    planted, mistakes = sum(one.planted for one in tallies), [one.mistakes for one in tallies]
    assert sum(one.named for one in tallies) >= share * planted, mistakes
    assert sum(one.false_accusations for one in tallies) <= (1 - share) * planted, mistakes


@pytest.mark.parametrize(
    ("scenario", "mode", "hosts", "runs"),
    [
        ("hosts", "quick", None, 200),
        ("hosts", "full", 16, 30),
        ("soft", "full", None, 600),
        ("no-topology", "quick", 64, 50),
        ("no-topology", "quick", 1024, 1),
        ("adaptive", "cover", 64, 10),
        ("sprayed", "cover", 64, 10),
        ("misleading-traces", "cover", 64, 10),
        *[(routes, "quick", 64, 8) for routes in ("hashed", "static")],
        *[(routes, "cover", 64, 30) for routes in ("hashed", "static")],
    ],
)
def test_under_one_healthy_site_in_a_hundred_fails(scenario, mode, hosts, runs):
    totals = tally(scenario, [()], runs, mode, hosts)
    assert totals.failed_runs < 0.01 * totals.runs, totals.mistakes


def test_faults_of_hosts_are_named():
    singly = [(kind,) for kind in HOST_KINDS]
    tallies = [
        tally("hosts", singly, 300, "quick"),
        tally("hosts", [("any", "any")], 50, "quick", 32),
        tally("hosts", singly, 45, "full", 16),
    ]
    assert_named(tallies, 0.99)


def test_bad_switch_links_are_named_exactly_when_routes_are_known():
    tallies = [
        tally(routes, [("link", "lossy_link") * (at_once // 2)], runs, "cover", hosts, FIRST_SEED_OF_LINKS)
        for hosts, at_once, runs in ((64, 2, 30), (256, 4, 2), (1024, 10, 1))
        for routes in ("hashed", "static")
    ]
    assert_named(tallies, 0.99)


def test_bad_ports_and_paths_are_found_when_routes_are_not_known():
    tallies = [
        tally("no-topology", [("slow", "path", "lossy") * (at_once // 3)], runs, "quick", hosts)
        for hosts, at_once, runs in ((64, 3, 30), (256, 6, 2), (1024, 12, 1))
    ]
    assert_named(tallies, 0.95)


@pytest.mark.parametrize("routing", ["static", "hashed", "adaptive", "sprayed"])
def test_what_endpoints_can_see_is_named_under_each_routing(routing):
    """Where packets are spread, a slow link can be seen only if it costs its bundle over a tenth."""
    between_switches = "uplinks" if routing in ("adaptive", "sprayed") else "link"
    of_hosts = ("slow", "lossy", "dead", "late", "collapsing", "flapping", "duplex", "bursts", "host")
    kinds = (*of_hosts, "leaf", "lossy_link", *[between_switches] * 3)
    faulty = tally(f"small-{routing}", [(kind,) for kind in kinds], 150, "cover")
    healthy = tally(f"small-{routing}", [()], 110, "cover")
    assert_named([faulty], 0.99)
    assert healthy.failed_runs < 0.01 * healthy.runs, healthy.mistakes


@pytest.mark.parametrize("routing", ["static", "hashed", "adaptive", "sprayed"])
def test_a_switch_link_with_bursts_of_loss_is_usually_named(routing):
    """Some links carry traffic for only a second or two, which may all fall between the bursts."""
    assert tally(f"small-{routing}", [("link_bursts",)], 30, "cover").named >= 0.7 * 30 * SCALE


@pytest.mark.parametrize("scenario", ["adaptive", "misleading-traces"])
def test_routes_that_cannot_be_trusted_never_give_a_wrong_name(scenario):
    for one in attempts(scenario, [("link",), ("lossy_link",)], 8, "cover"):
        (fault,) = one.faults
        for error in one.result.errors:
            assert error.kind not in ("port", "host", "rail", "fleet"), one.mistakes()
            assert not error.links or set(error.links) & set(fault.links), one.mistakes()


@pytest.mark.parametrize(
    ("scenario", "mode"),
    [("no-topology", "quick"), ("hashed", "cover"), ("static", "cover")],
)
def test_sixty_bad_ports_at_once_are_all_errors(scenario, mode):
    for one in attempts(scenario, [("slow",) * 60], 2, mode, 64):
        accused = {(port.host, port.rail) for error in one.result.errors for port in error.ports}
        assert accused == {(port.host, port.rail) for fault in one.faults for port in fault.ports}, one.seed


@pytest.mark.parametrize("routes", ["hashed", "static"])
def test_cover_passes_a_healthy_fabric_of_three_tiers_in_under_five_minutes_of_traffic(routes):
    for one in attempts(routes, [()], 1, "cover", 1024):
        print(f"\n{routes}: {one.result.steps} steps, {one.result.traffic_s:.0f} s of traffic")
        assert (one.design.tiers, one.design.rails) == (3, 8)
        assert one.result.traffic_s < 300
        assert not one.result.errors, one.mistakes()
        assert len(one.result.summary.links) > 0
        assert all(link.percent is not None for link in one.result.summary.links)
