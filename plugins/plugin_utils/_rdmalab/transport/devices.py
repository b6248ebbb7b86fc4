"""What libibverbs says about this host's devices and ports."""

from __future__ import annotations

import contextlib
import dataclasses
import ipaddress
import socket
import sys
from typing import Any, Literal

from ..errors import RdmalabError
from ..model.fleet import Capabilities, FoundPort, Gid, Port, has_roce_v2_ipv4
from . import pyverbs_versions
from .card import accepts, largest

# These numbers are the kernel's ABI, and not every pyverbs has names for them.
_GID_TYPES: tuple[Literal["ib", "roce_v1", "roce_v2"], ...] = ("ib", "roce_v1", "roce_v2")
_QP_TYPES = {"rc": "IBV_QPT_RC", "uc": "IBV_QPT_UC", "ud": "IBV_QPT_UD"}
_STATE_INIT, _STATE_ARMED, _STATE_ACTIVE = 2, 3, 4
_PHYSICAL_POLLING, _PHYSICAL_DISABLED, _PHYSICAL_UP = 2, 3, 5
_LINK_LAYER_ETHERNET = 2
_TRANSPORT_IB, _TRANSPORT_IWARP = 0, 1
_GRH_REQUIRED = 1
_LANES = {1: 1, 2: 4, 4: 8, 8: 12, 16: 2}
_LANE_GBPS = {1: 2.5, 2: 5, 4: 10, 8: 10, 16: 14, 32: 25, 64: 50, 128: 100, 256: 200}
# InfiniBand's speeds up to FDR are named before their line coding.
_INFINIBAND_LANE_GBPS = {**_LANE_GBPS, 1: 2, 2: 4, 4: 8, 16: 13.64}
_VENDOR_EFA, _VENDOR_INTEL, _VENDOR_SOFT_ROCE = 0x1D0F, 0x8086, 0xFFFFFF
_INTEL_X722_PARTS = range(0x37CE, 0x37D4)  # Unlike the E810, it has no RoCE.
_VENDOR_MELLANOX = 0x02C9
# From Connect-IB on. They tell a virtual function even where sysfs does not show its physical one.
_MELLANOX_VIRTUAL_PARTS = range(0x1012, 0x101F, 2)

SOFT_ROCE_DRIVER = "rdma_rxe"
_MOST_REAL_PORTS = 16  # A ConnectX-8 in four planes has 12.
_MAX_INLINE_BYTES = 1024
_MAX_GID_ENTRIES = 2047  # The answer to one query must fit in 64 KiB.


def find_ports(with_capabilities: bool = True) -> list[FoundPort]:
    """Every port that this process can see. RdmalabError, with the fix, if there is none.

    Finding the capabilities creates dozens of queue pairs on each device, which only traffic has a use for.
    """
    verbs = pyverbs_versions.load()
    try:
        devices = verbs.device.get_device_list()
    except Exception:  # pyverbs raises where the kernel has no RDMA support.
        devices = []
    if not devices:
        raise RdmalabError(
            "libibverbs finds no RDMA device. Check `ibv_devices`: load the NIC's driver and install "
            "ibverbs-providers, or add Soft-RoCE with the prepare_hosts playbook. "
            "A container needs /dev/infiniband."
        )
    return [found for device in devices for found in _device_ports(verbs, device, with_capabilities)]


def current_gids(context: Any, port_number: int) -> tuple[Gid, ...]:
    """The port's GID table as it is now. After a link flap, an address comes back at another index."""
    slots = context.query_port(port_number).gid_tbl_len * context.query_device().phys_port_cnt
    gids = []
    for entry in context.query_gid_table(max(1, min(slots, _MAX_GID_ENTRIES))):
        address = ipaddress.IPv6Address(entry.gid_str())
        kind = _GID_TYPES[entry.gid_type]
        # InfiniBand's unused slots hold the subnet prefix alone.
        empty = int(address) % (1 << 64 if kind == "ib" else 1 << 128) == 0
        if entry.port_num == port_number and not empty:
            text = f"::ffff:{address.ipv4_mapped}" if address.ipv4_mapped else str(address)
            gids.append(Gid(entry.gid_index, text, kind, _interface_name(entry.ndev_ifindex)))
    return tuple(sorted(gids, key=lambda gid: gid.index))


