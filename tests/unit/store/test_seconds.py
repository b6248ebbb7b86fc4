import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.measurement import FlowCount, Measurement
from _rdmalab.model.series import Series
from _rdmalab.store.seconds import Column, JoinedSeconds, pack
from hypothesis import given
from hypothesis import strategies as st


def piece(seconds, first=0, worker=0, flow=0):
    return pack([Column(worker, flow, first, Series(*zip(*seconds)))])


def joined(*pieces, final=None, credits=()):
    seconds = JoinedSeconds()
    for one in pieces:
        seconds.add(one)
    return seconds.measurement(final, credits)


@given(st.lists(st.tuples(st.integers(0, 2**64 - 1), st.integers(0, 2**64 - 1)), min_size=1), st.data())
def test_pieces_that_repeat_or_overlap_give_the_series_once(seconds, data):
    pieces, known = [], 0
    for _ in range(5):
        first = data.draw(st.integers(0, known))
        end = data.draw(st.integers(first, len(seconds)))
        pieces.append(piece(seconds[first:end], first))
        known = max(known, end)
    (count,) = joined(*pieces, piece(seconds[known:], known)).flows
    assert list(count.seconds) == seconds


def test_without_a_final_measurement_the_workers_of_a_flow_add_up():
    so_far = joined(piece([(1, 10), (2, 20)]), piece([(5, 50)], worker=1))
    (count,) = so_far.flows
    assert (so_far.complete, count.measured_s, count.ops, count.bytes) == (False, 2, 8, 80)
    assert count.seconds == ((6, 60), (2, 20))


def test_a_final_measurement_gets_the_seconds_that_it_left_out():
    final = Measurement((FlowCount(0, 1.5), FlowCount(1, seconds=((7, 7), (8, 8))), FlowCount(2)))
    whole = joined(piece([(1, 10), (2, 20)]), piece([(7, 7)], flow=1), final=final)
    assert [tuple(count.seconds) for count in whole.flows] == [((1, 10), (2, 20)), ((7, 7), (8, 8)), ()]
    assert (whole.complete, whole.flows[0].measured_s) == (True, 1.5)


def test_a_roots_count_goes_to_each_flow_that_it_credits():
    flows = joined(piece([(3, 30)], flow=4), credits=(((4, 2), (5, 1)),)).flows
    assert {count.flow: tuple(count.seconds) for count in flows} == {4: ((3, 60),), 5: ((3, 30),)}


@pytest.mark.parametrize("damaged", [b"not zlib", piece([(1, 1)])[:-3], piece([(1, 1)], first=1)])
def test_a_damaged_or_missing_piece_is_refused(damaged):
    with pytest.raises(RdmalabError, match="seconds cannot be read"):
        joined(damaged)
