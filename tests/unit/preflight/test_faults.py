from dataclasses import replace

import pytest
from _rdmalab.model.fleet import Endpoint, FlowControl, Gid, PcieLink
from _rdmalab.model.measurement import ErrorEvent, FlowCount, Measurement
from _rdmalab.model.plan import Flow, Plan
from _rdmalab.model.record import Failure, Outcome, RunRecord
from _rdmalab.preflight.probes import FULL, TINY, probe_steps
from support.benchmarks import load
from support.findings import preflight_findings
from support.preflight_fleets import HOSTS, healthy_fleet, run_of, with_port

FLEET = healthy_fleet()


def check(fleet, run=None, probes=()):
    return preflight_findings(RunRecord(run or run_of(), fleet, probes=probes))


def with_host(fleet, name, **fields):
    return {**fleet, name: replace(fleet[name], **fields)}


def places(finding):
    return [f"{port.host}{port.rail}" for port in finding.ports]


def probed(failing):
    """The probes' outcome, where `failing` gives the hops that fail for each size."""
    (trial,) = next(probe_steps(run_of(), FLEET))
    wanted = [(entry.name, flow) for entry in trial.traffic for flow in entry.flows]
    flows = tuple(
        Flow(index, name, Endpoint(flow.from_, flow.rail), Endpoint(flow.to, flow.rail))
        for index, (name, flow) in enumerate(wanted)
    )
    bad = [
        flow.id
        for flow in flows
        if f"{flow.from_.host}{flow.to.host}{flow.to.rail}" in failing.get(flow.entry, "")
    ]
    measured = Measurement(
        tuple(FlowCount(flow.id, errors={"retry_exceeded": int(flow.id in bad)}) for flow in flows),
        events=tuple(ErrorEvent(flow, "retry_exceeded", 0.5, "retry exceeded") for flow in bad),
    )
    return (Outcome(trial, Plan(trial.traffic, flows), {"a": measured}),)


def test_a_healthy_fleet_has_no_findings():
    assert check(FLEET, probes=probed({})) == []


@pytest.mark.parametrize(
    ("fields", "kind", "severity", "words"),
    [
        (
            {"problem": "mlx5_1:1 is down."},
            "port_unusable",
            "error",
            "c rail 1 cannot be tested: mlx5_1:1 is down.",
        ),
        (
            {"gids": (Gid(1, "fd00::1", "roce_v2"),)},
            "addressing",
            "error",
            "to or from c rail 1 (mlx5_1): the GIDs",
        ),
        ({"link_layer": "infiniband"}, "addressing", "error", "rdmalab_devices"),
        ({"mtu": 1024}, "mtu", "error", "1024 on c rail 1, against 4096 elsewhere"),
        (
            {"link_gbps": 100.0},
            "port",
            "error",
            "trained at 100 Gb/s, where like cards in this fleet reach 400",
        ),
        ({"firmware": "28.39"}, "firmware", "warning", "28.39 on c rail 1, against 28.40"),
        ({"driver": "mlx5_core 24.10"}, "driver", "warning", "24.10"),
        ({"numa_node": 0}, "numa", "warning", "0 on c rail 1, against 1"),
        ({"pcie": PcieLink(32, 8, 32, 16)}, "port", "error", "32 GT/s x8, and the card can do 32 GT/s x16"),
        ({"pcie": PcieLink(16, 16, 32, 16)}, "port", "error", "16 GT/s x16"),
        ({"bonded": True}, "bond", "warning", "One queue pair uses one member"),
    ],
)
def test_a_ports_problem_names_that_port(fields, kind, severity, words):
    (finding,) = check(with_port(FLEET, "c", 1, **fields))
    assert (finding.kind, finding.severity, finding.hosts, places(finding)) == (
        kind,
        severity,
        ("c",),
        ["c1"],
    )
    assert words in finding.message
    assert severity == "warning" or finding.verdict == ("failed" if kind == "port" else "error")


@pytest.mark.parametrize(
    ("fields", "kind", "severity", "words"),
    [
        (
            {"ports": (), "no_verbs": "install pyverbs"},
            "no_verbs",
            "error",
            "c cannot be tested: install pyverbs",
        ),
        (
            {"ports": FLEET["c"].ports[:1]},
            "port_missing",
            "error",
            "c rail 1 cannot be tested: the host has only mlx5_0",
        ),
        ({"memlock_bytes": 65536}, "memlock", "warning", "64 KiB on c"),
        ({"kernel": "5.15"}, "kernel", "warning", "5.15 on c, against 6.8"),
        ({"rdma_core": "39.0"}, "rdma_core", "warning", "39.0 on c"),
        ({"governor": "powersave"}, "governor", "warning", "powersave on c"),
    ],
)
def test_a_hosts_problem_names_that_host(fields, kind, severity, words):
    (finding,) = check(with_host(FLEET, "c", **fields))
    assert (finding.kind, finding.severity, finding.hosts) == (kind, severity, ("c",))
    assert words in finding.message


