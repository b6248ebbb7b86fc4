import pytest
from _rdmalab.follower.rails import Rails
from _rdmalab.model.assignment import Assignment, Job
from _rdmalab.model.measurement import Measurement, PortCounters, PortEvent
from support.fake_host import Card, FakeHost

DOWN = "IBV_EVENT_PORT_ERR"
CHOSEN = ("mlx5_1", "mlx5_0:2", "PCI 0000:13:00.0", "mlx5_0")


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = FakeHost(tmp_path, monkeypatch)
    host.add(Card("mlx5_0", "0000:10:00.0", ports={1: {}, 2: {}}))
    host.add(Card("mlx5_1", "0000:11:00.0"))
    for name in ("link_downed", "symbol_error"):
        count(host, name, 3)
    return host


def count(host, name, value):
    host.write(f"class/infiniband/mlx5_1/ports/1/counters/{name}", value)


def assignment(*used):
    return Assignment("verbs", 1, (), tuple(Job(0, "sender", rail, ()) for rail in used), (), rails=CHOSEN)


def trial(rails, *used):
    rails.assign(assignment(*used))
    rails.read_counters()
    return rails.report(Measurement())


def test_the_rails_are_the_leaders_choice(host):
    ports = Rails(host.description()).assign(assignment(0)).ports
    assert tuple(port.name for port in ports) == CHOSEN
    assert [port.pci_address for port in ports] == ["0000:11:00.0", "0000:10:00.0", None, "0000:10:00.0"]


def test_a_link_that_went_down_before_the_traffic_counts_once_for_the_next_trial(host):
    rails = Rails(host.description())
    for value in (4, 5):
        count(host, "link_downed", value)
        count(host, "symbol_error", value)  # Other counters tell about the trial alone.
        assert trial(rails, 0).counters == (
            PortCounters(0, {"link_downed": value - 1}, {"link_downed": value}),
        )
    assert trial(rails, 0).counters == (PortCounters(0, {}, {}),)


def test_an_event_waits_until_the_run_uses_its_port(host):
    rails = Rails(host.description())
    host.events["mlx5_0"] = [(2, DOWN), (2, DOWN)]
    assert trial(rails, 0, 3).port_events == ()
    assert trial(rails, 1).port_events == (PortEvent(1, DOWN, 2),)
    assert trial(rails, 1).port_events == ()


def test_a_devices_event_is_that_of_all_its_rails_so_far(host):
    rails = Rails(host.description())
    trial(rails, 1, 3)
    host.events["mlx5_0"] = [(None, "IBV_EVENT_DEVICE_FATAL")]
    assert [event.rail for event in trial(rails, 0).port_events] == [1, 3]


def test_an_event_outlives_a_set_up_that_is_given_up(host):
    rails = Rails(host.description())
    rails.assign(assignment(0))
    host.events["mlx5_1"] = [(1, DOWN)]
    assert rails.unreported_events() == trial(rails, 0).port_events == (PortEvent(0, DOWN),)
