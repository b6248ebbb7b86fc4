import pytest
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.planning.gpus import gpu_path
from support.case_gpus import add_gpus, plug_in, vpd
from support.case_hosts import add_cards
from support.fake_host import FakeHost

ENTRY = Entry("load", (Op("write", 64, 64),), memory="cuda")
GPUS = [{"each": [0, 1], "pci": "000{8+i}:06:00.0", "grace": True, "pcie": [64, 16, 64, 16], "numa": 0}]
CARDS = [
    {
        "each": [0, 1],
        "name": "mlx5_{i}",
        "pci": "000{i}:03:00.0",
        "pcie": [32, 16, 32, 16],
        "numa": 0,
        "data_direct": "000{9-i}:06:00.0",
    }
]


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = FakeHost(tmp_path, monkeypatch)
    ports = add_cards(host, 1, CARDS)
    plug_in(host, add_gpus(host, 1, GPUS, monkeypatch), ports)
    return host


def paths(host):
    described = host.describe()
    return [gpu_path(described, rail, ENTRY, "cuda") for rail in (0, 1)]


def forget_data_direct(host):
    for card in host.cards.values():
        card.data_direct = None


def test_the_path_takes_the_links_of_the_dma_function_and_not_the_cards_own(host):
    seen = [(path.gpu.index, path.data_direct, path.distance) for path in paths(host)]
    assert seen == [(1, True, "switch"), (0, True, "switch")]
    assert [link.gt_per_s for link in (*paths(host)[0].port_links, *paths(host)[0].gpu_links)] == [64, 64]


def test_under_an_old_libmlx5_the_vpd_pairs_them_and_the_path_takes_c2c(host):
    forget_data_direct(host)
    assert [(path.gpu.index, path.data_direct, path.gpu_links) for path in paths(host)] == [
        (1, False, ()),
        (0, False, ()),
    ]


@pytest.mark.parametrize(
    "content", [b"", b"\x82\xff", b"\xff" * 64, vpd(PN="V3"), vpd(V3="another card")[:-5]]
)
def test_a_vpd_that_names_no_function_pairs_nothing(host, content):
    forget_data_direct(host)
    (host.root / "class/infiniband/mlx5_0/device/vpd").write_bytes(content)
    assert [port.data_direct is None for port in host.describe().ports] == [True, False]
