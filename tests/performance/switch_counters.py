"""What the counters of a large fabric cost the control node. Times are CPU time.

The InfiniBand fabric has 1,024 hosts by 8 rails in three tiers: 640 switches of 64 ports.
"""

import dataclasses
import functools
import os
import time
from collections import defaultdict

from _rdmalab.fabric.locator import Locator
from _rdmalab.fabric.names import guid_text
from _rdmalab.fabric.routes import Fabric
from _rdmalab.fabric.signals.snmp import COUNTER_OIDS
from _rdmalab.model.benchmark import Benchmark
from _rdmalab.model.record import Run, RunRecord
from _rdmalab.results.collector import collector_paused
from _rdmalab.store.link_readings import FOLDER, read_link_readings
from _rdmalab.verdicts.cables import Cables
from simulator.design import Design
from simulator.site import Site
from support import snmpd

from plugins.plugin_utils._actions.snmp import SnmpAgent, walk_switches

from .measure import Measure

SWITCHES = 640
_WORDS = 10**12  # That each port sends during the run.


def measures(folder):
    fabric = functools.cache(lambda: _write_readings(folder))
    yield Measure(
        f"Reading and judging the counters of {SWITCHES} InfiniBand switches", "s",
        lambda: _judge(folder, fabric()), at_most=10,
    )  # fmt: skip
    walked = functools.cache(lambda: _walk(folder))
    yield Measure(f"Walking {SWITCHES} switches twice by SNMP", "s", walked, at_most=10)


def _judge(folder, fabric):
    run = Run(Benchmark("acceptance", ()), tuple(fabric.fleet), ("verbs",), 0, topology=fabric.topology)
    moved = dict.fromkeys(fabric.host_cables, 8 * _WORDS)
    began = time.process_time()
    with collector_paused():
        readings = read_link_readings(folder)
        cables = Cables(RunRecord(run, fabric.fleet), readings, (moved, moved), Locator(fabric.fleet, fabric))
    cpu_s = time.process_time() - began
    assert [fault.symptom for fault in cables.faults] == ["slow"]
    assert all(cable.ends[-1].state == "watched" for cable in cables.results)
    return cpu_s


def _write_readings(folder):
    """The outputs of the three tools, before and after a run in which one uplink carried half."""
    site = Site(Design(hosts=1024, rails=8, tiers=3, leaf_cables=32, routing="adaptive", topology=True))
    topology = site.topology()
    guids = {switch.name: f"{0x100000 + number:016x}" for number, switch in enumerate(topology.switches)}
    assert len(guids) == SWITCHES
    ports = defaultdict(dict)
    for cable in topology.switch_cables:
        for near, far in ((cable.a, cable.b), (cable.b, cable.a)):
            ports[near.switch][near.port] = f'"S-{guids[far.switch]}"[{far.port}]\t\t# "{far.switch}"'
    for cable in topology.host_cables:
        end, guid = cable.switch_end, cable.port_guid.replace(":", "")
        ports[end.switch][end.port] = f'"H-{guid}"[1]({guid}) \t\t# "{cable.description}"'
    slow = {(end.switch, end.port) for end in (topology.switch_cables[7].a, topology.switch_cables[7].b)}
    for moment, rounds in (("before", 0), ("after", 1)):
        cables, errors, data = [], [], []
        for name, own in ports.items():
            cables.append(f'Switch\t64 "S-{guids[name]}"\t\t# "{name}" enhanced port 0 lid 1 lmc 0')
            errors.append(f'Errors for 0x{guids[name]} "{name}"')
            data.append(f'Data Counters for 0x{guids[name]} "{name}"')
            for port, far in own.items():
                words = 7 * _WORDS + rounds * _WORDS // (2 if (name, port) in slow else 1)
                start = f"   GUID 0x{guids[name]} port {port}:"
                cables.append(f"[{port}]\t{far} lid 2 4xNDR")
                errors.append(
                    f"{start} [LinkDownedCounter == 1 (1.000)] [PortXmitWait == {5000 + rounds} (4.883K)]"
                )
                names = ("PortXmitData", "PortRcvData", "PortXmitPkts", "PortRcvPkts", "PortUnicastXmitPkts")
                data.append(start + "".join(f" [{counter} == {words} (25.466TB)]" for counter in names))
        subnet = folder / FOLDER / moment / "infiniband" / "0x1"
        subnet.mkdir(parents=True)
        (subnet / "clock.txt").write_text(str(1 + 60 * rounds))
        for name, lines in (
            ("ibnetdiscover", cables),
            ("ibqueryerrors", errors),
            ("ibqueryerrors-counters", data),
        ):
            (subnet / f"{name}.txt").write_text("\n".join([*lines, "## Summary"]))
    switches = tuple(dataclasses.replace(one, guid=guid_text(guids[one.name])) for one in topology.switches)
    return Fabric(dataclasses.replace(topology, switches=switches), site.fleet())


def _walk(folder):
    """One real agent with a few interfaces answers for all, so this is the least that it can cost."""
    with snmpd.snmpd(folder / "agent") as port:
        credentials = {"community": snmpd.COMMUNITY, "address": "127.0.0.1", "port": port}
        agents = dict.fromkeys(map(str, range(SWITCHES)), SnmpAgent.of("leaf", {"rdmalab_snmp": credentials}))
        began = sum(os.times()[:4])
        assert all(answer.files for _ in range(2) for answer in walk_switches(agents, COUNTER_OIDS).values())
        return sum(os.times()[:4]) - began
