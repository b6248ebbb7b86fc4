from _rdmalab.wire.clock import LeaderClock
from hypothesis import given
from hypothesis import strategies as st

HOUR_NS = 3600 * 10**9
delays = st.integers(1000, 10**9)


def call(clock, now_ns, offset_ns, up_ns, held_ns, down_ns):
    received_ns = now_ns + up_ns + offset_ns
    returned_ns = now_ns + up_ns + held_ns + down_ns
    clock.observe(now_ns, received_ns, received_ns + held_ns, returned_ns)
    return returned_ns


@given(st.integers(-HOUR_NS, HOUR_NS), st.lists(st.tuples(delays, delays, delays), min_size=1))
def test_the_true_time_is_within_the_stated_error(offset_ns, trips):
    clock, now_ns = LeaderClock(), 0
    for trip in trips:
        now_ns = call(clock, now_ns, offset_ns, *trip)
    local_ns, error_ns = clock.to_local(now_ns + offset_ns, now_ns)
    assert abs(local_ns - now_ns) <= error_ns
    assert error_ns <= min(up + down for up, _, down in trips) / 2 + now_ns * 2e-4 + len(trips) + 1


def test_a_clock_that_jumped_is_read_afresh():
    clock = LeaderClock()
    now_ns = call(clock, call(clock, 0, 0, 1000, 0, 1000), HOUR_NS, 5000, 0, 5000)
    assert abs(clock.to_local(HOUR_NS, now_ns)[0]) < 5000


def test_one_kernel_has_one_clock_unless_the_calls_say_otherwise():
    for offset_ns, exact in ((0, True), (HOUR_NS, False)):
        clock = LeaderClock()
        clock.same_kernel = True
        now_ns = call(clock, 0, offset_ns, 1000, 0, 9000)
        assert (clock.to_local(offset_ns, now_ns) == (0, 0)) == exact
