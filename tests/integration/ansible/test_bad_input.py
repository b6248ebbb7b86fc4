"""What is wrong with a benchmark or an inventory is said before any host is touched."""

import re
import shlex

import pytest
from support.playbooks import TINY


@pytest.fixture
def tripwire(user):
    """An interpreter that leaves a mark when Ansible runs any module with it."""
    mark = user.folder / "touched"
    python = user.write("python", f"#!/bin/sh\ntouch {shlex.quote(str(mark))}\nexit 1\n")
    python.chmod(0o700)
    yield str(python)
    assert not mark.exists()
    assert not user.state.exists()


@pytest.mark.parametrize(
    ("variables", "of_b", "said"),
    [
        ({"rdmalab_benchmark": {"traffic": [{"szie": 8, "from": "nod1"}]}}, {}, ["szie", "size", "nod1"]),
        (
            {"rdmalab_keep": "perhaps"},
            {"rdmalab_environment": ["A"]},
            ["a and b: argument 'rdmalab_keep'", "b: argument 'rdmalab_environment'"],
        ),
        (
            {
                "rdmalab_benchmark": {
                    "repeats": 2000,
                    "duration": "720h",
                    "traffic": [{"rails": list(range(64))}],
                }
            },
            {},
            ["GB of memory on the control node", "or use a larger control node"],
        ),
        (
            {"rdmalab_benchmrak": "latency"},
            {"rdmalab_transport": "verbs", "rdmalab_addresses": "eth0"},
            ["Did you mean rdmalab_benchmark?", "tcp on a; verbs on b", "b: rdmalab_addresses"],
        ),
    ],
)
def test_every_mistake_is_named_at_once(user, tripwire, variables, of_b, said):
    inventory = user.inventory({"a": {}, "b": of_b}, ansible_python_interpreter=tripwire)
    play = user.run("-i", inventory, **variables).fails()

    for text in said:
        play.says(text)


def test_check_mode_prints_the_plan(user, tripwire):
    inventory = user.inventory({"a": {}, "b": {}}, ansible_python_interpreter=tripwire)
    user.run("-i", inventory, "--check").passes().says("tiny").says("queue pair")

    assert not user.results_dir.exists()


def test_with_no_followers_the_error_shows_a_command_that_works(user):
    inventory = user.write("hosts.ini", "[followers]\na\n[storage]\nb\n")
    play = user.run("-i", inventory, "--limit", "storage").fails().says("--limit leaves none")
    assert not user.state.exists()

    _, *options, playbook = shlex.split(re.search(r"ansible-playbook -i \S+ \S+\.yml", play.output)[0])
    user.cwd = user.folder
    user.play(playbook, *options, **TINY).passes()
