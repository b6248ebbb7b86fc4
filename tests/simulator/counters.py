"""Which port counters rise in a step. The names are those of mlx5, or of rxe on Soft-RoCE."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from _rdmalab.model.measurement import FlowCount, PortCounters

from .bandwidth import Shares
from .flows import Batch
from .noise import collapsed_s
from .site import RECEIVE, Site

_RESENT_BYTES = 256 * 1024  # For each lost packet, since the sender goes back to it.
_STRAY_LOSS_CHANCE = 0.002  # A healthy flow loses a packet now and then.
_SOFT_NAMES = {
    "packet_seq_err": "rcvd_seq_err",
    "implied_nak_seq_err": "rcvd_seq_err",
    "out_of_sequence": "out_of_seq_request",
    "local_ack_timeout_err": "completer_retry_err",
    "duplicate_request": "duplicate_request",
    "link_downed": "link_downed",
}


def rises(site: Site, batch: Batch, shares: Shares, counts: Sequence[FlowCount]) -> dict[int, Counter]:
    """By port."""
    risen: dict[int, Counter] = defaultdict(Counter)
    ran_s = np.array([count.measured_s for count in counts])
    lost = site.random.poisson(shares.wasted_gbps * ran_s * 1e9 / 8 / _RESENT_BYTES)
    lost += site.random.random(len(lost)) < (_STRAY_LOSS_CHANCE if site.design.noise.core else 0)
    for flow in np.flatnonzero((lost > 0) & ~batch.dead).tolist():
        sender, receiver, packets = int(batch.sender[flow]), int(batch.receiver[flow]), int(lost[flow])
        if batch.reads[flow]:
            risen[receiver]["implied_nak_seq_err"] += packets
            risen[sender]["duplicate_request"] += packets
        else:
            risen[sender]["packet_seq_err"] += packets
            risen[receiver]["out_of_sequence"] += packets
        risen[int(batch.poster[flow])]["local_ack_timeout_err"] += packets // 200
        # A host sees damage only on its own cable, and only in what arrives.
        if site.resources.waste[site.wire[RECEIVE, receiver, 0]]:
            risen[receiver]["port_rcv_errors" if site.design.is_infiniband else "rx_crc_errors_phy"] += (
                packets
            )
    for flow in np.flatnonzero(batch.dead).tolist():
        risen[int(batch.poster[flow])]["local_ack_timeout_err"] += 7 * batch.flows[flow].queue_pairs
    for flow in np.flatnonzero(shares.congested).tolist():
        notices = int(20_000 * ran_s[flow])
        if site.design.is_infiniband:
            risen[int(batch.sender[flow])]["port_xmit_wait"] += notices
        else:
            risen[int(batch.sender[flow])]["rp_cnp_handled"] += notices
            risen[int(batch.receiver[flow])]["np_cnp_sent"] += notices
    ended_s = site.clock_s + max(count.began_s + count.measured_s for count in counts)
    for port, (phase_s, link_drops) in site.collapses.items():
        if link_drops:
            risen[port]["link_downed"] += int(np.ceil(collapsed_s(phase_s, site.clock_s, ended_s) - 1e-9))
    return risen


def read_counters(site: Site, port: int, risen: Counter) -> PortCounters | None:
    moved = {name: rise for name, rise in risen.items() if rise}
    if site.design.soft:
        moved = {_SOFT_NAMES[name]: rise for name, rise in moved.items() if name in _SOFT_NAMES}
    if not moved:
        return None
    totals = site.counters.setdefault(port, {})
    before = {name: totals.get(name, 0) for name in moved}
    after = {name: before[name] + rise for name, rise in moved.items()}
    totals.update(after)
    return PortCounters(port % site.design.rails, before, after)
