from _rdmalab.forecast.outlook import Outlook
from _rdmalab.model.benchmark import Entry, Experiment, Placement
from _rdmalab.model.plan import Trial


class Course:
    def __init__(self, steps, **entries):
        """Each of `entries` has one experiment's settings."""
        self.now = 0
        self.traffic = [(Entry(name, (), **settings),) for name, settings in entries.items()]
        experiments = [Experiment("e", traffic, Placement(("a", "b"))) for traffic in self.traffic]
        self.outlook = Outlook(experiments, lambda: self.now)
        self.outlook.expect(steps)

    def begin(self, index, purpose="scan"):
        self.outlook.begin_step(index, [Trial(self.traffic[index], ("a", "b"), "tcp", purpose=purpose)])

    def step(self, index, took_s):
        self.begin(index)
        self.now += took_s
        self.outlook.end_step(index)


def test_a_long_trial_counts_down():
    run = Course({0: 1}, night={"duration_s": 12 * 3600})
    run.begin(0, "traffic")
    run.now = 3 * 3600
    assert (run.outlook.step_text(0), run.outlook.text()) == ("", "25% done, about 9 h 0 min left")


def test_a_scan_learns_its_overhead_and_promises_nothing_once_it_rechecks():
    run = Course({0: 100}, scan={"pattern": "scan", "duration_s": 1})
    assert run.outlook.left_s() == 100
    for _ in range(10):
        run.step(0, took_s=4)
    assert (run.outlook.step_text(0), run.outlook.text()) == ("step 11 of 100", "10% done, about 6 min left")
    run.begin(0, "recheck")
    assert (run.outlook.step_text(0), run.outlook.text()) == (
        "watching ports for longer, about 4 s left for that",
        "",
    )


def test_no_time_is_promised_while_a_step_is_long_overdue():
    run = Course({0: 2}, scan={"pattern": "scan", "duration_s": 1})
    run.begin(0)
    run.now = 5
    assert run.outlook.text() == "83% done, about 1 s left"
    run.now = 60
    assert run.outlook.text() == ""


def test_what_an_earlier_run_did_counts_as_done_and_says_nothing_of_the_pace():
    run = Course({1: 10}, done={"duration_s": 10}, scan={"pattern": "scan", "duration_s": 1})
    for _ in range(5):
        run.outlook.carry_step(1)
    assert (run.outlook.step_text(1), run.outlook.text()) == ("step 6 of 10", "75% done, about 5 s left")


def test_counted_experiments_are_estimated_from_the_first():
    run = Course({0: 1, 1: 1, 2: 1}, a={"count": 9}, b={"count": 9}, c={"count": 9})
    assert (run.outlook.left_s(), run.outlook.share_done()) == (None, 0)
    run.step(0, took_s=20)
    run.outlook.end(0)
    assert run.outlook.text() == "33% done, about 40 s left"


def test_experiments_that_overlap_do_not_add_up():
    run = Course({0: 1, 1: 1}, a={"duration_s": 60}, b={"duration_s": 80})
    run.begin(0)
    run.begin(1)
    assert run.outlook.left_s() == 80
