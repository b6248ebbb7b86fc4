"""run_benchmark, from a clone."""

import json
import re
import signal
import socket

from _rdmalab.report.files import write_reports
from _rdmalab.verdicts.assemble import assemble
from support.engine import refnic_path
from support.playbooks import TABLE_HEADING, TINY
from support.sample_runs import scan_run
from support.workloads import SLEEPING, flow_ops

ENDLESS = {"duration": "10min", "traffic": [{"rate": "100/s", **SLEEPING}]}


def statuses(results):
    return {host["name"]: host["status"] for host in results["experiments"][0]["hosts"]}


def test_with_no_options_it_prints_one_table_and_leaves_nothing(user):
    play = user.play("run_benchmark.yml").passes()

    assert play.output.count(TABLE_HEADING) == 1
    assert statuses(user.results()) == {f"node0{number}": "passed" for number in (1, 2, 3, 4)}
    assert {host["rack"] for host in user.results()["fleet"]} == {"a", "b"}
    user.leaves_nothing()


def test_a_missed_limit_fails_and_the_table_prints_once_with_the_callback_enabled(user):
    user.environment["ANSIBLE_CALLBACKS_ENABLED"] = "rdmalab.bench.results"
    benchmark = {"traffic": [{"name": "load", "count": 100}], "expect": {"load.gbps": {"min": 100000}}}
    play = user.run("--limit", "rack_b", rdmalab_benchmark=benchmark).fails()

    assert play.output.count(TABLE_HEADING) == 1
    assert user.results()["status"] == "failed"
    assert user.results()["followers"] == ["node03", "node04"]
    user.leaves_nothing()


def test_with_no_device_the_error_names_the_hosts_and_a_way_forward(user):
    inventory = user.write(
        "hosts.ini",
        "bare[1:2] ansible_connection=local ansible_python_interpreter={{ansible_playbook_python}}"
        " rdmalab_python={{ansible_playbook_python}}",
    )
    play = user.run("-i", inventory).fails()

    messages = " ".join(finding["message"] for finding in user.results()["findings"])
    assert "bare1" in messages
    assert "rdmalab_transport=tcp" in messages
    play.says("rdmalab_transport=tcp")
    user.leaves_nothing()


def test_more_hosts_than_forks_and_a_first_host_that_cannot_be_deployed(user):
    hosts = {"broken": {"rdmalab_python": "/no/such/python"}, "a": {}, "b": {}, "c": {}}
    user.run("-i", user.inventory(hosts), "--forks", "2").fails()

    results = user.results()
    flows = {flow["from"]: flow for flow in results["experiments"][0]["traffic"][0]["flows"]}
    assert results["status"] == "error"
    assert (flows["a"]["status"], flows["a"]["ops"]) == ("passed", 100)
    assert flows["broken"]["status"] != "passed"
    assert any("/no/such/python" in finding["message"] for finding in results["findings"])
    user.leaves_nothing()


def test_progress_is_live_and_ctrl_c_leaves_nothing(user):
    play = user.run("--limit", "rack_a", rdmalab_benchmark=ENDLESS).says("experiment 1 of 1")
    play.process.send_signal(signal.SIGINT)

    play.fails()
    user.leaves_nothing()


def test_the_role_sets_its_result_on_every_follower_after_a_bad_verdict_too(user):
    user.environment["ANSIBLE_CONFIG"] = str(user.cwd / "ansible.cfg")
    user.cwd = user.folder
    user.write("limits.yml", {"traffic": [{"name": "x", "count": 7}], "expect": {"x.ops": {"min": 8}}})
    checks = ["rdmalab_result.status == 'failed'", "rdmalab_result.experiments[0].traffic[0].ops == 7"]
    checks += ["rdmalab_result.findings | length > 0", "rdmalab_result.run_dir is directory"]
    play = {"hosts": "rack_a", "gather_facts": False, "roles": ["rdmalab.bench.run"]}
    playbook = user.write("site.yml", [{**play, "tasks": [{"assert": {"that": checks}}]}])

    done = user.play(playbook, "-e", "rdmalab_fail=no rdmalab_benchmark=limits.yml").passes()
    assert done.output.count("All assertions passed") == 2


