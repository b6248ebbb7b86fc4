import asyncio

from _rdmalab.launch import Holder, LeaderSettings
from _rdmalab.leader import trials
from _rdmalab.leader.live_metrics import LiveMetrics
from _rdmalab.leader.outlook import Outlook
from _rdmalab.leader.recorder import Recorder
from _rdmalab.leader.roster import Roster
from _rdmalab.leader.team import STAGES
from _rdmalab.model.assignment import Assignment
from _rdmalab.model.benchmark import Entry
from _rdmalab.model.plan import Decision, Plan, Trial
from _rdmalab.wire import control_pb2 as pb
from support.records import record

NAMES = ("a", "b", "c")


def labelled(label):
    return pb.QueuePairList(queue_pairs=[pb.QueuePairAttributes(tcp=pb.TcpAttributes(secret=label.encode()))])


async def follow(member, attributes_seen):
    """A follower that makes every call twice. On `b`, the first attempt's multicast fails."""
    for attempt in range(2):
        await member.changed.until(lambda attempt=attempt: member.order.number > attempt)
        team, stopped = member.team, False
        for stage in STAGES:
            arrival = pb.BarrierRequest(attempt=team.attempt)
            if stage is STAGES[0]:
                for peer in NAMES:
                    arrival.attributes[peer].CopyFrom(labelled(f"{member.name}{peer}{attempt}"))
                if (member.name, attempt) == ("b", 0):
                    arrival.fault.CopyFrom(pb.Fault(phase="ready", message="no group", feature="multicast"))
            if stopped and stage is not STAGES[-1]:
                continue
            reply, again = await asyncio.gather(*(team.arrive(member, stage.barrier, arrival) for _ in "12"))
            assert reply == again
            stopped = reply.stop
            attributes_seen.update(reply.attributes)


def test_a_failed_feature_is_planned_around_and_each_member_gets_only_its_own_attributes(
    tmp_path, monkeypatch
):
    def make_plan(trial, fleet, dropped):
        assignment = Assignment("verbs", 1, (), (), ())
        return Plan((Entry("entry", ()),), (), tuple(dropped)), dict.fromkeys(NAMES, assignment)

    monkeypatch.setattr(trials, "make_plan", make_plan)
    outcomes, attributes = [], {name: {} for name in NAMES}

    def steps():
        outcomes.extend((yield [Trial((), NAMES, "verbs")]))

    async def run():
        roster, recorder = Roster(LeaderSettings(Holder(1, 1), "")), Recorder(tmp_path, print)
        for name in NAMES:
            await roster.admit(pb.JoinRequest(name=name, session=name))
        runner = trials.Trials(roster, recorder, LiveMetrics(tmp_path, None, record()), Outlook(()))
        runner.members = roster.living
        await asyncio.gather(
            runner.follow(steps(), 0), *(follow(roster.living[name], attributes[name]) for name in NAMES)
        )
        await recorder.close()

    asyncio.run(run())
    (outcome,) = outcomes
    assert outcome.failure is None
    assert outcome.plan.decisions == (Decision("multicast", False, "no group", host="b"),)
    assert attributes["c"] == {"a": labelled("ac1"), "b": labelled("bc1"), "c": labelled("cc1")}
