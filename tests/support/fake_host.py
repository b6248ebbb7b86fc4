"""A host with RDMA hardware that we do not have: a sysfs tree, and a stand-in for pyverbs to match."""

from __future__ import annotations

import dataclasses
import functools
import ipaddress
import os
import socket
import struct
import sys
from dataclasses import dataclass, field
from types import SimpleNamespace

from _rdmalab.engine import binding
from _rdmalab.follower import rails
from _rdmalab.host import flow_control, interfaces, port_counters, sysfs
from _rdmalab.host.description import describe_host
from _rdmalab.model.counter_names import counter_kind
from _rdmalab.preflight.rails import choose_rails
from _rdmalab.transport import mlx5dv, pyverbs_versions

# Logical and physical state.
ACTIVE, NO_MANAGER, POLLING, DISABLED, HELD_DOWN = (4, 5), (2, 5), (1, 2), (1, 3), (1, 5)
RC, UC, UD = 2, 3, 4
FOREIGN_INTERFACE = 9999
# By the codes that verbs gives.
LANE_GBPS = {1: 2.5, 2: 5, 8: 10, 4: 10, 16: 14, 32: 25, 64: 50, 128: 100, 256: 200}
LANES = {2: 4, 16: 2, 1: 1, 4: 8}


@dataclass
class Card:
    """A device, and its first port. `ports` has what differs for each port."""

    name: str
    pci: str | None = None
    ethernet: bool = False
    address: str | None = None  # With its prefix length.
    state: tuple[int, int] = ACTIVE
    board: str = "MT_0000000838"
    speed: int = 128  # This and the next are NDR on four lanes, as verbs codes them.
    width: int = 2
    mtu: int = 5
    vendor: int = 0x02C9
    part: int = 4129
    transport: int = 0
    flags: int = 0
    guid: int = 0xA088C20300123456
    lid: int = 7
    pkeys: tuple[int, ...] = (0xFFFF, 0, 0)
    inline_bytes: dict[int, int] = field(default_factory=lambda: {RC: 828, UC: 828, UD: 956})
    gids: list[tuple[int, str, int]] | None = None  # Index, address and type.
    foreign_gids: tuple[int, ...] = ()  # The indexes whose interface is in another namespace.
    opens: bool = True
    verbs: str = "listed"  # Or `unlisted`, or `old`, which gives XDR as NDR.
    data_direct: str | None = None  # What libmlx5 says is the PCI address of its DMA function.
    files: dict[str, str] = field(default_factory=dict)  # Under its folder in /sys/class/infiniband.
    above: tuple[str, ...] = ()  # The PCI bridges over it, from the root port down.
    physfn: str | None = None
    interface: str | None = None
    netdev_files: dict[str, object] = field(default_factory=dict)
    members: dict[str, dict[str, object]] = field(default_factory=dict)  # Of a bond, with each one's files.
    pfc: tuple[int, ...] | None = None  # None: the driver has no DCB.
    dscp_priorities: dict[int, int] = field(default_factory=dict)
    number: int = 1
    ports: dict[int, dict] = field(default_factory=lambda: {1: {}})

    def port(self, number):
        return dataclasses.replace(self, number=number, **self.ports[number])

    @property
    def netdev(self):
        return self.interface or f"if_{self.name}" + (f"_{self.number}" if self.number > 1 else "")

    @property
    def physical_netdev(self):
        return next(iter(self.members), self.netdev)

    def gid_table(self):
        if self.gids is not None or not self.ethernet:
            own = str(ipaddress.IPv6Address(0xFE80 << 112 | self.guid + self.number))
            return [(0, own, 0), (1, "fe80::", 0)] if self.gids is None else self.gids
        addresses = [f"fe80::{self.lid >> 16:x}:{self.lid & 0xFFFF:x}"]
        if self.address:
            ip = ipaddress.ip_interface(self.address).ip
            addresses.append(f"::ffff:{ip}" if ip.version == 4 else str(ip))
        table = [(address, kind) for address in addresses for kind in (1, 2)]
        return [(index, *entry) for index, entry in enumerate(table)] if self.state == ACTIVE else []

    def addresses(self):
        """Its interface holds `address`, and that of every further GID that is not foreign."""
        held = [ipaddress.ip_interface(self.address)] if self.address else []
        for index, text, _ in self.gid_table():
            ip = ipaddress.IPv6Address(text).ipv4_mapped or ipaddress.IPv6Address(text)
            ours = index not in self.foreign_gids and not (ip.is_link_local or ip.is_unspecified)
            if ours and ip not in (address.ip for address in held):
                held.append(ipaddress.ip_interface(f"{ip}/{24 if ip.version == 4 else 64}"))
        return held