def test_the_manuals_example_works_in_check_mode_and_only_one_host_has_tasks_in_ours(user):
    user.environment["ANSIBLE_CONFIG"] = str(user.cwd / "ansible.cfg")
    manual = (user.cwd / "docs" / "variables.md").read_text()
    example = re.search(r"```yaml\n(- name: Gate on bandwidth.*?)```", manual, re.DOTALL)[1]
    theirs, ours = user.play(user.write("site.yml", example), "--check"), user.run("--check")

    theirs.passes().says("not_run:")
    assert len(set(re.findall(r"node\d+", ours.passes().output.partition("PLAY RECAP")[2]))) == 1


def test_a_large_result_keeps_its_keys_and_values_whatever_its_folder_is_called(user):
    folder = user.folder / "it's {{ 1 + 1 }} %41 \\"
    folder.mkdir()
    write_reports(assemble(scan_run(16, 8)), folder)
    (user.folder / "large").symlink_to(folder)
    tasks = [
        {"rdmalab.bench.report": {"run": str(user.folder / "large"), "fail": False}, "register": "it"},
        {"copy": {"content": "{{ it.experiments | to_json }}", "dest": str(user.folder / "seen.json")}},
        {"file": {"path": str(user.folder / "large" / "results.json"), "state": "absent"}},
        {"assert": {"that": ["it.status == 'failed'", "it.experiments[0].traffic[0].gbps > 3000"]}},
        {"debug": {"msg": "{{ it.experiments[0].traffic[0].flows[0] }}"}},
    ]
    stored = json.loads((folder / "results.json").read_text())["experiments"]
    user.environment["ANSIBLE_CONFIG"] = str(user.cwd / "ansible.cfg")
    play = user.play(user.write("site.yml", [{"hosts": "node01", "gather_facts": False, "tasks": tasks}]))

    # That the flows are gone with the file shows that Ansible was never given them.
    play.fails().says("All assertions passed").says("Cannot read")
    assert json.loads((user.folder / "seen.json").read_text()) == stored


def test_stored_runs_are_compared_and_reported_again_and_preflight_runs_no_experiment(user):
    two = ("--limit", "rack_a")
    repeated = {"repeats": 3, "traffic": [{"count": 100, "size": 64}]}
    user.run(*two, rdmalab_benchmark=repeated).passes()
    first = (user.results_dir / "latest").resolve()
    pages = list(first.glob("*.html"))
    pages[0].unlink()

    user.play("playbooks/report.yml", *two).passes().says("Gb/s")
    assert pages[0].exists()
    user.play("playbooks/compare.yml", rdmalab_baseline=str(first), rdmalab_tolerance="10%").passes()
    assert user.results(f"latest/against-{first.name}")["comparison"]["tolerance_percent"] == 10
    assert user.results()["comparison"] is None

    user.play("playbooks/preflight.yml", *two, **TINY).passes()
    assert (user.results()["status"], user.results()["experiments"]) == ("passed", [])


def test_the_variables_of_a_run_reach_a_scan_on_the_reference_nic(user):
    device = {"rdmalab_environment": {"LD_PRELOAD": str(refnic_path())}, "rdmalab_devices": "refnic0"}
    inventory = user.inventory({"a": {}, "b": {}, "c": {}}, **device, rdmalab_transport="verbs")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = {
        "rdmalab_benchmark": "acceptance",
        "rdmalab_hosts": "followers:!c",
        "rdmalab_set": "duration=100ms,warmup=0s,outstanding=8",
        "rdmalab_defaults": {"outstanding": 4, "retries": 2},
        "rdmalab_leader_port": port,
        "rdmalab_fail": False,
    }
    user.run("-i", inventory, **variables).passes()
    first = (user.results_dir / "latest").resolve()
    (scan,) = user.results()["experiments"][0]["traffic"]
    assert {pair for pair, ops in flow_ops(scan).items() if ops} == {("a", "b"), ("b", "a")}
    assert scan["parameters"].items() >= {"outstanding": 8, "retries": 2, "duration_s": 0.1}.items()
    assert f"listening on port {port}" in next(user.state.glob("*-leader/log")).read_text()

    user.run("-i", inventory, **variables, rdmalab_baseline=str(first)).passes()
    assert user.results()["comparison"]["changes"]
