"""Every fault in every phase, through ansible-playbook.

RDMALAB_FAULT_PASSES is the number of passes (3), and RDMALAB_FAULT_SEED the first one's seed (1).
"""

import os

import pytest
from support.fault_injection import FAULTS, POINTS, Case
from support.fault_matrix import under_way
from support.playbooks import copy_of_the_clone

FIRST_SEED = int(os.environ.get("RDMALAB_FAULT_SEED", "1"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("RDMALAB_FAULT_PASSES", "3")))
CASES = {
    f"seed{seed}-{phase}-{fault}": Case.drawn(fault, phase, seed)
    for seed in SEEDS
    for phase in POINTS
    for fault in FAULTS
}


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    clone = copy_of_the_clone(tmp_path_factory.mktemp("source") / "clone")
    with under_way(request, tmp_path_factory, clone, tmp_path_factory.mktemp("cache")) as futures:
        yield futures


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_a_fault_costs_only_what_it_must(case, outcomes, request):
    print(case, outcomes[request.node.name].result())
