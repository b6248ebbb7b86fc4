"""The simulator's counters, set in ibsim and read back by the real infiniband-diags."""

import dataclasses

import pytest
from _rdmalab.fabric.folder import read_topology
from _rdmalab.store.link_readings import FOLDER, read_link_readings
from _rdmalab.verdicts.assemble import assemble
from simulator.counted import counted_run
from support import ibsim

TOOLS = {
    "ibnetdiscover.txt": ("ibnetdiscover",),
    "ibqueryerrors.txt": ibsim.QUERY_ERRORS,
    "ibqueryerrors-counters.txt": (*ibsim.QUERY_ERRORS, "--counters"),
}
MOST = {"PortXmitWait": 2**32 - 1, "PortRcvErrors": 2**16 - 1, "LinkDownedCounter": 255}


def net_of(topology):
    net = ibsim.Net()
    cables = [(one.a, one.b.switch, int(one.b.port)) for one in topology.switch_cables]
    cables += [(one.b, one.a.switch, int(one.a.port)) for one in topology.switch_cables]
    for one in topology.host_cables:
        net.ports[one.description] = [(one.switch_end.switch, int(one.switch_end.port), "4xEDR")]
        cables.append((one.switch_end, one.description, 1))
    for end, far, far_port in cables:
        own = net.ports.setdefault(end.switch, [])
        own += [None] * (int(end.port) - len(own))
        own[int(end.port) - 1] = far, far_port, "4xEDR"
    return net


def set_counters(subnet, sweep):
    lines = []
    for end in sweep.ends:
        for name, value in end.counters.items():
            group = "PortCounters" if name in MOST else "PortCountersExtended"
            lines.append(
                f'PerformanceSet "{end.machine}"[{end.port}] {group}.{name}={min(value, MOST.get(name, value))}'
            )
    subnet.tell("\n".join(lines))


@pytest.mark.parametrize("seed", range(2_000_000, 2_000_003))
@pytest.mark.parametrize("plant", ["slow", "lossy", "nothing", "tenants"])
def test_the_verdict_is_right_through_the_real_tools(tmp_path, plant, seed):
    run = counted_run("adaptive", plant, seed, leaves=3, gbps=100)
    topology = run.record.run.topology
    with ibsim.subnet(tmp_path / "sim", net_of(topology)) as subnet:
        for moment, sweep in (("before", run.readings.before), ("after", run.readings.after)):
            set_counters(subnet, sweep)
            folder = tmp_path / FOLDER / moment / "infiniband" / "0x1"
            folder.mkdir(parents=True)
            for name, command in TOOLS.items():
                (folder / name).write_text(subnet.run(*command))
    # The switches are as ibsim has them, and the hosts as the simulator's followers described them.
    found = read_topology(folder)
    guids = {cable.description: cable.port_guid for cable in found.host_cables}
    fleet = {
        name: dataclasses.replace(
            host,
            ports=tuple(
                dataclasses.replace(it, port_guid=guids[f"{name} {it.device}"], lid=0) for it in host.ports
            ),
        )
        for name, host in run.record.fleet.items()
    }
    found = dataclasses.replace(found, adaptive_routing=True)
    asked = dataclasses.replace(run.record.run, topology=found)
    results = assemble(
        dataclasses.replace(run.record, run=asked, fleet=fleet), readings=read_link_readings(tmp_path)
    )
    assert run.score(results) == (run.bad is not None, []), [one.message for one in results.findings]
