"""The readings that a burn-in takes while it runs. tests/sites has them through the playbook."""

import contextlib
import sys

import pytest
from _rdmalab.model.link_signals import signals_of
from _rdmalab.store.link_readings import read_link_readings
from support import snmpd
from support.benchmarks import load
from support.playbooks import wait_until

from plugins.plugin_utils._actions.burn_in_sweeps import BurnInSweeps, note_readers, sweep_times_s
from plugins.plugin_utils._deployment.daemons import Daemons
from plugins.plugin_utils._deployment.logins import Login, parcel_command


@pytest.mark.parametrize(
    ("benchmark", "duration", "times_s"),
    [
        ("burn_in", "100s", []),
        ("burn_in", "3m", [60, 120]),
        ("burn_in", "12h", [3600 * hour for hour in range(1, 12)]),
        ("latency", "12h", []),
    ],
)
def test_only_a_burn_in_is_read_and_at_most_once_a_minute(benchmark, duration, times_s):
    assert sweep_times_s(load(benchmark, overrides=f"duration={duration},warmup=0s")) == times_s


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
    note_readers(daemons, [{"host": host, "query": query} for host, query in queries.items()])
    daemons.note("linux", Login((), f"echo Welcome; {parcel_command(sys.executable)}"))
    daemons.note("down", Login((), "echo No route to host; exit 255"))

    with snmpd.snmpd(tmp_path / "agent") as port:
        agent = {"rdmalab_snmp": {"community": snmpd.COMMUNITY, "address": "127.0.0.1", "port": port}}
        with contextlib.closing(BurnInSweeps(daemons, [1, 3600], {"agent": agent}, said.append)) as sweeps:
            sweeps.begin(str(run_dir))
            wait_until(lambda: read_link_readings(run_dir).during, "the switches are read")

    [(at_s, sweep)] = read_link_readings(run_dir).during.items()
    loopbacks = {one.machine: one for one in sweep().ends if one.port == "lo"}
    assert (at_s, set(loopbacks)) == (1, {"linux", "agent"})
    assert all("sent_bytes" in signals_of(one.counters) for one in loopbacks.values())
    [line] = said
    assert "on down and by_password" in line and "No route to host" in line
    assert not list(daemons.notes.glob("parcel-*"))
