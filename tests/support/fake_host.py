"""A host with RDMA hardware that we do not have: a sysfs tree, and a stand-in for pyverbs to match."""

from __future__ import annotations

import ipaddress
import socket
import sys
from dataclasses import dataclass, field
from types import SimpleNamespace

from _rdmalab.engine import binding
from _rdmalab.follower import interfaces, sysfs
from _rdmalab.follower.probe import describe_host
from _rdmalab.transport import pyverbs_versions

ACTIVE, NO_MANAGER, POLLING, DISABLED = (4, 5), (2, 5), (1, 2), (1, 3)  # Logical and physical state.
RC, UC, UD = 2, 3, 4


@dataclass
class Card:
    name: str
    pci: str | None = None
    ethernet: bool = False
    address: str | None = None  # With its prefix length.
    state: tuple[int, int] = ACTIVE
    board: str = "MT_0000000838"
    speed: int = 128  # NDR, on four lanes.
    mtu: int = 5
    vendor: int = 0x02C9
    transport: int = 0
    flags: int = 0
    pkeys: tuple[int, ...] = (0xFFFF, 0, 0)
    inline_bytes: dict[int, int] = field(default_factory=lambda: {RC: 828, UC: 828, UD: 956})
    gids: list[tuple[int, str, int]] | None = None  # Index, address and type.
    opens: bool = True
    files: dict[str, str] = field(default_factory=dict)  # Under its folder in /sys/class/infiniband.

    @property
    def netdev(self):
        return f"if_{self.name}"

    def gid_table(self):
        if self.gids is not None or not self.ethernet:
            return [(0, "fe80::1:2:3:4", 0), (1, "fe80::", 0)] if self.gids is None else self.gids
        addresses = ["fe80::1"]
        if self.address:
            ip = ipaddress.ip_interface(self.address).ip
            addresses.append(f"::ffff:{ip}" if ip.version == 4 else str(ip))
        table = [(address, kind) for address in addresses for kind in (1, 2)]
        return [(index, *entry) for index, entry in enumerate(table)] if self.state == ACTIVE else []


class FakeHost:
    def __init__(self, root, monkeypatch):
        self.root, self.cards, self.default_interface = root, {}, "eno1"
        monkeypatch.setattr(sysfs, "SYS", root)
        monkeypatch.setattr(binding, "has_verbs", lambda: True)
        monkeypatch.setattr(pyverbs_versions, "load", self._pyverbs)
        monkeypatch.setattr(interfaces, "default_interface", lambda: self.default_interface)
        monkeypatch.setattr(interfaces, "interface_addresses", self._addresses)

    def describe(self, *cards, devices=None):
        for card in cards:
            self.add(card)
        return describe_host("node", "rack", devices, ())

    def rails(self, *cards):
        return [port.device for port in self.describe(*cards).ports]

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def add(self, card):
        self.cards[card.name] = card
        folder = f"class/infiniband/{card.name}"
        if card.pci:
            self.write(f"{folder}/board_id", card.board)
            self.write(f"devices/{card.pci}/net/{card.netdev}/dev_port", 0)
            (self.root / folder / "device").symlink_to(self.root / "devices" / card.pci)
        for path, text in card.files.items():
            self.write(f"{folder}/{path}", text)

    def _addresses(self):
        return {
            card.netdev: [ipaddress.ip_interface(card.address)]
            for card in self.cards.values()
            if card.address
        }

    def _pyverbs(self):
        listed = [
            SimpleNamespace(name=name.encode(), transport_type=card.transport)
            for name, card in sorted(self.cards.items())
        ]
        return SimpleNamespace(
            device=SimpleNamespace(
                get_device_list=lambda: listed, Context=lambda name: _Context(self.cards[name])
            ),
            pd=SimpleNamespace(PD=lambda context: context),
            cq=SimpleNamespace(CQ=lambda context, depth: context),
            qp=SimpleNamespace(QPCap=SimpleNamespace, QPInitAttr=SimpleNamespace, QP=_Context.create_qp),
            enums=SimpleNamespace(IBV_QPT_RC=RC, IBV_QPT_UC=UC, IBV_QPT_UD=UD),
        )


class _Context:
    def __init__(self, card):
        if not card.opens:
            raise RuntimeError("Permission denied")
        self.card = card

    def close(self):
        pass

    def create_qp(self, attributes):
        if attributes.cap.max_inline_data > self.card.inline_bytes.get(attributes.qp_type, -1):
            raise RuntimeError("Invalid argument")
        return self

    def query_device(self):
        limits = dict.fromkeys(
            ("max_qp_wr", "max_srq_wr", "max_cqe", "max_qp", "max_cq", "max_pd", "max_mr"), 4096
        )
        return SimpleNamespace(
            **limits,
            phys_port_cnt=1,
            vendor_id=self.card.vendor,
            vendor_part_id=4129,
            node_guid=int.from_bytes(bytes.fromhex("a088c20300123456"), sys.byteorder),
            fw_version="28.40.1000",
            atomic_caps=1,
            max_mcast_grp=8,
            max_srq=8,
            max_qp_rd_atom=1024,
            max_qp_init_rd_atom=512,
        )

    def query_port(self, number):
        card = self.card
        return SimpleNamespace(
            state=card.state[0],
            phys_state=card.state[1],
            link_layer=2 if card.ethernet else 1,
            active_mtu=card.mtu,
            active_speed=card.speed,
            active_width=2,
            lid=7,
            flags=card.flags,
            gid_tbl_len=256,
            pkey_tbl_len=len(card.pkeys),
            max_msg_sz=1 << 30,
        )

    def query_pkey(self, number, index):
        return socket.htons(self.card.pkeys[index])

    def query_gid_table(self, most):
        return [
            SimpleNamespace(
                gid_index=index, gid_str=lambda text=text: text, gid_type=kind, port_num=1, ndev_ifindex=0
            )
            for index, text, kind in self.card.gid_table()
        ]