class FakeHost:
    def __init__(self, root, monkeypatch, name="node"):
        self.root, self.name, self.cards, self.default_interface = root, name, {}, "eno1"
        self.ports = []
        self.statistics = {}  # What `ethtool -S` shows, by interface.
        self.events = {}  # Those not yet taken, by device.
        self.take_over(monkeypatch)

    def take_over(self, monkeypatch):
        """Be the host that the product sees from now on."""
        monkeypatch.setattr(sysfs, "SYS", self.root)
        monkeypatch.setattr(binding, "has_verbs", lambda: True)
        monkeypatch.setattr(pyverbs_versions, "load", self._pyverbs)
        monkeypatch.setattr(interfaces, "default_interface", lambda: self.default_interface)
        monkeypatch.setattr(interfaces, "interface_addresses", self._addresses)
        monkeypatch.setattr(socket, "if_indextoname", self._interface_name)
        monkeypatch.setattr(port_counters, "_driver_statistics", self._statistics)
        monkeypatch.setattr(flow_control, "ask_kernel", self._dcb_answer)
        monkeypatch.setattr(mlx5dv, "data_direct_address", lambda device: self.cards[device].data_direct)
        monkeypatch.setattr(rails, "EventQueue", self._event_queue)

    def description(self, *cards, devices=None):
        for card in cards:
            self.add(card)
        return describe_host(self.name, None, devices, ())

    def describe(self, *cards, devices=None):
        """With the rails that it would have by itself."""
        return choose_rails([self.description(*cards, devices=devices)])[0]

    def rails(self, *cards):
        return [port.device for port in self.describe(*cards).ports]

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def link(self, path, target):
        for folder in ((self.root / path).parent, self.root / target):
            folder.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(self.root / path):
            (self.root / path).symlink_to(self.root / target)

    def add(self, card):
        self.cards[card.name] = card
        folder, slot = (
            f"class/infiniband/{card.name}",
            "/".join(("devices", *card.above, card.pci or card.name)),
        )
        self.link(f"{folder}/device", slot)
        self.link(f"{slot}/infiniband/{card.name}", folder)
        self.write(f"{folder}/board_id", card.board)
        if card.physfn:
            self.link(f"{slot}/physfn", "/".join(("devices", *card.above, card.physfn)))
        for port in map(card.port, card.ports):
            self.write(
                f"{folder}/ports/{port.number}/phys_state",
                "5: LinkUp" if port.state[1] == 5 else "2: Polling",
            )
            self.write(
                f"{folder}/ports/{port.number}/rate", f"{LANE_GBPS[port.speed] * LANES[port.width]:g} Gb/sec"
            )
            self.write(
                f"{folder}/ports/{port.number}/link_layer", "Ethernet" if port.ethernet else "InfiniBand"
            )
            self.ports.append(port)
            self._add_interfaces(port, slot)
        for path, text in card.files.items():
            self.write(f"{folder}/{path}", text)

    def _add_interfaces(self, port, slot):
        files = {port.netdev: {"dev_port": port.number - 1, **port.netdev_files}, **port.members}
        if port.members:
            files[port.netdev]["bonding/slaves"] = " ".join(port.members)
        for netdev, texts in files.items():
            for path, text in texts.items():
                self.write(f"class/net/{netdev}/{path}", text)
        for member in port.members:
            self.link(f"class/net/{member}/master", f"class/net/{port.netdev}")
        indexes = {index for index, _, _ in port.gid_table()}
        if port.address or not indexes or indexes - set(port.foreign_gids):
            self.link(f"{slot}/net/{port.physical_netdev}", f"class/net/{port.physical_netdev}")
            self.link(f"class/net/{port.physical_netdev}/device", slot)

    def _addresses(self):
        held = {}
        for port in self.ports:
            held.setdefault(port.netdev, []).extend(port.addresses() if port.ethernet else ())
        return held

    def _interface_name(self, index):
        if not 0 < index <= len(self.ports):
            raise OSError("No such device")
        return self.ports[index - 1].netdev

    def _statistics(self, netdev):
        return {name: value for name, value in self.statistics.get(netdev, {}).items() if counter_kind(name)}

    def _dcb_answer(self, netdev):
        """The kernel's answer to DCB_CMD_IEEE_GET, in the layouts of linux/dcbnl.h."""
        port = next((port for port in self.ports if port.physical_netdev == netdev), None)
        if port is None or port.pfc is None:
            return struct.pack("IHHIIi", 20, 2, 0, 1, 0, -95)

        def attribute(kind, value):
            return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)

        pfc = struct.pack("BBBH16Q", 8, sum(1 << priority for priority in port.pfc), 0, 7, *[0] * 16)
        apps = [(3, 5, 4791), *((5, priority, dscp) for dscp, priority in port.dscp_priorities.items())]
        table = b"".join(attribute(1, struct.pack("BBH", *app)) for app in apps)
        body = attribute(1, netdev.encode() + b"\0") + attribute(13, attribute(2, pfc) + attribute(3, table))
        return struct.pack("IHHIIBBxx", 20 + len(body), 78, 0, 1, 0, 0, 21) + body

    def _event_queue(self, device):
        return SimpleNamespace(take=lambda: self.events.pop(device, []), close=lambda: None)

    def _pyverbs(self):
        listed = [
            SimpleNamespace(name=name.encode(), transport_type=card.transport)
            for name, card in sorted(self.cards.items())
            if card.verbs != "unlisted"
        ]
        return SimpleNamespace(
            device=SimpleNamespace(
                get_device_list=lambda: listed,
                Context=lambda name: _Context(self.cards[name], [port.netdev for port in self.ports]),
            ),
            pd=SimpleNamespace(PD=lambda context: context),
            cq=SimpleNamespace(CQ=lambda context, depth: context),
            qp=SimpleNamespace(QPCap=SimpleNamespace, QPInitAttr=SimpleNamespace, QP=_Context.create_qp),
            enums=SimpleNamespace(IBV_QPT_RC=RC, IBV_QPT_UC=UC, IBV_QPT_UD=UD),
        )


