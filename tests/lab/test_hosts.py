"""What followers know of their ports during a run, on Soft-RoCE."""

from pathlib import Path

from support.cluster import wait_for
from support.records import read_record

HOSTS = ("node1", "node2", "node4")


def test_a_port_can_send_to_itself(cluster):
    entry = {
        "pattern": "explicit",
        "flows": [{"from": "node1", "to": "node1"}],
        "count": 20,
        "validate": True,
    }
    results = cluster.run({"traffic": [entry]})
    (flow,) = results["experiments"][0]["traffic"][0]["flows"]
    assert (results["status"], flow["ops"]) == ("passed", 20)


def test_a_link_that_goes_down_between_two_trials_is_seen(lab, cluster):
    def experiment(name, to, **length):
        return {"name": name, "traffic": [{"from": "node1", "to": to, "size": "1KiB", **length}]}

    experiments = [
        experiment("before", "node4", count=4),
        experiment("elsewhere", "node2", duration="8s", rate="10/s"),
        experiment("after", "node4", count=4),
        experiment("later", "node4", count=4),
    ]
    earlier = set(cluster.results_dir.glob("2*/journal.jsonl"))
    command = cluster.submit({"experiments": experiments}, hosts=HOSTS)
    (journal,) = wait_for(lambda: set(cluster.results_dir.glob("2*/journal.jsonl")) - earlier, "the run")
    wait_for(
        lambda: journal.stat().st_size and len(read_record(journal.parent).experiments) > 1, "its second part"
    )
    with lab.link_down("node4"):
        wait_for(lambda: "DOWN" in lab.run("guest", "rdma link show rxe4/1").stdout, "the link to go down")
    record = read_record(Path(command.answer()["run_dir"]))

    downs = [
        (
            host,
            event.rail,
            event.count,
            measured.counters[0].after["link_downed"] - measured.counters[0].before["link_downed"],
        )
        for ran in record.experiments
        for host, measured in ran.outcomes[0].measurements.items()
        for event in measured.port_events
        if event.name == "IBV_EVENT_PORT_ERR"
    ]
    # It is reported once, by the port that it happened to, and the counter agrees.
    assert [(host, rail) for host, rail, _, _ in downs] == [("node4", 0)]
    assert downs[0][2] == downs[0][3] >= 1
    assert not any(ran.failure or ran.outcomes[0].failure for ran in record.experiments)
