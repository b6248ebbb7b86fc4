"""What one end of a link says of itself, in the same terms whichever tool or driver it came from.

A port counts only the errors that arrive. Those of the other direction are counted at the far end.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Optional

LinkSignal = Literal[
    "bits",  # Received on the wire, idle ones included.
    "raw_errors",  # Bits that FEC corrected.
    "near_misses",  # FEC codewords that needed 7 or more of the 15 corrections that they can get.
    "effective_errors",  # What FEC could not correct.
    "symbol_errors",  # InfiniBand: what was still damaged after FEC and the link's own retries.
    "damaged_packets",
    "flaps",
    "retrains",  # The link recovered without going down.
    "integrity_errors",
    "overruns",
    "sent_bytes",
    "received_bytes",
    "waits",  # The port had something to send, and could not. Each vendor has its own unit.
    "pauses",  # The far end asked it to stop sending.
    "marks",  # Packets that got a congestion mark in the port's queue.
    "send_discards",
    "receive_discards",
]

# Those by which a link's own health is judged.
HEALTH_SIGNALS: tuple[LinkSignal, ...] = (
    "bits", "raw_errors", "effective_errors", "symbol_errors", "damaged_packets", "flaps", "retrains",
    "integrity_errors", "overruns",
)  # fmt: skip
_COUNTERS: dict[LinkSignal, str] = {
    "bits": "rx_bits_phy rx_bits",
    "raw_errors": "rx_corrected_bits_phy rx_corrected_bits",
    "near_misses": "",
    "effective_errors": "rx_pcs_symbol_err_phy rx_pcs_symbol_err rx_fec_uncorrectable_blocks",
    "symbol_errors": "symbol_error SymbolErrorCounter",
    "damaged_packets": (
        "port_rcv_errors PortRcvErrors rx_crc_errors rx_crc_errors_phy rx_fcs_err_frames "
        "HwIfInDot3FrameErrors a_frame_check_sequence_errors rx_symbol_err_phy rx_roce_errors frames_rx_bad_fcs "
        "rx_crc_errors.nic illegal_bytes.nic"
    ),
    "flaps": "link_downed LinkDownedCounter link_down_events_phy link_down_events carrier_down_count",
    "retrains": "link_error_recovery LinkErrorRecoveryCounter",
    "integrity_errors": "local_link_integrity_errors LocalLinkIntegrityErrors",
    "overruns": "excessive_buffer_overrun_errors ExcessiveBufferOverrunErrors",
    "sent_bytes": "port_xmit_data PortXmitData tx_bytes tx_bytes_phy HwIfOutOctets a_octets_transmitted_ok",
    "received_bytes": "port_rcv_data PortRcvData rx_bytes rx_bytes_phy HwIfInOctets a_octets_received_ok",
    "waits": "port_xmit_wait PortXmitWait qdisc_overlimits",
    "pauses": "HwIfInPausePkt a_pause_mac_ctrl_frames_received",
    "marks": "ecn_marked",
    "send_discards": "port_xmit_discards PortXmitDiscards tx_dropped HwIfOutDiscards HwIfOutQDrops qdisc_drops",
    "receive_discards": "rx_dropped rx_discards_phy HwIfInDiscards",
}
_SIGNALS = {name: signal for signal, names in _COUNTERS.items() for name in names.split()}
_SIGNALS["CRC errors"] = "damaged_packets"  # irdma's names have spaces.
_SIGNALS.update(
    {signal: signal for signal in _COUNTERS}
)  # Tools with names of their own are read into these.
_IN_WORDS = ("port_xmit_data", "port_rcv_data", "PortXmitData", "PortRcvData")  # Of four bytes.
_PAUSES_OF_A_PRIORITY = re.compile(r"HwIfInPfc[0-7]Pkt|rx_pause_prio_[0-7]")


@functools.lru_cache(maxsize=4096)
def signal_of(counter: str) -> LinkSignal | None:
    """`counter` is as sysfs, `ethtool -S` or infiniband-diags spells it."""
    return _SIGNALS.get(counter) or ("pauses" if _PAUSES_OF_A_PRIORITY.fullmatch(counter) else None)


def signals_of(counters: Mapping[str, int]) -> dict[LinkSignal, int]:
    """Several counters may count the same thing, so each signal gets the largest of them and not their sum."""
    counts: dict[LinkSignal, int] = {}
    for name, value in counters.items():
        if signal := _SIGNALS.get(name) or signal_of(name):
            count = 4 * value if name in _IN_WORDS else value
            if count >= counts.get(signal, 0):
                counts[signal] = count
    return counts


@dataclass(frozen=True)
class LinkTally:
    """What one end counted over a stretch of time. A signal that it does not offer is left out, and is not zero."""

    counts: dict[LinkSignal, int] = field(default_factory=dict)
    seconds: Optional[float] = None
    gbps: Optional[float] = None  # The rate that the link trained at.

    @property
    def bits(self) -> float | None:
        """How many bits the errors are out of. A link sends bits whether or not it has traffic."""
        if self.counts.get("bits"):
            return self.counts["bits"]
        on_the_wire = self.gbps * 1e9 * self.seconds if self.gbps and self.seconds else 0
        return max(on_the_wire, 8 * self.counts.get("received_bytes", 0)) or None