class _Context:
    def __init__(self, card, netdevs):
        if not card.opens:
            raise RuntimeError("Permission denied")
        self.card, self._netdevs = card, netdevs

    def close(self):
        pass

    def create_qp(self, attributes):
        if attributes.cap.max_inline_data > self.card.inline_bytes.get(attributes.qp_type, -1):
            raise RuntimeError("Invalid argument")
        return self

    def query_device(self):
        limits = dict.fromkeys(
            ("max_qp_wr", "max_srq_wr", "max_cqe", "max_qp", "max_cq", "max_pd", "max_mr"), 32768
        )
        return SimpleNamespace(
            **limits,
            phys_port_cnt=len(self.card.ports),
            vendor_id=self.card.vendor,
            vendor_part_id=self.card.part,
            node_guid=int.from_bytes(self.card.guid.to_bytes(8, "big"), sys.byteorder),
            fw_version="28.40.1000",
            atomic_caps=1,
            max_mcast_grp=8,
            max_srq=8,
            max_qp_rd_atom=1024,
            max_qp_init_rd_atom=512,
        )

    def query_port(self, number):
        card = self.card.port(number)
        return SimpleNamespace(
            state=card.state[0],
            phys_state=card.state[1],
            link_layer=2 if card.ethernet else 1,
            active_mtu=card.mtu,
            active_speed=min(card.speed, 128) if card.verbs == "old" else card.speed,
            active_width=card.width,
            lid=0 if card.ethernet else card.lid,
            flags=card.flags,
            gid_tbl_len=256,
            pkey_tbl_len=len(card.pkeys),
            max_msg_sz=1 << 30,
        )

    def query_pkey(self, number, index):
        return socket.htons(self.card.port(number).pkeys[index])

    def query_gid_table(self, most):
        return self._gid_entries

    @functools.cached_property
    def _gid_entries(self):
        return [
            SimpleNamespace(
                gid_index=index,
                gid_str=lambda text=text: text,
                gid_type=kind,
                port_num=port.number,
                ndev_ifindex=self._interface_index(port, index),
            )
            for port in map(self.card.port, self.card.ports)
            for index, text, kind in port.gid_table()
        ]

    def _interface_index(self, port, gid_index):
        if not port.ethernet:
            return 0
        return FOREIGN_INTERFACE if gid_index in port.foreign_gids else self._netdevs.index(port.netdev) + 1
