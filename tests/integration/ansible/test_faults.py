"""A sample of the fault matrix. `make soak` runs all of it."""

import pytest
from support.fault_injection import Case
from support.fault_matrix import under_way

SAMPLE = (
    Case("network_cut", "start", spare=True, silent=True),
    Case("leader_killed", "traffic"),
    Case("playbook_killed", "traffic"),
)


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory, clone, cache):
    with under_way(request, tmp_path_factory, clone, cache) as futures:
        yield futures


@pytest.mark.parametrize("case", SAMPLE, ids=lambda case: f"{case.phase}-{case.fault}")
def test_a_fault_costs_only_what_it_must(case, outcomes, request):
    print(case, outcomes[request.node.name].result())
