import pytest
from _rdmalab import codec
from _rdmalab.model.benchmark import Op
from _rdmalab.model.measurement import PortCounters
from _rdmalab.model.record import ExperimentRecord
from _rdmalab.model.results import CounterChange
from _rdmalab.results.counters import explain_counters
from _rdmalab.verdicts.assemble import assemble
from support import records

FLEET = {name: records.host(name) for name in "abc"}


def counter_findings(outcomes):
    asked, _ = records.experiment(outcomes[0])
    return assemble(records.record((asked, ExperimentRecord(0, tuple(outcomes), ended=True)))).findings


def received(sender, name, before, after):
    measured = {"b": {"counters": (PortCounters(0, {name: before}, {name: after}),)}}
    return records.outcome(
        [records.flow(sender, "b", 100)], [records.entry(ops=(Op("send", 1250, 1250),))], measured=measured
    )


def test_changes_add_up_over_trials_and_name_the_worst_flows_first():
    outcomes = [received("a", "out_of_sequence", 5, 6), received("c", "out_of_sequence", 10, 2010)]
    (change,) = explain_counters(outcomes, FLEET)
    assert (change.device, change.change, change.flows) == ("mlx5_0", 2001, ("c -> b", "a -> b"))
    assert (
        str(change)
        == "b rail 0 out_of_sequence: 2,001 packets that arrived after a gap, during c -> b and a -> b"
    )
    assert codec.loads(CounterChange, codec.dumps(change)) == change


def test_data_counters_count_words():
    (change,) = explain_counters([received("a", "port_rcv_data", 0, 250)], FLEET)
    assert change.meaning == "1,000 bytes received"


@pytest.mark.parametrize(
    ("before", "after", "state", "amount", "meaning", "advice"),
    [
        (65535, 65535, "stuck", None, "an unknown number of", ["stuck"]),
        (65530, 65535, "stuck", 5, "at least 5", ["cable"]),
        (900, 3, "reset", None, "an unknown number of", ["reset"]),
    ],
)
def test_a_stuck_or_reset_counter_is_not_read_as_clean(before, after, state, amount, meaning, advice):
    outcomes = [received("a", "symbol_error", before, after)]
    (change,) = explain_counters(outcomes, FLEET)
    assert (change.state, change.change) == (state, amount)
    assert change.meaning.startswith(meaning)
    findings = counter_findings(outcomes)
    assert len(findings) == len(advice)
    assert all(word in finding.message for word, finding in zip(advice, findings))


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (
            "out_of_sequence packet_seq_err local_ack_timeout_err duplicate_request roce_adp_retrans "
            "out_of_seq_request rcvd_seq_err completer_retry_err",
            "lost or repeated packets",
        ),
        ("out_of_buffer rnr_nak_retry_err rcvd_rnr_err send_rnr_err", "not the fabric"),
    ],
)
def test_counters_that_point_to_one_thing_are_one_warning(names, words):
    (finding,) = counter_findings([received("a", name, 0, 9000) for name in names.split()])
    assert (finding.severity, finding.hosts, len(finding.evidence)) == ("warning", ("b",), len(names.split()))
    assert words in finding.message


def test_congestion_is_explained_but_is_no_finding():
    names = (
        "port_xmit_wait",
        "np_ecn_marked_roce_packets",
        "np_cnp_sent",
        "rp_cnp_handled",
        "rx_prio3_pause_duration",
    )
    outcomes = [received("a", name, 0, 2) for name in (*names, "lifespan")]
    changes = explain_counters(outcomes, FLEET)
    assert [change.points_to for change in changes] == ["congestion"] * len(names)
    assert counter_findings(outcomes) == ()
