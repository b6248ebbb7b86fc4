import pytest
from _rdmalab.blame.ceiling import payload_ceiling_gbps
from _rdmalab.model.fleet import Gid, Port

ROCE = Port("mlx5_0", mtu=4096, link_gbps=400, gids=(Gid(3, "::ffff:192.0.2.1", "roce_v2"),))
IPV6 = Port("mlx5_0", mtu=4096, link_gbps=400, gids=(Gid(1, "fd00::1", "roce_v2"),))
INFINIBAND = Port("mlx5_0", link_layer="infiniband", mtu=4096, link_gbps=400)


@pytest.mark.parametrize(
    ("port", "mtu", "message_bytes", "gbps"),
    [
        (ROCE, None, 65536, 392.1),
        (ROCE, 1024, 65536, 370.3),
        (ROCE, 4096, 82, 200),
        (ROCE, 4096, 4097, 384.6),
        (IPV6, 4096, 65536, 390.3),
        (INFINIBAND, 4096, 65536, 397.5),
    ],
)
def test_headers_come_off_the_link_rate(port, mtu, message_bytes, gbps):
    assert payload_ceiling_gbps(port, mtu, message_bytes) == pytest.approx(gbps, abs=0.06)


def test_without_a_link_or_a_payload_there_is_no_ceiling():
    assert payload_ceiling_gbps(Port("rxe0", mtu=4096), 4096, 65536) is None
    assert payload_ceiling_gbps(ROCE, 4096, 0) is None
