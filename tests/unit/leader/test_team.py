from types import SimpleNamespace

import pytest
from _rdmalab.leader import team as team_module
from _rdmalab.leader.roster import Member
from _rdmalab.leader.team import Team
from _rdmalab.model.measurement import FlowCount, Measurement
from _rdmalab.model.plan import Plan
from _rdmalab.wire import control_pb2 as pb
from _rdmalab.wire.progress import since

GIGABIT = (1, 125_000_000)


@pytest.mark.parametrize("heartbeat_interval_s", [0.2, 1, 4])
def test_the_live_rate_drops_a_dead_flow_and_never_a_living_one(monkeypatch, heartbeat_interval_s):
    """Flow 0 dies after two seconds. Its worker exits, so its series stops at its last good second."""
    now_s = 0
    monkeypatch.setattr(team_module, "time", SimpleNamespace(monotonic=lambda: now_s))
    member = Member(pb.JoinRequest(name="a"))
    team = Team(pb.Attempt(), Plan((), ()), {"a": member}, SimpleNamespace(write=lambda line: None))
    rates = []
    for heartbeat in range(round(20 / heartbeat_interval_s)):
        now_s = 1 + heartbeat * heartbeat_interval_s
        flows = (
            FlowCount(0, seconds=(GIGABIT,) * min(int(now_s), 2)),
            FlowCount(1, seconds=(GIGABIT,) * int(now_s)),
        )
        team.report(member, since(None, Measurement(flows)))
        now_s += heartbeat_interval_s  # The stalest moment: just before the next heartbeat.
        rates.append(team.live_gbps(heartbeat_interval_s))
    assert rates == sorted(rates, reverse=True)
    assert (rates[0], rates[-1]) == (2, 1)