def has_proven_wr_calls(context: Any) -> bool:
    """Whether its driver is one on whose ibv_wr_* calls the engine is tested. The others keep ibv_post_send."""
    return context.query_device().vendor_id in (_VENDOR_MELLANOX, _VENDOR_SOFT_ROCE)


def _interface_name(index: int) -> str | None:
    try:
        return socket.if_indextoname(index)
    except OSError:
        return None


def _device_ports(verbs: Any, device: Any, with_capabilities: bool) -> list[FoundPort]:
    name = device.name.decode()
    try:
        with contextlib.closing(verbs.device.Context(name=name)) as context:
            attributes = context.query_device()
            refusal = _refusal(device, attributes)
            if refusal:
                return [FoundPort(Port(name, problem=f"{name} {refusal}"), usable=False)]
            capabilities = _capabilities(verbs, context, attributes) if with_capabilities else Capabilities()
            numbers = range(1, attributes.phys_port_cnt + 1)
            return [_describe(context, name, number, attributes, capabilities) for number in numbers]
    except Exception as error:  # pyverbs' errors, whose classes differ between versions.
        problem = (
            f"{name} cannot be used: {error}. Check that this user may open /dev/infiniband/uverbs*, "
            "and that `ulimit -l` is not tiny."
        )
        return [FoundPort(Port(name, problem=problem), opens=False)]


def _refusal(device: Any, attributes: Any) -> str | None:
    unsupported = "which is not supported. Use rdmalab_transport=tcp."
    if device.transport_type == _TRANSPORT_IWARP:
        if attributes.vendor_id == _VENDOR_INTEL and attributes.vendor_part_id not in _INTEL_X722_PARTS:
            return (
                "is in iWARP mode, which is not supported. Switch it to RoCE with `devlink dev param set "
                "pci/ADDRESS name enable_iwarp value false cmode runtime`, and then the same with "
                "`enable_roce value true`. With Intel's own driver, load irdma with roce_ena=1."
            )
        return f"is an iWARP device, {unsupported}"
    if attributes.vendor_id == _VENDOR_EFA:
        return f"is an EFA device and needs SRD, {unsupported}"
    if device.transport_type != _TRANSPORT_IB:
        return f"is neither InfiniBand nor RoCE, {unsupported}"
    return None


def _describe(context: Any, name: str, number: int, device: Any, capabilities: Capabilities) -> FoundPort:
    state = context.query_port(number)
    ethernet = state.link_layer == _LINK_LAYER_ETHERNET
    soft = device.vendor_id == _VENDOR_SOFT_ROCE
    cabled = state.phys_state == _PHYSICAL_UP or state.state == _STATE_ACTIVE
    gids = current_gids(context, number)
    virtual = device.vendor_id == _VENDOR_MELLANOX and device.vendor_part_id in _MELLANOX_VIRTUAL_PARTS
    problem = _link_problem(state, ethernet, virtual, gids)
    port = Port(
        device=name,
        number=number,
        problem=problem and f"{name}:{number} {problem}",
        link_layer="ethernet" if ethernet else "infiniband",
        mtu=128 << state.active_mtu,
        link_gbps=_link_gbps(state, ethernet) if cabled and not soft else None,
        lid=state.lid,
        grh_required=bool(state.flags & _GRH_REQUIRED),
        gids=gids,
        pkeys=_pkeys(context, number, state.pkey_tbl_len),
        capabilities=dataclasses.replace(
            capabilities,
            message_bytes=state.max_msg_sz,
            # InfiniBand needs a join at the subnet manager, which we do not do.
            multicast=capabilities.multicast and has_roce_v2_ipv4(gids),
        ),
        guid=device.node_guid.to_bytes(8, sys.byteorder).hex(":", 2),
        # The lower half of an InfiniBand port's first GID is its GUID.
        port_guid=ipaddress.IPv6Address(gids[0].address).packed[8:].hex(":", 2)
        if gids and not ethernet
        else None,
        firmware=None if soft else device.fw_version or None,
        driver=SOFT_ROCE_DRIVER if soft else None,
        no_link=not cabled and not (virtual if ethernet else state.phys_state == _PHYSICAL_DISABLED),
        chip=None if soft else device.vendor_part_id,
        virtual=virtual,
    )
    found = FoundPort(port, cabled=cabled)
    # A representor carries raw Ethernet only, so it has no GID table.
    if ethernet and number > 1 and (not state.gid_tbl_len or device.phys_port_cnt > _MOST_REAL_PORTS):
        return dataclasses.replace(found, role="representor")
    return dataclasses.replace(found, role="virtual_function") if virtual else found


