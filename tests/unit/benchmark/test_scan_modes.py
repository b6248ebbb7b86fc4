import pytest
from support.benchmarks import load


@pytest.mark.parametrize(
    ("count", "has_topology", "transport", "mode"),
    [
        (200, True, "verbs", "full"),
        (220, True, "verbs", "cover"),
        (220, False, "verbs", "full"),
        (220, True, "tcp", "full"),
    ],
)
def test_acceptance_covers_when_it_can_and_every_pair_would_take_over_ten_minutes(
    count, has_topology, transport, mode
):
    hosts = tuple(f"node{number}" for number in range(count))
    fleet = {"hosts": hosts, "groups": {"all": hosts}, "racks": {}}
    benchmark = load("acceptance", has_topology=has_topology, transports=(transport,), **fleet)
    assert benchmark.experiments[0].traffic[0].mode == mode
