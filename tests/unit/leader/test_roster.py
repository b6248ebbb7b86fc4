import asyncio
import time
from types import SimpleNamespace

import pytest
from _rdmalab.launch import Holder, LeaderSettings
from _rdmalab.leader import listening
from _rdmalab.leader.roster import Roster
from _rdmalab.wire import control_pb2 as pb


@pytest.mark.parametrize(
    ("pass_s", "busy_share", "lost_at_pass"),
    [(listening.TICK_S, 0.1, 41), (600, 0, 21), (listening.TICK_S, 1, 314), (3, 1, 154)],
    ids=["idle", "frozen", "busy", "behind"],
)
def test_a_follower_is_lost_only_after_many_chances_to_be_heard(
    monkeypatch, pass_s, busy_share, lost_at_pass
):
    """Each pass of the leader's event loop takes `pass_s`, and a follower never says a word."""
    now_s = 0
    monkeypatch.setattr(listening, "time", SimpleNamespace(monotonic=lambda: now_s))
    monkeypatch.setattr(listening, "_busy_s", lambda: {"thread": now_s * busy_share})
    roster = Roster(LeaderSettings(Holder(1, 1), ""))
    asyncio.run(roster.admit(pb.JoinRequest(name="a", session="a")))
    passes = 0
    while roster.living and passes < 1000:
        now_s, passes = now_s + pass_s, passes + 1
        roster.clock.tick()
        roster.lose_the_silent()
    assert passes == lost_at_pass


def test_short_bursts_of_work_do_not_slow_the_clock(monkeypatch):
    now_s = busy_s = 0
    monkeypatch.setattr(listening, "time", SimpleNamespace(monotonic=lambda: now_s))
    monkeypatch.setattr(listening, "_busy_s", lambda: {"thread": busy_s})
    clock = listening.ListeningClock()
    for tick in range(40):
        now_s, busy_s = now_s + listening.TICK_S, busy_s + listening.TICK_S * (tick % 2)
        clock.tick()
    assert clock.now() == now_s


def test_the_time_that_a_thread_computes_counts_as_busy():
    before_s, began_s = sum(listening._busy_s().values()), time.thread_time()
    while time.thread_time() - began_s < 0.1:
        pass
    assert sum(listening._busy_s().values()) - before_s > 0.05
