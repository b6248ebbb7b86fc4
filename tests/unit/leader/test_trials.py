import asyncio
from dataclasses import replace

from _rdmalab import codec
from _rdmalab.errors import FeatureError
from _rdmalab.forecast.outlook import Outlook
from _rdmalab.launch import Holder, LeaderSettings
from _rdmalab.leader import trials
from _rdmalab.leader.live_metrics import LiveMetrics
from _rdmalab.leader.recorder import Recorder
from _rdmalab.leader.roster import Roster
from _rdmalab.leader.team import STAGES
from _rdmalab.model.assignment import Assignment
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.model.plan import Decision, Plan, Trial
from _rdmalab.planning.plan import make_plan
from _rdmalab.store import journal
from _rdmalab.store.journal_format import ExperimentBegan
from _rdmalab.wire import control_pb2 as pb
from _rdmalab.wire.own_planning import plan_as_member
from support.fleets import roce_fleet
from support.records import read_record, record

NAMES = ("a", "b", "c")


def labelled(label):
    return pb.QueuePairList(queue_pairs=[pb.QueuePairAttributes(tcp=pb.TcpAttributes(secret=label.encode()))])


async def follow(runner, member, attributes_seen):
    """A follower that makes every call twice. On `b`, the first attempt's multicast fails."""
    for attempt in range(2):
        await member.changed.until(lambda attempt=attempt: member.order.number > attempt)
        team, stopped = runner.team_of(member), False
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
            runner.follow(steps(), 0),
            *(follow(runner, roster.living[name], attributes[name]) for name in NAMES),
        )
        await recorder.close()

    asyncio.run(run())
    (outcome,) = outcomes
    assert outcome.failure is None
    assert outcome.plan.decisions == (Decision("multicast", False, "no group", host="b"),)
    assert attributes["c"] == {"a": labelled("ac1"), "b": labelled("bc1"), "c": labelled("cc1")}


async def follow_pairs(runner, member, wrong, made_by):
    """A follower that plans what it is left to plan, and gets it wrong if it is `wrong`."""
    done = 0
    while True:
        await member.changed.until(lambda done=done: member.order.number > done)
        team, order, done = runner.team_of(member), member.order, member.order.number
        made_by[member.name].append("itself" if order.HasField("inputs") else "leader")
        arrival = pb.BarrierRequest(attempt=order.attempt)
        if order.HasField("inputs"):
            try:
                plan = plan_as_member(order.inputs)[0]
                arrival.plan = codec.dumps(replace(plan, notes=("other",)) if wrong else plan)
            except FeatureError as error:
                arrival.fault.CopyFrom(pb.Fault(phase="ready", message=str(error), feature=error.feature))
        for stage in STAGES[:-1]:
            if (await team.arrive(member, stage.barrier, arrival)).stop:
                break
        await team.arrive(member, STAGES[-1].barrier, pb.BarrierRequest())


def test_pairs_plan_for_themselves_and_the_leader_steps_in_where_they_cannot(tmp_path):
    """a and b are sound, and share a machine with c. d plans wrongly. f has no address. h's port is down."""
    fleet = roce_fleet("abcdefgh")
    fleet.update({name: replace(fleet[name], machine="shared") for name in "abc"})
    fleet["f"] = replace(fleet["f"], ports=(replace(fleet["f"].ports[0], gids=()),))
    fleet["h"] = replace(fleet["h"], ports=(replace(fleet["h"].ports[0], problem="is down"),))
    entry = Entry("scan", (Op("write", 8, 8),), duration_s=1)
    asked = [Trial((entry,), tuple(pair), "verbs", 7, "scan", False) for pair in ("ab", "cd", "ef", "gh")]
    outcomes, made_by = [], {name: [] for name in fleet}

    def steps():
        outcomes.extend((yield asked))

    async def run():
        roster, recorder = Roster(LeaderSettings(Holder(1, 1), "")), Recorder(tmp_path, print)
        for name in fleet:
            await roster.admit(pb.JoinRequest(name=name, session=name))
        runner = trials.Trials(roster, recorder, LiveMetrics(tmp_path, None, record()), Outlook(()))
        runner.members, runner.fleet = roster.living, fleet
        tasks = [
            asyncio.create_task(follow_pairs(runner, roster.living[name], name == "d", made_by))
            for name in fleet
        ]
        await runner.follow(steps(), 0)
        await recorder.close()
        assert not any(task.done() for task in tasks)

    journal.append(tmp_path, [record().run, ExperimentBegan(0)])
    asyncio.run(run())
    assert [made_by[name] for name in "aceg"] == [["itself"], ["itself", "leader"], ["itself"], []]
    assert [(one.plan, one.failure) for one in outcomes] == [
        (make_plan(one, fleet)[0], None) for one in asked
    ]
    assert read_record(tmp_path).experiments[0].outcomes == tuple(outcomes)
