from _rdmalab.model.queue_pair_attributes import (
    ConnectedAttributes,
    DatagramAttributes,
    QueuePairEnd,
    TcpAttributes,
)
from _rdmalab.wire import control_pb2 as pb
from _rdmalab.wire.attributes import decode_attributes, encode_attributes
from hypothesis import given
from hypothesis import strategies as st

u24, u32, u64 = (st.integers(0, 2**bits - 1) for bits in (24, 32, 64))
attributes = (
    st.builds(ConnectedAttributes, u24, u24, u64, st.lists(u32, max_size=3).map(tuple))
    | st.builds(DatagramAttributes, u24, u32)
    | st.builds(TcpAttributes, st.integers(0, 65535), st.binary(max_size=16))
)


@given(st.dictionaries(st.builds(QueuePairEnd, u32, st.booleans()), attributes, max_size=4))
def test_attributes_arrive_unchanged(ends):
    sent = encode_attributes(ends).SerializeToString()
    assert decode_attributes([pb.QueuePairList.FromString(sent)]) == ends
