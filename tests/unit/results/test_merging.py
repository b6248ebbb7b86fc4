from _rdmalab.model.measurement import FlowCount, OpCount, QueuePairCount
from _rdmalab.results.merging import flow_counts, merge_flows
from hypothesis import given
from hypothesis import strategies as st
from support.records import entry, flow, histogram_of, outcome

small = st.integers(0, 2)
amounts = st.integers(0, 10**6)
counts = st.builds(
    FlowCount,
    small,
    st.floats(0, 10),
    st.builds(OpCount, small, amounts, amounts, st.lists(amounts, min_size=1).map(histogram_of)).map(
        lambda op: (op,)
    ),
    st.builds(QueuePairCount, small, amounts, amounts, small).map(lambda pair: (pair,)),
    st.lists(st.tuples(amounts, amounts), max_size=3).map(tuple),
    st.dictionaries(st.sampled_from(["rnr", "timeout"]), st.integers(1, 9)),
    amounts,
    amounts,
)


def totals(parts):
    return [
        sum(values)
        for values in zip(
            *(
                (
                    part.ops,
                    part.bytes,
                    part.sent,
                    part.arrived,
                    sum(part.errors.values()),
                    sum(op.latency.samples for op in part.by_op),
                    sum(pair.bytes + pair.errors for pair in part.queue_pairs),
                    sum(size * (second + 1) for second, (_, size) in enumerate(part.seconds)),
                )
                for part in parts
            )
        )
    ]


@given(st.lists(counts))
def test_merging_loses_nothing_and_order_does_not_matter(parts):
    merged = merge_flows(parts)
    assert merged == merge_flows(reversed(parts))
    for flow_id, count in merged.items():
        own = [part for part in parts if part.flow == flow_id]
        assert totals([count]) == totals(own)
        assert count.measured_s == max(part.measured_s for part in own)


def test_counted_flows_that_share_a_port_share_the_slowest_window():
    flows = [flow("a", "c", 10, seconds=1), flow("b", "c", 5, seconds=2), flow("d", "e", 10, seconds=1)]
    counted = flow_counts(outcome(flows, [entry(count=10**6)]))
    assert [count.gbps for count in counted.values()] == [5, 5, 10]


def test_counted_flows_that_take_turns_on_a_port_do_not_add_up_to_more_than_it_carries():
    flows = [flow("a", "c", 10, seconds=1), flow("b", "c", 10, seconds=1, count={"began_s": 1})]
    assert [count.gbps for count in flow_counts(outcome(flows, [entry(count=10**6)])).values()] == [5, 5]


def test_timed_flows_keep_their_windows_and_silent_ones_are_left_out():
    timed = flow_counts(outcome([flow("a", "c", 10, seconds=1), flow("b", "c", 5), flow("d", "c")]))
    assert {flow_id: count.gbps for flow_id, count in timed.items()} == {0: 10, 1: 5}
