import random

from _rdmalab.model.fleet import Endpoint
from _rdmalab.preflight.crossed_rails import other_rail_hops, rails_reached
from hypothesis import given
from hypothesis import strategies as st

HOSTS, RAILS = 12, 3
RING = [
    (Endpoint(f"n{n}", rail), Endpoint(f"n{(n + 1) % HOSTS}", rail))
    for rail in range(RAILS)
    for n in range(HOSTS)
]


def miscabled(reaches):
    again = other_rail_hops({hop: reaches(*hop) for hop in RING})
    assert all(a != b for a, b in again)
    return rails_reached({hop: reaches(*hop) for hop in again})


@given(st.dictionaries(st.sampled_from([a for a, _ in RING]), st.integers(0, RAILS - 1), max_size=3))
def test_each_cable_in_another_rails_switch_is_found_with_that_rail(plugged):
    found = miscabled(lambda a, b: plugged.get(a, a.rail) == plugged.get(b, b.rail))
    assert found == {end: rail for end, rail in plugged.items() if rail != end.rail}


def test_joined_rails_with_a_spine_that_drops_everything_accuse_no_cable():
    for seed in range(300):
        draw = random.Random(seed)
        assert miscabled(lambda a, b, draw=draw: draw.random() > 0.25) == {}
