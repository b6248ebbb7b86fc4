"""Check mode and idempotence."""

import json
import sys

from support.engine import refnic_path

FAKE_RDMA = """#!{python}
import json, pathlib, sys
file = pathlib.Path(sys.argv[0] + ".json")
links, words = json.loads(file.read_text()), sys.argv[1:]
if words == ["-j", "link", "show"]:
    print(json.dumps([{{"ifname": name, "netdev": netdev}} for name, netdev in links.items()]))
elif words[:2] == ["link", "add"] and words[2] not in links and words[3:6] == ["type", "rxe", "netdev"]:
    links[words[2]] = words[6]
else:
    del links[words[2]]
file.write_text(json.dumps(links))
"""


def play_tasks(user, tasks, **keywords):
    playbook = user.write("site.yml", [{"hosts": "all", "gather_facts": False, "tasks": tasks, **keywords}])
    return user.play(playbook, "-i", user.inventory({"a": {}}))


def step(module, changed, check_mode=False, **options):
    expectation = f"result is failed or result is {'not ' if changed else ''}changed"
    return {
        "name": f"{module} {options}, check mode {check_mode}",
        f"rdmalab.bench.{module}": options,
        "check_mode": check_mode,
        "register": "result",
        "failed_when": expectation,
    }


def changes_once(module, **options):
    """Had check mode changed anything, the real call after it would not."""
    orders = [(True, True), (True, False), (False, True), (False, False)]
    return [step(module, changed, check_mode, **options) for changed, check_mode in orders]


def test_the_leader_and_the_follower_change_once(user):
    tasks = changes_once("leader") + changes_once("follower") + changes_once("follower", state="stopped")
    tasks += changes_once("leader", state="stopped") + changes_once("leader", state="absent")
    play_tasks(user, tasks).passes()
    user.leaves_nothing()


def test_a_follower_that_does_not_start_returns_the_end_of_its_log(user):
    user.write(
        "sitecustomize.py",
        "import os, sys\nif 'follower' in sys.orig_argv: os.write(2, b'Last words'); os._exit(9)",
    )
    options = {"environment": {"PYTHONPATH": str(user.folder)}, "python": sys.executable}
    play = play_tasks(user, [step("leader", True), {"rdmalab.bench.follower": options}])

    play.fails().says("status 9").says("Last words")
    user.leaves_nothing()


def test_facts_need_no_daemon_and_leave_nothing_on_the_host(user):
    cache = user.folder / "host-cache"
    options = {"environment": {"RDMALAB_CACHE_DIR": str(cache), "LD_PRELOAD": str(refnic_path())}}
    checks = ["ansible_facts.rdma.ports | map(attribute='device') | list == ['refnic0']"]
    play_tasks(user, [step("rdma_facts", False, True, **options), {"assert": {"that": checks}}]).passes()

    assert not cache.exists()
    assert not user.state.exists()


def test_soft_roce_changes_once(user):
    links = user.write("rdma.json", {"mlx5_0": "fabric"})
    user.write("rdma", FAKE_RDMA.format(python=sys.executable)).chmod(0o700)
    user.write("modprobe", "#!/bin/sh\n").chmod(0o700)
    tasks = [*changes_once("soft_roce", netdev="first"), step("soft_roce", True, netdev="second")]
    tasks += [step("soft_roce", False, name="other", state="absent")]
    play_tasks(user, tasks, environment={"PATH": f"{user.folder}:/usr/bin:/bin"}).passes()

    assert json.loads(links.read_text()) == {"mlx5_0": "fabric", "rxe0": "second"}
