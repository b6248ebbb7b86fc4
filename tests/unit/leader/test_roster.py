import asyncio
from types import SimpleNamespace

import pytest
from _rdmalab.launch import Holder, LeaderSettings
from _rdmalab.leader import waiting
from _rdmalab.leader.roster import Roster
from _rdmalab.wire import control_pb2 as pb


@pytest.mark.parametrize(
    ("pass_s", "lost_at_pass"), [(waiting.TICK_S, 41), (3, 21), (600, 21)], ids=["idle", "behind", "frozen"]
)
def test_a_follower_is_lost_only_after_many_chances_to_be_heard(monkeypatch, pass_s, lost_at_pass):
    """Each pass of the leader's event loop takes `pass_s`, and a follower never says a word."""
    now_s = 0
    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic=lambda: now_s))
    roster = Roster(LeaderSettings(Holder(1, 1), ""))
    asyncio.run(roster.admit(pb.JoinRequest(name="a", session="a")))
    passes = 0
    while roster.living and passes < 100:
        now_s, passes = now_s + pass_s, passes + 1
        roster.clock.tick()
        roster.lose_the_silent()
    assert passes == lost_at_pass
