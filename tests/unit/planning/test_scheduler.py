import collections

from _rdmalab.model.benchmark import Placement
from _rdmalab.model.fleet import Host
from _rdmalab.planning.scheduler import PASSES, Booking, Refused, Scheduler, Started
from hypothesis import given, settings
from hypothesis import strategies as st

HOSTS = [Host(f"{rack}{number}", rack) for rack in "abcd" for number in (1, 2)]
NAMES = tuple(host.name for host in HOSTS)


def scheduler_of(*placements, hosts=HOSTS, overlap=True):
    scheduler = Scheduler(hosts)
    for number, placement in enumerate(placements):
        scheduler.submit(Booking(number, placement, overlap))
    return scheduler


@st.composite
def labs(draw):
    places = draw(
        st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["", "m", "n"])), min_size=1, max_size=8)
    )
    hosts = [Host(f"h{number}", rack, machine) for number, (rack, machine) in enumerate(places)]
    # One name never joined.
    names = [*(host.name for host in hosts), "absent"]
    jobs = []
    for number in range(draw(st.integers(1, 25))):
        among = tuple(sorted(draw(st.sets(st.sampled_from(names), min_size=1))))
        placement = Placement(among)
        if draw(st.booleans()):
            near = draw(st.sampled_from([{}, {"host": among[-1]}, {"host": among[0]}, {"rack": "a"}]))
            required = bool(near) and draw(st.booleans())
            placement = Placement(among, draw(st.integers(1, len(among))), required=required, **near)
        jobs.append(Booking(number, placement, overlap=draw(st.integers(0, 4)) > 0))
    return hosts, jobs


def check_start(job, team, living, others):
    placement = job.placement
    for other, other_team in others:
        assert job.overlap and other.overlap
        assert not set(team) & set(other_team) & set(living)
    if placement.count is None:
        assert team == placement.hosts
        return
    assert len(set(team)) == placement.count
    assert set(team) <= set(placement.hosts) & set(living)
    if placement.required:
        assert placement.host in (None, *team)
        assert all(placement.rack in (None, living[name].rack) for name in team)


def could_run(placement, living):
    usable = [
        name
        for name in placement.hosts
        if name in living and (not placement.required or placement.rack in (None, living[name].rack))
    ]
    return len(usable) >= placement.count and (not placement.required or placement.host in (None, *usable))


@settings(max_examples=300)
@given(labs(), st.randoms(use_true_random=False))
def test_every_job_ends_exactly_once_and_no_promise_is_broken(lab, random):
    hosts, jobs = lab
    scheduler = Scheduler(hosts)
    living = {host.name: host for host in hosts}
    unsent, running, ends = collections.deque(jobs), {}, []
    while unsent or not scheduler.done:
        while unsent and random.random() < 0.8:
            scheduler.submit(unsent.popleft())
        if unsent and scheduler.done:
            scheduler.submit(unsent.popleft())
        if living and random.random() < 0.1:
            scheduler.lose(living.pop(random.choice(sorted(living))).name)
        for event in scheduler.poll():
            job = jobs[event.job]
            if isinstance(event, Refused):
                assert not could_run(job.placement, living)
                ends.append(job.id)
                continue
            check_start(job, event.hosts, living, running.values())
            # Nothing passes a job that runs alone, and it passes nothing.
            assert all(other.id in ends for other in jobs[: job.id] if not (job.overlap and other.overlap))
            running[job.id] = (job, event.hosts)
        assert running or scheduler.done, "deadlock"
        if running:
            ends.append(running.pop(random.choice(sorted(running)))[0].id)
            scheduler.finish(ends[-1])
    assert sorted(ends) == list(range(len(jobs)))


@given(st.sampled_from([Placement(NAMES), Placement(NAMES, 8), Placement(NAMES, 7, rack="a")]), st.randoms())
def test_narrow_jobs_do_not_starve_a_wide_one(wide, random):
    narrow = [Placement((name,)) for name in NAMES]
    scheduler = scheduler_of(*narrow, wide, *narrow * 50)
    running, started = [], []
    while len(NAMES) not in started:
        events = [event.job for event in scheduler.poll()]
        running += events
        started += events
        # The narrow jobs ahead of it end in order, and any after it at random.
        ahead = [job for job in running if job < len(NAMES)]
        scheduler.finish(running.pop(running.index(ahead[0] if ahead else random.choice(running))))
    assert len(started) <= len(NAMES) * (PASSES + 2)


def test_one_experiment_in_each_rack_starts_at_once():
    racks = [Placement(NAMES[at : at + 2]) for at in range(0, 8, 2)]
    assert scheduler_of(*racks).poll() == [Started(number, rack.hosts) for number, rack in enumerate(racks)]
    assert scheduler_of(*racks, overlap=False).poll() == [Started(0, racks[0].hosts)]


def test_a_follower_takes_from_its_host_queue_then_its_racks_then_the_clusters():
    only = ("a1",)
    scheduler = scheduler_of(Placement(only, 1), Placement(only, 1, rack="a"), Placement(only, 1, host="a1"))
    assert scheduler.queue_lengths() == {"cluster": 3, "rack a": 2, "host a1": 1}
    order = []
    while not scheduler.done:
        (event,) = scheduler.poll()
        order.append(event.job)
        scheduler.finish(event.job)
    assert order == [2, 1, 0]


def test_a_preference_gives_way_and_a_requirement_waits():
    scheduler = scheduler_of(
        Placement(("c1", "c2")), Placement(NAMES, 2, rack="c", required=True), Placement(NAMES, 2, rack="c")
    )
    assert scheduler.poll() == [Started(0, ("c1", "c2")), Started(2, ("a1", "a2"))]
    scheduler.finish(0)
    assert scheduler.poll() == [Started(1, ("c1", "c2"))]


def test_followers_on_one_machine_are_one_place_and_work_at_the_same_time():
    hosts = [Host("far", "a", "x"), Host("twin", "b", "m"), Host("wanted", "a", "m")]
    wish = Placement(("far", "twin", "wanted"), 1, host="wanted")
    assert [event.hosts for event in scheduler_of(wish, wish, wish, hosts=hosts).poll()] == [
        ("wanted",),
        ("twin",),
        ("far",),
    ]
