"""Command lines through ansible-playbook's own -e."""

from support.benchmarks import load


def play(user, value, *arguments):
    inventory = user.inventory({"a": {}, "b": {}, "c": {}})
    return user.play("run_benchmark.yml", "-i", inventory, "-e", f"rdmalab_benchmark={value}", *arguments)


def test_check_prints_the_equivalent_file(user):
    command = "ib_write_bw -a --qp=4"
    assert load(command).equivalent_file in play(user, f"'{command}'", "--check").passes().output


def test_a_command_with_one_pair_of_quotes_is_refused(user):
    for run in [play(user, "ib_write_bw -a"), play(user, "ib_write_bw --size=8")]:
        run.fails().says("Use two pairs of quotes")


def test_an_nccl_tests_command_runs_and_checks_its_data(user):
    play(user, "'all_reduce_perf -b 8 -e 64K -f 8192 -n 5'").passes()
    ran = [(one["name"], one["point"], one["traffic"][0]) for one in user.results()["experiments"]]
    assert [(name, point["size"], entry["completion_us"]["samples"]) for name, point, entry in ran] == [
        ("all_reduce_perf", 3, 5),
        ("all_reduce_perf", 21846, 5),
        ("data_check", 3, 1),
        ("data_check", 21846, 1),
    ]
