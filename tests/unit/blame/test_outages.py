"""Blame for outages, on a ring of eight ports."""

import random

import pytest
from _rdmalab.blame.outages import blame
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.outages import FlowOutage
from _rdmalab.model.plan import Flow
from _rdmalab.results.outages import OutageNumbers


def port(number):
    return Endpoint(f"h{number % 8}", 0)


RING = {port(number): {port(number - 1), port(number + 1)} for number in range(8)}


def hop(a, b, start_s, length_s=10):
    return [FlowOutage(port(x), port(y), "load", start_s, length_s, True, "") for x, y in ((a, b), (b, a))]


def flap(number, start_s, length_s=10):
    return hop(number - 1, number, start_s, length_s) + hop(number, number + 1, start_s + 0.2, length_s)


def blamed(flows, partners=RING, signs=None):
    found = blame(sorted(flows, key=lambda flow: flow.start_s), partners, signs or {})
    return sorted(int(end.host[1:]) for end in found)


@pytest.mark.parametrize(
    ("flows", "ports"),
    [
        pytest.param(flap(3, 0) + flap(3, 100) + flap(3, 200), [3], id="three flaps"),
        pytest.param(flap(2, 0) + flap(4, 100), [2, 4], id="not the port between two bad ones"),
        pytest.param(flap(1, 0) + flap(5, 0), [1, 5], id="two ports at once"),
        pytest.param(flap(1, 0, 1000) + flap(5, 100), [1, 5], id="beside one that never comes back"),
        pytest.param(hop(2, 3, 0) + hop(3, 4, 100), [3], id="one partner at a time"),
        pytest.param(hop(2, 3, 0) + hop(2, 3, 100), [], id="one path"),
        pytest.param([flow for n in range(8) for flow in hop(n, n + 1, 0)], [], id="the whole fabric"),
        pytest.param(flap(1, 0) + hop(4, 5, 0), [], id="a spine that some hops cross"),
    ],
)
def test_only_a_port_that_accounts_for_the_outages_is_blamed(flows, ports):
    assert blamed(flows) == ports


def test_of_two_hosts_only_the_device_can_tell():
    partners = {port(0): {port(1)}, port(1): {port(0)}}
    assert blamed(hop(0, 1, 50), partners) == []
    assert blamed(hop(0, 1, 50), partners, {port(1): [50.3]}) == [1]


def test_a_sink_is_not_blamed_for_sources_that_fail_in_turn():
    partners = {port(0): {port(1), port(2), port(3)}, **{port(number): {port(0)} for number in (1, 2, 3)}}
    assert blamed(hop(1, 0, 0) + hop(2, 0, 100), partners) == []
    assert blamed(hop(1, 0, 0) + hop(2, 0, 0) + hop(3, 0, 0), partners) == [0]


@pytest.mark.parametrize("seed", range(20))
def test_flaps_at_different_times_are_counted_and_blamed_exactly(seed):
    draw = random.Random(seed)
    bad = [draw.randrange(8) for _ in range(draw.randint(1, 6))]
    flows = [flow for turn, number in enumerate(bad) for flow in flap(number, 100 * turn)]
    assert blamed(flows) == sorted(set(bad))
    numbers = OutageNumbers()
    for flow in flows:
        numbers.number_of(Flow(hash((flow.from_, flow.to)), "load", flow.from_, flow.to), flow.start_s)
    assert numbers.count == len(bad)
