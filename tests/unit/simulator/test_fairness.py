import numpy as np
import pytest
from simulator.fairness import fair_rates, loads


def rates(capacities, *routes):
    width = max(map(len, routes))
    crossed = np.array([[*route, *[0] * (width - len(route))] for route in routes]).T
    return fair_rates(crossed, np.array([np.inf, *capacities])).tolist()


def test_a_link_is_shared_equally():
    assert rates([90], [1], [1], [1]) == [30, 30, 30]


def test_what_one_cannot_use_goes_to_the_others():
    assert rates([100, 10], [1, 2], [1], [1]) == [10, 45, 45]


def test_a_chain_of_bottlenecks():
    # Link 1 gives 5 each. That leaves 25 of link 2 for two more, and then 87.5 of link 3 for the last.
    assert rates([10, 30, 100], [1], [1, 2], [2], [2, 3], [3]) == [5, 5, 12.5, 12.5, 87.5]


@pytest.mark.parametrize("seed", range(20))
def test_nothing_is_overfull_and_everyone_has_a_full_link_where_nobody_gets_more(seed):
    random = np.random.default_rng(seed)
    capacity = np.array([np.inf, *random.choice([100, 200, 333, 400], 30)])
    crossed = np.array([random.choice(30, 4, replace=False) + 1 for _ in range(60)]).T
    got = fair_rates(crossed, capacity)
    load = loads(crossed, got, len(capacity))
    assert (load <= capacity + 1e-6).all()
    for route, rate in zip(crossed.T, got):
        full = [link for link in route if load[link] > capacity[link] - 1e-4]
        assert any(rate > got[(crossed == link).any(axis=0)].max() - 1e-4 for link in full)
