"""The readings that a burn-in takes while it runs. tests/sites has them through the playbook."""

import contextlib
import sys
import time

import pytest
from _rdmalab.model.link_signals import signals_of
from _rdmalab.store.link_readings import read_link_readings
from support import snmpd
from support.playbooks import wait_until

from plugins.plugin_utils._actions.answers import QueryAnswer, write_sweep
from plugins.plugin_utils._actions.burn_in_sweeps import BurnInSweeps, sweep_waits_s
from plugins.plugin_utils._deployment.daemons import Daemons
from plugins.plugin_utils._deployment.logins import Login, parcel_command


@pytest.mark.parametrize(
    ("length_s", "waits_s"),
    [(0, []), (100, []), (180, [60, 120]), (12 * 3600, [3600 * hour for hour in range(1, 12)])],
)
def test_a_burn_in_is_read_at_most_once_a_minute(length_s, waits_s):
    assert sweep_waits_s(length_s) == waits_s


def test_each_switch_is_read_in_its_own_way_and_one_that_is_not_is_named_once(tmp_path, monkeypatch):
    monkeypatch.setenv("RDMALAB_STATE_DIR", str(tmp_path / "state"))
    daemons, run_dir, said = Daemons(()), tmp_path / "run", []
    daemons.notes.mkdir(parents=True)
    queries = {
        "linux": "switch_links",
        "down": "switch_links",
        "by_password": "switch_links",
        "agent": "snmp",
    }
    readers = [{"host": host, "query": query} for host, query in queries.items()]
    daemons.note("linux", Login((), f"echo Welcome; {parcel_command(sys.executable)}"))
    daemons.note("down", Login((), "echo No route to host; exit 255"))

    with snmpd.snmpd(tmp_path / "agent") as port:
        agent = {"rdmalab_snmp": {"community": snmpd.COMMUNITY, "address": "127.0.0.1", "port": port}}
        with contextlib.closing(BurnInSweeps(daemons, readers, {"agent": agent}, said.append)) as sweeps:
            sweeps.begin_run(str(run_dir))
            sweeps.read_after([3600])
            time.sleep(1)
            sweeps.read_after([1, 3600])
            wait_until(lambda: read_link_readings(run_dir).during, "the switches are read")

    [(at_s, sweep)] = read_link_readings(run_dir).during.items()
    loopbacks = {one.machine: one for one in sweep().ends if one.port == "lo"}
    assert at_s >= 2, "The time counts from the start of the run"
    assert {one.machine for one in read_link_readings(run_dir).before.ends} == {"linux", "agent"}
    assert set(loopbacks) == {"linux", "agent"}
    assert all("sent_bytes" in signals_of(one.counters) for one in loopbacks.values())
    [line] = said
    assert "on down and by_password" in line and "No route to host" in line
    assert not list(daemons.notes.glob("parcel-*"))


def test_a_reading_is_replaced_only_by_a_whole_one(tmp_path):
    folder = tmp_path / "before"

    def reading(text, *switches):
        for switch in switches:
            yield {"query": "switch_links", "host": switch}, QueryAnswer({"links.txt": text})

    def on_a_full_disk():
        yield from reading(b"torn", "leaf3")
        raise OSError("No space left on device")

    def kept():
        return {file.parent.name: file.read_bytes() for file in folder.rglob("*.txt")}

    write_sweep(folder, reading(b"first", "leaf1", "leaf2"))
    with pytest.raises(OSError, match="No space"):
        write_sweep(folder, on_a_full_disk())
    assert kept() == {"leaf1": b"first", "leaf2": b"first"}
    write_sweep(folder, reading(b"second", "leaf1"))
    assert kept() == {"leaf1": b"second"}
