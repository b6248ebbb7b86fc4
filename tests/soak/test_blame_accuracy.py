"""How often blame is right on simulated fleets of 64 hosts by 8 rails, with 1% noise and faults of 8 to 50%.

`pytest -s` prints the figures. RDMALAB_SOAK_SCALE multiplies the number of runs.
"""

import os
from collections import Counter
from itertools import combinations_with_replacement

import pytest
from support.fabric_simulation import KINDS, score

MILLION = 1_000_000  # Each case has seeds of its own. After tuning on them, give it new ones.
SCALE = int(os.environ.get("RDMALAB_SOAK_SCALE", "1"))
ALONE = [(kind,) for kind in KINDS]
TOGETHER = [kinds for kinds in combinations_with_replacement(KINDS, 2) if kinds != ("fleet", "fleet")]


@pytest.mark.parametrize(("mode", "runs"), [("quick", 200), ("full", 6)])
def test_healthy_fleets_are_not_accused(mode, runs):
    runs *= SCALE
    accused = [seed for seed in range(MILLION, MILLION + runs) if score(seed, (), mode)[1]]
    print(f"\n{mode}, healthy: {len(accused)} of {runs} runs accused")
    assert len(accused) < 0.01 * runs, accused


@pytest.mark.timeout(600 * SCALE)
@pytest.mark.parametrize(
    ("mode", "cases", "runs", "first_seed"),
    [
        ("quick", ALONE, 30, 2 * MILLION),
        ("quick", TOGETHER, 10, 4 * MILLION),
        ("full", ALONE, 1, 2 * MILLION),
        ("full", TOGETHER, 1, 3 * MILLION),
    ],
    ids=["quick-one", "quick-two", "full-one", "full-two"],
)
def test_planted_faults_are_found(mode, cases, runs, first_seed):
    planted, missed, wrong = Counter(), [], []
    for seed, kinds in enumerate(cases * runs * SCALE, start=first_seed):
        faults, findings = score(seed, kinds, mode)
        planted.update(kinds)
        missed += [(seed, fault) for fault in faults]
        wrong += [(seed, finding.message) for finding in findings]
    found = planted - Counter(fault.kind for _, fault in missed)
    figures = ", ".join(f"{kind} {found[kind]}/{planted[kind]}" for kind in KINDS)
    print(
        f"\n{mode}, {len(cases[0])} at once: {figures}; {len(wrong)} wrong findings",
        *missed,
        *wrong,
        sep="\n",
    )
    assert all(found[kind] >= 0.99 * planted[kind] for kind in KINDS), missed
    assert len(wrong) <= 0.01 * sum(planted.values()), wrong
