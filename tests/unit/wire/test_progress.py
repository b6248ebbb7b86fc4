from _rdmalab.model.measurement import FlowCount, Measurement, OpCount
from _rdmalab.wire.progress import decode_progress, encode_progress, extend, since
from hypothesis import given
from hypothesis import strategies as st

series = st.lists(st.tuples(st.integers(0, 1), st.just(64)), max_size=5).map(tuple)
measurements = st.dictionaries(st.integers(0, 3), series).map(
    lambda flows: Measurement(tuple(FlowCount(flow, seconds=seconds) for flow, seconds in flows.items()))
)


@given(st.none() | measurements, measurements)
def test_the_receiver_gets_the_whole_series_even_if_the_call_is_repeated(earlier, now):
    progress = since(earlier, now)
    assert extend(earlier, progress) == now
    assert extend(now, progress) == now


@given(measurements, series)
def test_progress_arrives_unchanged(earlier, seconds):
    count = FlowCount(2, len(seconds), (OpCount(0, 7, 2**40),), seconds=seconds)
    progress = since(earlier, Measurement((count,), complete=False))
    assert decode_progress(encode_progress(progress)) == progress


def test_only_new_seconds_are_sent():
    earlier, now = (Measurement((FlowCount(0, seconds=((1, 64),) * length),)) for length in (3600, 3601))
    assert since(earlier, now).measurement.flows[0].seconds == ((1, 64),)
