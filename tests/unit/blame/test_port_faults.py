"""Links that go down, flows that stall or die, and what the counters add."""

import dataclasses
import itertools

import pytest
from _rdmalab.fabric.locator import Locator
from _rdmalab.model.benchmark import Burst, Rate
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.measurement import OpCount, PortCounters, PortEvent
from _rdmalab.model.record import Failure
from _rdmalab.model.scan_summary import ScanSummary
from _rdmalab.verdicts import scans
from _rdmalab.verdicts.assemble import assemble
from support.findings import fault
from support.records import SIZE, entry, flow, host, outcome, record
from support.sample_runs import scan_of, scan_turn

PLACES = Locator({name: host(name) for name in "abcde"})
BROKEN = {"errors": {"retry_exceeded": 1}}


def counted(**rises):
    return {"counters": (PortCounters(0, dict.fromkeys(rises, 0), rises),)}


def told(event):
    return {"port_events": (PortEvent(0, event),)}


def by_second(ops, **count):
    seconds = tuple((each, each * SIZE) for each in ops)
    whole = (OpCount(0, sum(ops), sum(ops) * SIZE),)
    return {"measured_s": len(ops), "by_op": whole, "seconds": seconds, **count}


def errors(results):
    return [(one.kind, one.hosts) for one in results.findings if one.severity == "error"]


def verdicts(results):
    return {one.host: one.verdict for one in results.verdicts}


@pytest.mark.parametrize(
    "sign",
    [
        counted(link_downed=1),
        counted(link_down_events_phy=1),
        told("IBV_EVENT_PORT_ERR"),
        told("IBV_EVENT_DEVICE_FATAL"),
    ],
)
def test_a_link_that_went_down_is_one_error_though_the_traffic_went_on(sign):
    trial = outcome([flow("a", "b", 10)], measured={"b": sign})
    results = assemble(record(trial, trial))
    (finding,) = results.findings
    assert (results.status, finding.kind, finding.ports[0].device, finding.also_in) == (
        "failed",
        "port",
        "mlx5_0",
        (1,),
    )
    assert verdicts(results) == {"a": "good", "b": "bad"}


def test_an_event_that_is_no_fault_of_the_port_is_a_warning():
    results = assemble(record(outcome([flow("a", "b", 10)], measured={"b": told("IBV_EVENT_SM_CHANGE")})))
    assert (results.status, [one.kind for one in results.findings]) == ("passed", ["port_event"])


@pytest.mark.parametrize("failure", [None, Failure("traffic", "retries exceeded", "a")])
def test_the_partner_of_a_flapping_host_is_not_blamed(failure):
    flows = [flow("a", "b", 1, count=BROKEN), flow("b", "c", 1, count=BROKEN), flow("c", "a", 10)]
    measured = {"b": counted(link_downed=1), "a": counted(completer_retry_err=900)}
    results = assemble(record(outcome(flows, measured=measured, failure=failure)))
    (finding,) = results.findings
    assert finding.hosts == ("b",)
    assert any(("retries exceeded" if failure else "2 retry_exceeded") in line for line in finding.evidence)
    partner = "not_run" if failure else "passed"
    assert [one.status for one in results.experiments[0].hosts] == [partner, "error", partner]
    assert verdicts(results)["a"] == ("not_tested" if failure else "good")


def flapping_scan(other_failure=None):
    endings = {
        ("a", "c"): {"measured": {"c": told("IBV_EVENT_PORT_ERR")}},
        ("c", "b"): {"failure": Failure("ready", "mlx5_0 no longer has the GID", "c")},
        ("d", "c"): {"failure": Failure("exchange", "the peer's address did not resolve", "d")},
        ("a", "b"): {"failure": other_failure},
    }
    return record(
        scan_of(
            [scan_turn(*pair, [385], **endings.get(pair, {})) for pair in itertools.permutations("abcde", 2)]
        )
    )


