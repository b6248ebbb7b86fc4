import dataclasses

from _rdmalab.node.from_runs import accepted_hosts, runs_in
from support.faulty_runs import stored
from support.play_case import STARTED_AT, play


def run(folder, hour, hosts=3, benchmark="acceptance", **keys):
    card = {"name": "mlx5_0", "pci": "0000:10:00.0", "board": "CX7", **keys}
    results = play({"hosts": hosts, "cards": [card], "benchmark": benchmark})
    stored(dataclasses.replace(results, started_at=STARTED_AT + 3600 * hour), folder)


def test_each_host_has_the_state_of_the_newest_scan_that_found_it_good(tmp_path):
    run(tmp_path / "z-first", 0, hosts=4)
    run(tmp_path / "one-bad", 1, link="{200 if h == 2 else 400}")
    run(tmp_path / "all-slow", 2, gbps=40)
    run(tmp_path / "smoke", 3, hosts=4, benchmark="smoke", link=100)
    (tmp_path / "latest").symlink_to("one-bad")
    accepted = accepted_hosts(runs_in(tmp_path), scans_only=True)
    assert {name: (one.run, one.host.ports[0].link_gbps) for name, one in accepted.items()} == {
        "n1": ("one-bad", 400), "n2": ("z-first", 400), "n3": ("one-bad", 400), "n4": ("z-first", 400),
    }  # fmt: skip
    assert len(accepted_hosts([tmp_path / "smoke"], scans_only=False)) == 4
