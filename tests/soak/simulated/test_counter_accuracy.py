"""One bad uplink among 32, named by the switches' counters. The verdict is the one that users get.

These seeds are for scoring only. Tune on those under 2,000,000.
"""

import pytest
from simulator.counted import ROUTINGS, counted_run

FIRST_SEED = 2_100_000


def scores(routing, plant, runs):
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        run = counted_run(routing, plant, seed)
        yield seed, *run.score(run.results())


@pytest.mark.parametrize("plant", ["slow", "lossy"])
@pytest.mark.parametrize("routing", ROUTINGS)
def test_a_bad_uplink_is_named_by_both_ends(routing, plant):
    runs = list(scores(routing, plant, 40))
    missed, others = [one for one in runs if not one[1]], [one for one in runs if one[2]]
    print(
        f"{routing}, {plant}: {40 - len(missed)} of 40 named, {len(others)} with other errors",
        *others,
        sep="\n",
    )
    assert len(missed) <= 2
    assert not any(error.startswith("The cable") for _, _, errors in others for error in errors)


@pytest.mark.parametrize("routing", ROUTINGS)
def test_healthy_fabrics_pass_also_beside_other_tenants(routing):
    runs = [
        one for plant, count in (("nothing", 40), ("tenants", 61)) for one in scores(routing, plant, count)
    ]
    failed = [(seed, errors) for seed, _, errors in runs if errors]
    print(f"{routing}: {len(failed)} of {len(runs)} healthy fabrics failed", *failed, sep="\n")
    assert len(failed) < 0.01 * len(runs)
