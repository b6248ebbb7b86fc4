from _rdmalab.verdicts.assemble import assemble
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support.records import READ, WRITE, entry, flow, op_count, outcome, record


def hosts(*arguments, **options):
    return assemble(record(outcome(*arguments, **options))).experiments[0].hosts


def rates(host):
    return host.sent_gbps, host.received_gbps, host.ops_per_s


def test_a_write_is_sent_by_its_poster():
    a, b = hosts([flow("a", "b", 10)])
    assert (rates(a), rates(b)) == ((10, 0, 1e6), (0, 10, 0))
    assert (a.latency_us.p50, b.latency_us) == (10, None)


def test_a_read_is_received_by_its_poster():
    a, b = hosts([flow("a", "b", 10)], [entry(ops=(READ,))])
    assert (rates(a), rates(b)) == ((0, 10, 1e6), (10, 0, 0))


def test_the_sink_posts_an_incast_by_read():
    a, b = hosts([flow("a", "b", 10, pulled=True)], [entry(ops=(READ,), pattern="incast")])
    assert (rates(a), rates(b)) == ((10, 0, 0), (0, 10, 1e6))
    assert (a.latency_us, b.latency_us.p50) == (None, 10)


def test_a_mix_is_credited_each_way():
    a, b = hosts(
        [flow("a", "b", 4, count={"by_op": (op_count(3), op_count(1, op=1))})], [entry(ops=(WRITE, READ))]
    )
    assert (rates(a), rates(b)) == ((3, 1, 4e5), (1, 3, 0))


def test_entries_add_up_only_while_they_run_together():
    flows = [flow("a", "b", 300), flow("a", "b", 100, of="second")]
    assert hosts(flows, [entry(), entry("second")])[0].sent_gbps == 400
    assert hosts(flows, [entry(), entry("second", delay_s=5)])[0].sent_gbps == 200


def test_kinds_of_latency_never_merge():
    flows = [flow("a", "b", 1, [500]), flow("a", "b", 1, [2], of="probe")]
    a, _ = hosts(flows, [entry(), entry("probe", pattern="pingpong")])
    kinds = [(one.kind, one.max) for one in (a.latency_us, *a.other_latency_us)]
    assert kinds == [("completion", 500), ("half_round_trip", 2)]


def test_errors_are_counted_by_class_and_peer_where_they_were_seen():
    a, b, c = hosts([flow("a", "b", 1, count={"errors": {"rnr": 2}}), flow("a", "c", 1)])
    assert (a.errors, a.errors_by_peer, b.errors) == ({"rnr": 2}, {"b": {"rnr": 2}}, {})
    assert [one.status for one in (a, b, c)] == ["error", "error", "passed"]


@given(st.floats(0, 5), st.floats(0, 5))
def test_series_line_up_and_keep_every_byte(first_s, second_s):
    flows = [flow("a", "b", 10), flow("c", "b", 4, of="second")]
    a, b, c = hosts(flows, [entry(delay_s=first_s), entry("second", warmup_s=second_s)])
    assert [one.at_s for one in a.series] == [one.at_s for one in c.series]
    assert sum(one.sent_gbps * one.length_s for one in a.series) == approx(20)
    assert sum(one.received_gbps * one.length_s for one in b.series) == approx(28)
    assert max(one.received_gbps for one in b.series) <= 14.001