def _link_problem(state: Any, ethernet: bool, virtual: bool, gids: tuple[Gid, ...]) -> str | None:
    if state.state == _STATE_ACTIVE:
        return (
            None if gids or not ethernet else "has no address: its GID table is empty. Give it an IP address."
        )
    if ethernet and virtual:
        return (
            "is a virtual function, and is down. Bring its interface up (`ip link`). Then, on the machine that has "
            "the card, check its link state (`ip link set PF vf N state auto`) and the card's own link."
        )
    if ethernet:
        return "is down. Bring its interface up (`ip link`), then check the cable and the switch port."
    if state.state in (_STATE_INIT, _STATE_ARMED):
        return "has a link, but no subnet manager has made it active. Start one (opensm), and check `sminfo`."
    if state.phys_state == _PHYSICAL_UP:
        return (
            "is Down although its link is up, as a virtual function is when it is held down. On the machine that "
            "has the card, turn its link on and give it GUIDs (`ip link set PF vf N state auto`, `node_guid`, "
            "`port_guid`), and check that the subnet manager has virtualization on (`virt_enabled 2`)."
        )
    if state.phys_state == _PHYSICAL_DISABLED:
        return "is disabled. Enable it with `ibportstate`."
    polling = " (Polling)" if state.phys_state == _PHYSICAL_POLLING else ""
    return f"is down{polling}. Check the cable and the port at its far end."


def _link_gbps(state: Any, ethernet: bool) -> float | None:
    speed = getattr(state, "active_speed_ex", 0) or state.active_speed
    lane_gbps = (_LANE_GBPS if ethernet else _INFINIBAND_LANE_GBPS).get(speed, 0)
    return float(lane_gbps * _LANES.get(state.active_width, 0)) or None


def _pkeys(context: Any, number: int, slots: int) -> tuple[int, ...]:
    """In table order, so that a key's place is its index. Zero is an empty slot."""
    keys = [socket.ntohs(context.query_pkey(number, index)) for index in range(slots)]
    while keys and not keys[-1] & 0x7FFF:
        keys.pop()
    return tuple(keys)


def _capabilities(verbs: Any, context: Any, device: Any) -> Capabilities:
    connections, inline_bytes = _probe_queue_pairs(verbs, context)
    return Capabilities(
        connections=connections,
        atomics=device.atomic_caps != 0,
        multicast=device.max_mcast_grp > 0 and "ud" in connections,
        srq=device.max_srq > 0,
        inline_bytes=inline_bytes,
        read_depth=min(device.max_qp_rd_atom, device.max_qp_init_rd_atom, 255),  # A QP's field has 8 bits.
        queue_depth=device.max_qp_wr,
        srq_depth=device.max_srq_wr,
        cq_depth=device.max_cqe,
        queue_pairs=device.max_qp,
        cqs=device.max_cq,
        pds=device.max_pd,
        mrs=device.max_mr,
    )


def _probe_queue_pairs(verbs: Any, context: Any) -> tuple[tuple[str, ...], int]:
    """The connection types that the device will create, and the inline size that all of them take."""
    with contextlib.closing(verbs.pd.PD(context)) as pd, contextlib.closing(verbs.cq.CQ(context, 2)) as cq:

        def create(connection: str, inline_bytes: int) -> Any:
            cap = verbs.qp.QPCap(max_send_wr=1, max_recv_wr=1, max_inline_data=inline_bytes)
            kind = getattr(verbs.enums, _QP_TYPES[connection])
            return verbs.qp.QP(pd, verbs.qp.QPInitAttr(qp_type=kind, scq=cq, rcq=cq, cap=cap))

        create("rc", 0).close()  # Every supported device has RC, so a failure here is the port's problem.
        connections = ("rc", *(name for name in ("uc", "ud") if accepts(create, name, 0)))
        return connections, largest(
            lambda size: all(accepts(create, name, size) for name in connections), _MAX_INLINE_BYTES
        )
