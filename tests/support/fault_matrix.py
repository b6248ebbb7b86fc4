"""What must hold after any fault in any phase."""

import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from support.control_plane import errors, statuses
from support.fault_injection import HOST_FAULTS, INTERRUPTIONS, Scene

ENDS_WITHIN_S = 15
GONE_WITHIN_S = 30
LAST_TASKS_S = 2
# A case spends most of its time waiting for a silence to be noticed.
AT_ONCE = 3


@contextlib.contextmanager
def under_way(request, tmp_path_factory, clone, cache):
    """Start the `case` of each selected test of a module, a few at a time. Yields their futures."""
    tests = [test for test in request.session.items if test.module is request.module]
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        yield {
            test.name: pool.submit(
                _check, test.callspec.params["case"], tmp_path_factory.mktemp("case"), clone, cache
            )
            for test in tests
        }
    finally:
        pool.shutdown(cancel_futures=True)


def _check(case, folder, clone, cache):
    """Return how long after the fault each promise was kept."""
    with contextlib.closing(Scene(case, folder, clone, cache)) as scene:
        scene.reach_phase()
        took_s = _strike_and_time(scene)
        broken = scene.user.results()
        _check_the_blame(scene, broken)
        _check_what_was_kept(case, broken)
        _check_the_next_run(scene, broken)
        return took_s


def _strike_and_time(scene):
    case, user, took_s = scene.case, scene.user, {}
    struck_at = time.monotonic()
    scene.strike()

    def within(limit_s, what, condition):
        while not condition():
            assert time.monotonic() - struck_at < limit_s, (
                f"{case}: not {what} in {limit_s} s. Running: {scene.processes()}\n{scene.play.output}"
            )
            time.sleep(0.2)
        took_s[what] = round(time.monotonic() - struck_at, 1)

    # The victim's phase would move on if its peer came to the barrier.
    if case.phase != "start":
        scene.let_go()
    if case.fault in HOST_FAULTS:
        within(ENDS_WITHIN_S, "noticed", lambda: '"Absent"' in scene.journal())
    scene.let_go()
    limit_s = GONE_WITHIN_S if case.fault in HOST_FAULTS and case.spare else ENDS_WITHIN_S
    limit_s += _allowance_s()
    within(limit_s, "written", (user.results_dir / "latest" / "results.json").exists)
    within(limit_s, "ended", lambda: scene.play.process.poll() is not None)
    scene.play.fails()

    frozen = {scene.pid("victim")} if case.fault == "follower_frozen" else set()
    if frozen and case.thaws:
        os.kill(frozen.pop(), signal.SIGCONT)
    # Only a follower's own threads send, so with the processes the traffic is gone too.
    within(GONE_WITHIN_S, "gone", lambda: scene.processes().keys() == frozen)
    assert not user.key_files()
    return took_s


def _allowance_s():
    """Writing the results and Ansible's last tasks are all CPU, so an overloaded machine stretches them."""
    return LAST_TASKS_S * max(0, os.getloadavg()[0] / len(os.sched_getaffinity(0)) - 1)


def _check_the_blame(scene, results):
    case = scene.case
    assert results["status"] == "error"
    # Until its last member has connected, a team as a whole is still in `exchange`.
    team_phase = "exchange" if case.phase == "start" else case.phase
    if case.fault in HOST_FAULTS:
        blame = f"victim, in phase {case.phase}: no heartbeat"
        assert "joined the leader" in (scene.user.results_dir / "latest" / "victim.log").read_text()
    elif case.fault == "leader_killed":
        blame = f"phase {team_phase}: the leader on the control node ended"
    else:
        blame = f"phase {team_phase}: cancelled because the playbook that submitted it was interrupted"
    assert blame in errors(results), f"{case}: {errors(results)}"
    assert "peer, in phase" not in errors(results), f"{case}: {errors(results)}"
    if case.fault not in INTERRUPTIONS:
        scene.play.says(blame)


def _check_what_was_kept(case, results):
    *before, broken, last = results["experiments"]
    lost_host = case.fault in HOST_FAULTS
    unreached = "error" if lost_host else "not_run"
    expected = ["passed"] * case.finished + ["not_run" if case.fault in INTERRUPTIONS else "error"]
    if case.phase == "quorum":
        expected = [unreached] * len(expected)
    expected.append("passed" if lost_host and case.spare else unreached)
    assert statuses(results) == expected, f"{case}: {statuses(results)}"

    for experiment in (*before, last):
        if experiment["status"] == "passed":
            assert (experiment["partial"], experiment["traffic"][0]["ops"]) == (False, 10)
    if case.has_traffic:
        assert broken["partial"], case
        assert broken["traffic"][0]["series"][0]["ops"] > 0, case
    else:
        assert not any(entry["ops"] for entry in broken["traffic"]), case


def _check_the_next_run(scene, broken):
    scene.run(rdmalab_resume=str(scene.user.results_dir / "latest")).passes()
    resumed = scene.user.results()["experiments"]

    for before, after in zip(broken["experiments"], resumed):
        assert (after["status"], after["partial"]) == ("passed", False)
        assert after["traffic"][0]["ops"] > 0
        if before["status"] == "passed":
            assert (after["started_at"], after["traffic"]) == (before["started_at"], before["traffic"])
    assert len(resumed) == len(broken["experiments"])
    scene.user.leaves_nothing()
