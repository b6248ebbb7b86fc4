"""Builds the made-up hosts of a case. tests/cases/README.md describes the format."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from support.fake_host import (
    ACTIVE,
    DISABLED,
    HELD_DOWN,
    LANE_GBPS,
    LANES,
    NO_MANAGER,
    POLLING,
    Card,
    FakeHost,
)

CARD_KEYS = {
    "each", "only", "name", "pci", "board", "part", "vendor", "vpd", "sys_image_guid", "pcie", "ethernet", "link",
    "mtu", "state", "address", "netdev", "port_name", "default_route", "gids", "foreign_gids", "pkeys", "members",
    "netdev_gbps", "port_count", "ports", "gbps", "gbps_sending", "bottleneck", "fabric", "counters_when_sending",
    "counters_when_receiving", "bridges", "physfn", "opens", "iwarp", "pfc", "dscp_priorities",
    "slot", "verbs", "numa", "data_direct",
}  # fmt: skip
_STATES = {
    "active": ACTIVE,
    "polling": POLLING,
    "disabled": DISABLED,
    "initializing": NO_MANAGER,
    "held_down": HELD_DOWN,
}
_VERBS = ("listed", "unlisted", "old")
_COUNTER_FOLDERS = ("counters", "hw_counters", "ethtool", "net")
_VENDORS_COUNTERS = {
    0x02C9: ("out_of_sequence", "packet_seq_err", "local_ack_timeout_err"),
    0x14E4: ("oos_drop_count", "seq_err_naks_rcvd", "to_retransmits"),
    0x1DD8: ("resp_rx_outouf_seq", "req_rx_pkt_seq_err", "tx_rdma_retx_pkts"),
    0x8086: ("cnpHandled", "cnpSent"),
}


class CaseError(Exception):
    """The case's file is wrong."""


@dataclass(frozen=True, eq=False)
class CasePort:
    """What is true of a port, whatever its host says about it."""

    host: FakeHost
    card: Card
    keys: dict

    def set_counter(self, file, value):
        folder, _, name = file.partition("/")
        if folder not in _COUNTER_FOLDERS or not name or ".." in name:
            raise CaseError(f"the counter {file} must be under one of {', '.join(_COUNTER_FOLDERS)}")
        if folder == "net":
            self.host.write(f"class/net/{self.card.physical_netdev}/{name}", value)
        elif folder == "ethtool":
            self.host.statistics.setdefault(self.card.physical_netdev, {})[name] = int(value)
        else:
            self.host.write(f"class/infiniband/{self.card.name}/ports/{self.card.number}/{file}", value)


def add_cards(host, number, cards):
    """Give host `number` its cards. Returns its ports, by device and port number."""
    ports = {}
    for place, keys in instances("card", cards, CARD_KEYS, number):
        if keys.get("name") in (None, *host.cards):
            raise CaseError(f"card {place} needs a name that no other card of {host.name} has")
        for port in _add_card(host, number, keys):
            ports[port.card.name, port.card.number] = port
    return ports


def instances(what, templates, known, number):
    """What host `number` has of these cards or GPUs: each one's place in the list, and its keys."""
    for place, template in enumerate(templates, 1):
        check_keys(f"{what} {place}", template, known)
        for i in template.get("each", [0]) if number in template.get("only", [number]) else ():
            yield place, expand(template, {"h": number, "i": i})


def check_keys(what, mapping, known):
    if not isinstance(mapping, dict):
        raise CaseError(f"{what} must be a mapping")
    if unknown := sorted(map(str, set(mapping) - known)):
        raise CaseError(f"{what} has the unknown key {unknown[0]}")


