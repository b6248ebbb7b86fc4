"""What a follower does on the real kernel and engine, with no peer."""

import contextlib
import time

import pytest
from _rdmalab.follower import work
from _rdmalab.host.flow_control import read_flow_control
from _rdmalab.model.benchmark import Entry, ExplicitFlow, Op
from _rdmalab.model.fleet import Host, Port
from _rdmalab.model.measurement import Trace
from _rdmalab.model.plan import Trial
from _rdmalab.planning.plan import make_plan
from support.engine import engine_path

HOST = Host("a", cpus=(0, 1), addresses=("127.0.0.1",))
TO_ITSELF = Entry(
    "load", (Op("write", 64, 64),), "explicit", flows=(ExplicitFlow("a", "a"),), count=10, pinning="none"
)
TRACES = (Trace(0, 0, ("192.0.2.1",)),)


@pytest.mark.parametrize("netdev", ["lo", "no_such_link"])
def test_an_interface_without_dcb_has_no_flow_control(netdev):
    assert read_flow_control(Port("mlx5_0", netdev=netdev, pci_address="0000:18:00.0")) is None


@pytest.mark.parametrize("trace", [False, True])
def test_a_flow_to_itself_runs_and_is_traced_only_if_the_trial_asks(monkeypatch, trace):
    monkeypatch.setenv("RDMALAB_ENGINE", str(engine_path()))
    monkeypatch.setattr(work, "trace_routes", lambda assignment: TRACES)
    _, assignments = make_plan(Trial((TO_ITSELF,), ("a",), "tcp", trace=trace), {"a": HOST})
    with contextlib.closing(work.Work(assignments["a"], HOST)) as own:
        own.connect(own.create()["a"])
        own.start(time.monotonic_ns())
        while not own.wait(0.1):
            assert own.failure is None
        measured = own.finish()
    assert (sum(flow.ops for flow in measured.flows), measured.traces) == (10, TRACES if trace else ())
