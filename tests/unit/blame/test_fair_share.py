import math

from _rdmalab.blame.fair_share import fair_shares
from hypothesis import given
from hypothesis import strategies as st

CHAINS = st.lists(st.lists(st.integers(0, 5), min_size=1, unique=True), max_size=8)
CAPACITIES = st.lists(st.floats(1, 800), min_size=6, max_size=6).map(lambda gbps: dict(enumerate(gbps)))


@given(CHAINS, CAPACITIES)
def test_no_resource_is_overfilled_and_each_flow_is_the_largest_on_a_full_one(chains, capacities):
    shares = fair_shares(chains, capacities)
    on = {one: [share for share, chain in zip(shares, chains) if one in chain] for one in capacities}
    assert all(sum(on[one]) <= capacities[one] + 1e-6 for one in capacities)
    for share, chain in zip(shares, chains):
        assert any(sum(on[one]) >= capacities[one] - 1e-6 and share >= max(on[one]) - 1e-6 for one in chain)


def test_what_a_slow_flow_leaves_goes_to_the_others():
    capacities = {"slow": 100, "shared": 400, "unknown": math.inf}
    assert fair_shares([["slow", "shared"], ["shared"], ["unknown"]], capacities) == [100, 300, math.inf]