def expand(value, variables):
    """Fill in each `{expression}` or `{expression:format}`. A case is code, like any other test."""
    if isinstance(value, dict):
        return {expand(key, variables): expand(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    text = re.sub(r"\{[^{}]+\}", lambda field: eval(f'f"""{field[0]}"""', dict(variables)), value)
    return {"True": True, "False": False}.get(text, text)


def _add_card(host, number, keys):
    differing = {int(port): its for port, its in keys.get("ports", {}).items()}
    count = int(keys.get("port_count", max(differing, default=1)))
    ports = {port: {**keys, **differing.get(port, {})} for port in range(1, count + 1)}
    for port, its in differing.items():
        check_keys(f"port {port} of {keys['name']}", its, CARD_KEYS)
    if keys.get("verbs", "listed") not in _VERBS:
        raise CaseError(f"the verbs of {keys['name']} must be one of {', '.join(_VERBS)}")
    card = Card(
        keys["name"],
        keys.get("pci"),
        board=str(keys.get("board", "")),
        vendor=_integer(keys.get("vendor", 0x02C9)),
        part=_integer(keys.get("part", 4129)),
        guid=0x02 << 56 | number << 32 | len(host.cards) << 16,
        transport=int(keys.get("iwarp", False)),
        opens=keys.get("opens", True),
        physfn=keys.get("physfn"),
        verbs=keys.get("verbs", "listed"),
        above=_add_slot(host, keys, _add_bridges(host, keys.get("bridges", ()))),
        files=_device_files(keys),
        ports={port: _port_fields(its, number * 512 + len(host.ports) + port) for port, its in ports.items()},
    )
    host.add(card)
    for port_number, its in ports.items():
        port = CasePort(host, card.port(port_number), its)
        if its.get("default_route"):
            host.default_interface = port.card.netdev
        for name in _VENDORS_COUNTERS.get(card.vendor, ()) if port.card.state == ACTIVE else ():
            port.set_counter(f"hw_counters/{name}", 0)
        for key in ("counters_when_sending", "counters_when_receiving"):
            for file, (before, _) in its.get(key, {}).items():
                port.set_counter(file, before)
        yield port


def _integer(value):
    return int(value, 0) if isinstance(value, str) else value


def _device_files(keys):
    files = (
        {f"device/{name}": text for name, text in link_files(*keys["pcie"]).items()} if "pcie" in keys else {}
    )
    optional = {"device/vpd": keys.get("vpd"), "sys_image_guid": keys.get("sys_image_guid")}
    if "numa" in keys:
        files["device/numa_node"] = keys["numa"]
    return {**files, **{name: text for name, text in optional.items() if text}}


def link_files(speed, width, max_speed, max_width):
    return {
        "current_link_speed": f"{float(speed)} GT/s PCIe",
        "current_link_width": width,
        "max_link_speed": f"{float(max_speed)} GT/s PCIe",
        "max_link_width": max_width,
    }


def _add_slot(host, keys, above):
    """The slot is the last port above the card. A card under no bridge gets a root port for it."""
    if "slot" not in keys:
        return above
    if "pcie" not in keys or "pci" not in keys:
        raise CaseError(f"the slot of {keys['name']} needs pci and pcie")
    above = above or (f"d{keys['pci'].rpartition('.')[0]}.0",)
    for name, text in link_files(*keys["pcie"][:2], *keys["slot"]).items():
        host.write("/".join(("devices", *above, name)), text)
    return above


def _add_bridges(host, bridges):
    """Each is a PCIe switch, named by its upstream port's address. Returns the path from the root port down."""
    path = []
    for bridge in reversed(bridges):
        check_keys("a bridge", bridge, {"name", "speed", "width", "max_speed", "max_width"})
        speed, width = bridge["speed"], bridge["width"]
        files = link_files(speed, width, bridge.get("max_speed", speed), bridge.get("max_width", width))
        for end in (f"e{bridge['name']}", bridge["name"]):  # The port above it, which needs some address.
            path.append(end)
            for name, text in files.items():
                host.write("/".join(("devices", *path, name)), text)
    return (*path, f"f{bridges[0]['name']}") if bridges else ()


def _port_fields(keys, lid):
    if keys.get("state", "active") not in _STATES:
        raise CaseError(f"the state of {keys['name']} must be one of {', '.join(_STATES)}")
    state, ethernet = _STATES[keys.get("state", "active")], bool(keys.get("ethernet"))
    link_gbps = float(keys.get("link", 400))
    codes = [(speed, width) for width in LANES for speed in LANE_GBPS]
    speed, width = min(codes, key=lambda code: abs(LANE_GBPS[code[0]] * LANES[code[1]] - link_gbps))
    members = keys.get("members", ())
    netdev_gbps = float(keys.get("netdev_gbps", link_gbps * max(1, len(members))))
    cage = {"phys_port_name": keys["port_name"]} if "port_name" in keys else {}

    def member_files(up):
        return {
            "speed": round(link_gbps * 1000) if up else -1,
            "bonding_slave/mii_status": "up" if up else "down",
        }

    return {
        "ethernet": ethernet,
        "state": state,
        "speed": speed,
        "width": width,
        "mtu": int(math.log2(int(keys.get("mtu", 4096)))) - 7,
        "lid": lid,
        "address": keys.get("address"),
        "interface": keys.get("netdev") or ("bond_" + keys["name"] if members else None),
        "netdev_files": {"speed": round(netdev_gbps * 1000) if state == ACTIVE else -1, **cage},
        "members": {
            name: member_files(place * link_gbps < netdev_gbps) for place, name in enumerate(members)
        },
        "gids": keys.get("gids")
        and [(int(index), gid, int(kind) * ethernet) for index, gid, kind in keys["gids"]],
        "foreign_gids": tuple(keys.get("foreign_gids", ())),
        "pkeys": tuple(map(_integer, keys.get("pkeys", [0xFFFF]))),
        "pfc": keys.get("pfc"),
        "dscp_priorities": keys.get("dscp_priorities", {}),
    }
