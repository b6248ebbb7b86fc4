import pytest
from _rdmalab.model.benchmark import ExplicitFlow
from _rdmalab.preflight.probes import probe_steps
from support.preflight_fleets import healthy_fleet, run_of, with_port


def trials(run, fleet=None):
    return [trial for step in probe_steps(run, fleet or healthy_fleet()) for trial in step]


def hops(trial):
    return " ".join(f"{flow.from_}{flow.to}{flow.rail}" for flow in trial.traffic[0].flows)


def test_a_preflight_sends_tiny_and_full_packets_round_every_rail():
    (trial,) = trials(run_of())
    tiny, full = trial.traffic
    assert (trial.purpose, hops(trial)) == ("probe", "ab0 bc0 cd0 da0 ab1 bc1 cd1 da1")
    assert (tiny.flows, tiny.ops[0].max_bytes, full.ops[0].max_bytes) == (full.flows, 8, 4096)
    assert all(entry.count and entry.on_error == "continue" and entry.retries < 7 for entry in trial.traffic)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"from_": ("a",), "to": ("c",), "rails": (1,)}, "ac1"),
        ({"pattern": "explicit", "flows": (ExplicitFlow("b", "d", 0),)}, "bd0"),
        ({"pattern": "scan", "scope": "within_rack", "rails": (0,)}, "ab0 ba0 cd0 dc0"),
    ],
)
def test_only_what_the_benchmark_uses_is_probed(keys, expected):
    (trial,) = trials(run_of(keys))
    assert hops(trial) == expected


def test_probes_use_the_benchmarks_addressing():
    keys = {
        "gid_index": 3,
        "gid_subnet": "10.0.0.0/8",
        "pkey": 0xFFFF,
        "traffic_class": 106,
        "service_level": 3,
    }
    (trial,) = trials(run_of({**keys, "mtu": 1024}, {**keys, "mtu": 2048}))
    for entry in trial.traffic:
        assert ({key: getattr(entry, key) for key in keys}, entry.mtu) == (keys, 2048)


def test_a_sweep_needs_few_trials():
    assert len(trials(run_of(*({"queue_pairs": count} for count in range(1, 50))))) == 1
    assert len(trials(run_of(*({"traffic_class": value} for value in range(50))))) == 3


def test_the_ring_closes_round_what_cannot_be_probed():
    fleet = with_port(healthy_fleet(), "b", 0, problem="is down")
    fleet = with_port(fleet, "b", 1, link_layer="infiniband")
    del fleet["d"]
    (trial,) = trials(run_of(), fleet)
    assert hops(trial) == "ac0 ca0 ca1"


@pytest.mark.parametrize("transports", [("tcp",), ("tcp", "verbs")])
def test_tcp_is_not_probed(transports):
    assert trials(run_of({}, transports=transports)) == []