def test_all_problems_are_listed_at_once_and_each_once():
    fleet = with_host(with_port(FLEET, "a", 0, mtu=1024, firmware="old"), "d", memlock_bytes=0)
    for host in "bc":
        fleet = with_port(fleet, host, 1, problem="is down")
    findings = check(fleet, probes=probed({TINY: "ab0"}))
    assert [finding.kind for finding in findings] == [
        "port_unusable",
        "port_unusable",
        "no_path",
        "mtu",
        "firmware",
        "memlock",
    ]
    assert [places(finding) for finding in findings[:2]] == [["b1"], ["c1"]]


def test_firmware_is_compared_only_on_the_same_board():
    assert check(with_port(FLEET, "c", 1, board="MT_2", firmware="22.36")) == []


def test_a_small_mtu_on_a_whole_rail_is_a_warning():
    fleet = FLEET
    for host in HOSTS:
        fleet = with_port(fleet, host, 0, mtu=1024)
    (finding,) = check(fleet)
    assert (finding.kind, places(finding)) == ("mtu", ["a0", "b0", "c0", "d0"])


def test_ports_that_share_or_swap_subnets_are_flagged():
    (sharing,) = check(with_port(FLEET, "c", 1, subnet="10.0.0.0/24"))
    assert ("ARP" in sharing.message, places(sharing)) == (True, ["c0", "c1"])
    (swapped,) = check(
        with_port(with_port(FLEET, "c", 1, subnet="10.0.0.0/24"), "c", 0, subnet="10.1.0.0/24")
    )
    assert ("on another rail" in swapped.message, places(swapped)) == (True, ["c0", "c1"])


def test_the_benchmarks_own_gid_index_is_checked():
    findings = check(FLEET, run_of({"gid_index": 7, "rails": (0,)}))
    assert [finding.kind for finding in findings] == ["addressing"]
    assert "on rail 0, between a, b, c and d: mlx5_0 has no GID at index 7" in findings[0].message


@pytest.mark.parametrize("keys", [{"rails": (0,)}, {"from_": ("a",), "to": ("b",)}])
def test_a_port_that_the_benchmark_does_not_use_is_no_problem(keys):
    assert check(with_port(FLEET, "c", 1, problem="is down"), run_of(keys)) == []


def test_a_tcp_run_hears_nothing_about_verbs():
    fleet = with_host(with_port(FLEET, "c", 1, problem="is down", mtu=256), "a", memlock_bytes=0)
    assert check(fleet, run_of({}, transports=("tcp",))) == []


@pytest.mark.parametrize("transports", [("verbs",), ("verbs", "tcp")])
def test_a_fleet_without_devices_is_left_to_the_choice_of_transport(transports):
    fleet = {name: replace(host, ports=(), no_verbs="no device") for name, host in FLEET.items()}
    assert check(fleet, run_of({}, transports=transports)) == []


@pytest.mark.parametrize(
    ("failing", "kind", "ports", "where"),
    [
        ({TINY: "ab1 bc1", FULL: "ab1 bc1"}, "no_path", ["b1"], "to or from b rail 1 (mlx5_1)"),
        ({TINY: "ab0 bc0 cd0 da0"}, "no_path", ["a0", "b0", "c0", "d0"], "on rail 0"),
        ({FULL: "cd0"}, "path_mtu", ["c0", "d0"], "from c rail 0 (mlx5_0) to d rail 0 (mlx5_0)"),
    ],
)
def test_probes_tell_no_path_from_a_small_mtu(failing, kind, ports, where):
    (finding,) = check(FLEET, probes=probed(failing))
    assert (finding.kind, finding.severity, finding.verdict, places(finding)) == (
        kind,
        "error",
        "error",
        ports,
    )
    assert where in finding.message
    assert finding.evidence[0].endswith(": retry exceeded")


def test_unfinished_probes_fail_only_a_run_that_has_nothing_else():
    broken = (replace(probed({})[0], failure=Failure("ready", "out of memory", "b")),)
    assert [finding.severity for finding in check(FLEET, probes=broken)] == ["error"]
    assert [finding.severity for finding in check(FLEET, run_of({}), broken)] == ["warning"]


def test_an_idle_host_with_more_rails_does_not_make_the_busy_ones_lack_a_card():
    fleet = {**FLEET, **{name: replace(FLEET[name], ports=FLEET[name].ports[:1]) for name in "ab"}}
    (experiment,) = load(
        "traffic: [{from: a, to: b}]", hosts=HOSTS, groups={"all": HOSTS}, racks={}
    ).experiments
    run = run_of()
    assert check(fleet, replace(run, benchmark=replace(run.benchmark, experiments=(experiment,)))) == []


def test_the_class_that_rdma_cm_leaves_to_the_site_is_not_taken_for_0():
    fleet = with_port(FLEET, "a", 0, flow_control=FlowControl((3,), True, (26,)))
    assert [finding.kind for finding in check(fleet, run_of({}))] == ["pfc"]
    assert check(fleet, run_of({"setup": "rdma_cm"})) == []


def test_the_action_for_a_port_with_no_link_depends_on_how_many_have_none():
    def action(hosts):
        fleet = FLEET
        for host in hosts:
            fleet = with_port(fleet, host, 1, problem="mlx5_1:1 is down. Check the cable.", no_link=True)
        (finding,) = check(fleet)
        return finding.action

    assert "the cable is plugged in" in action("c")
    assert "that rail's switches" in action(HOSTS)
