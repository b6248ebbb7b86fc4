import pytest
from _rdmalab.errors import RdmalabError
from support.benchmarks import load


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"pattern": "scan"}, "pattern: scan"),
        ({"pattern": "pingpong"}, "pattern: pingpong"),
        ({"pattern": "allreduce"}, "pattern: allreduce"),
        ({"pattern": "uniform_random"}, "pattern: uniform_random"),
        ({"pattern": "incast", "burst": {"ops": 2}}, "burst"),
        ({"connection": "uc"}, "connection: uc"),
        ({"count": 5}, "count"),
        ({"setup": "rdma_cm"}, "setup: rdma_cm"),
        ({"threads": 2}, "threads"),
        ({"pd": "follower"}, "pd: follower"),
    ],
)
def test_reconnect_is_refused_by_name_where_it_cannot_work(keys, named):
    with pytest.raises(RdmalabError, match=f"on_error: reconnect cannot work with {named}"):
        load({"traffic": [{"on_error": "reconnect", **keys}]})