@pytest.mark.parametrize(
    "blamed",
    [
        [],
        [fault(PLACES.port(Endpoint("c", 0), "send"))],
        [fault(PLACES.around([Endpoint("a", 0), Endpoint("c", 0)]))],
    ],
)
def test_a_flap_in_a_scan_is_exactly_one_error_whatever_blame_made_of_the_traffic(blamed, monkeypatch):
    monkeypatch.setattr(scans, "scan_faults", lambda *_: (blamed, ScanSummary()))
    results = assemble(flapping_scan())
    assert errors(results) == [("port", ("c",))]
    for words in ("IBV_EVENT_PORT_ERR", "no longer has the GID", "did not resolve"):
        assert words in " ".join(results.findings[0].evidence)
    assert verdicts(results) == {**dict.fromkeys("abde", "good"), "c": "bad"}
    assert [one.name for one in results.experiments[0].hosts if one.status != "passed"] == ["c"]


def test_a_flap_does_not_hide_a_failure_elsewhere():
    results = assemble(flapping_scan(Failure("ready", "out of memory", "a")))
    assert sorted(errors(results)) == [("failure", ("a",)), ("port", ("c",))]


@pytest.mark.parametrize(
    ("ops", "settings", "stalls"),
    [
        ([9000, 0, 0, 0, 0, 0, 9000], {}, True),
        ([9000, 9000, 0, 0, 0, 0, 0], {}, True),
        ([9000, 0, 0, 0, 0, 0, 9000], {"count": 18000}, True),
        ([9000, 0, 0, 0, 0, 0, 9000], {"burst": Burst(rest_s=0.001)}, True),
        ([9000, 9000, 0, 0, 0, 0, 0], {"count": 18000}, False),
        ([9000, 0, 0, 0, 0, 0, 9000], {"burst": Burst(rest_s=5, ops=9000)}, False),
        ([1, 0, 0, 0, 0, 0, 1], {"rate": Rate(0.2, "ops_per_s")}, False),
        ([32, 0, 0, 32, 0, 0, 32], {"signal_every": 32}, False),
    ],
)
def test_a_flow_that_stalls_is_an_error_and_one_that_rests_is_not(ops, settings, stalls):
    results = assemble(
        record(outcome([flow("a", "b", count=by_second(ops))], [entry(duration_s=7, **settings)]))
    )
    assert errors(results) == [("stall", ("a", "b"))] * stalls
    assert results.status == ("failed" if stalls else "passed")


def test_a_dead_flow_is_measured_over_the_whole_window():
    flows = [flow("a", "b", count=by_second([100_000] * 2, **BROKEN)), flow("b", "a", 1, seconds=8)]
    (result,) = assemble(record(outcome(flows, [entry(duration_s=8)]))).experiments
    (load,) = result.traffic
    assert (load.flows[0].gbps, load.flows[0].worst_second_gbps, load.gbps) == (0.25, 0, 1.25)
    assert [one.gbps for one in load.flows[0].series] == [1, 1, 0, 0, 0, 0, 0, 0]
    assert result.hosts[0].sent_gbps == 0.25


def test_a_host_with_a_dead_port_is_bad_and_its_partner_is_not():
    sick = host("b", 2)
    sick = dataclasses.replace(sick, ports=(sick.ports[0], host("b", problem="it is down").ports[0]))
    flows = [flow("a", "b", 10), flow("a", "b", rail=1, untested="b rail 1: it is down")]
    results = assemble(record(outcome(flows), fleet=[host("a", 2), sick]))
    assert [one.status for one in results.experiments[0].hosts] == ["passed", "error"]
    assert verdicts(results) == {"a": "not_tested", "b": "bad"}


def ring(measured):
    return assemble(
        record(outcome([flow(a, b, 100) for a, b in zip("abcdef", "bcdefa")], measured=measured))
    ).findings


def test_a_few_retransmissions_are_no_warning_and_nor_are_receives_in_a_write_test():
    assert ring({"a": counted(completer_retry_err=1, out_of_buffer=500, send_rnr_err=500)}) == ()


def test_the_loss_warning_names_the_port_that_stands_out_or_nobody():
    everywhere = {name: counted(packet_seq_err=1000) for name in "abcdef"}
    (shared,), (one_port,) = ring(everywhere), ring({**everywhere, "c": counted(packet_seq_err=5000)})
    assert (shared.hosts, one_port.hosts) == ((), ("c",))
    assert "6 ports alike" in shared.message
