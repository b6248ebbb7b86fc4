"""The playbook first_run where things go wrong. test_perftest.py has a run that goes well."""

import json

# Its first client finds no server, as happens when one host is slower than the other.
PERFTEST = """#!/bin/sh
case "$*" in --version) echo "Version: 9.99"; exit 1 ;; esac
if [ -n "$CLIENT" ] && mkdir "$CLIENT" 2>/dev/null; then echo "Couldn't connect to b:18515" >&2; exit 1; fi
echo " #bytes  #iterations  BW peak[MiB/sec]  BW average[MiB/sec]  MsgRate[Mpps]"
echo " 65536   1000         0.00              1000.00              0.016"
"""


def test_more_than_one_pair_is_refused(user):
    user.play("playbooks/first_run.yml", "-i", user.inventory({"a": {}, "b": {}, "c": {}})).fails().says(
        "Choose two"
    )


def test_the_file_is_written_even_if_we_cannot_run(user):
    for name in ("write_bw", "read_bw", "send_bw"):
        user.write(f"ib_{name}", PERFTEST).chmod(0o700)
    for name in ("write_lat", "read_lat", "send_lat"):
        user.write(f"ib_{name}", "#!/bin/sh\necho 'No IB devices found' >&2; exit 1").chmod(0o700)
    path = {"PATH": f"{user.folder}:/usr/bin:/bin"}
    hosts = {"a": {"rdmalab_environment": {**path, "CLIENT": str(user.folder / "tried")}}, "b": {}}
    inventory = user.inventory(hosts, rdmalab_environment=path, rdmalab_devices="absent0")
    play = user.play("playbooks/first_run.yml", "-i", inventory).fails()

    play.says("ib_write_bw -q 4 -D 4 Gb/s - 8.39 -").says("No IB devices found")
    record = json.loads((user.results_dir / "latest" / "first_run.json").read_text())
    assert (record["status"], record["client"]["perftest"]) == ("error", "9.99")
    assert [test["perftest_exit_status"]["client"] for test in record["tests"]] == [0, 0, 0, 0, 1, 1, 1]
    user.leaves_nothing()
