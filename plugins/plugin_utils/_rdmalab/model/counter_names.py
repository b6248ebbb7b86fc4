"""The port counters that we read, and what each one means."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, Optional

PointsTo = Literal["cable", "loss", "congestion", "receiver", "traffic"]


@dataclass(frozen=True)
class CounterKind:
    points_to: PointsTo
    meaning: str  # What it counts, to follow a number.
    bits: Optional[int] = None  # A narrow counter sticks at its maximum.
    scale: int = 1

    def is_stuck(self, value: int) -> bool:
        return self.bits is not None and value == (1 << self.bits) - 1


def _each_priority(template: str, kind: CounterKind) -> dict[str, CounterKind]:
    return {template.format(priority): kind for priority in range(8)}


_EARLY = CounterKind("loss", "packets that arrived after a gap")
_TOLD_OF_GAP = CounterKind("loss", "reports from a peer that our packets were missing")
_LATE_ACK = CounterKind("loss", "acknowledgements that did not come in time")
_DUPLICATE = CounterKind("loss", "packets that arrived twice")
_RESENT = CounterKind("loss", "retransmissions")
_DISCARDED = CounterKind("loss", "received packets that this port discarded")
_NO_RECEIVE = CounterKind("receiver", "messages that found no receive posted here")
_PEER_NOT_READY = CounterKind("receiver", "replies that a peer had no receive posted")
_MARKED = CounterKind("congestion", "packets received with a congestion mark")
_NOTICE_SENT = CounterKind("congestion", "congestion notices sent")
_NOTICE_HANDLED = CounterKind("congestion", "congestion notices that slowed this port")
_PAUSED = CounterKind("congestion", "microseconds for which the switch paused this port")
_PAUSING = CounterKind("congestion", "microseconds for which this host fell behind and paused the switch")
_PAUSE_FRAMES = CounterKind("congestion", "pause frames from the switch")
_PAUSE_FRAMES_SENT = CounterKind("congestion", "pause frames sent because this host fell behind")
_LINK_DOWN = CounterKind("cable", "times that the link went down")
_BAD_CHECKSUM = CounterKind("cable", "frames received with a bad checksum")
_BAD_CODING = CounterKind("cable", "frames received with a damaged symbol")
_UNCORRECTED = CounterKind("cable", "damaged symbols that FEC could not correct")
# A healthy PAM4 link corrects bits all the time, so these are no errors. Their ratio is its margin.
_CORRECTED_BITS = CounterKind("traffic", "bits that FEC corrected")
_WIRE_BITS = CounterKind("traffic", "bits on the wire")

_KINDS = {
    # InfiniBand's own, which RoCE drivers fill in part.
    "symbol_error": CounterKind("cable", "damaged symbols received", bits=16),
    "port_rcv_errors": CounterKind("cable", "damaged packets received", bits=16),
    "link_downed": replace(_LINK_DOWN, bits=8),
    "link_error_recovery": CounterKind("cable", "times that the link retrained", bits=8),
    "local_link_integrity_errors": CounterKind("cable", "bursts of physical errors", bits=4),
    "port_xmit_discards": CounterKind("loss", "packets that this port discarded instead of sending", bits=16),
    "excessive_buffer_overrun_errors": CounterKind("loss", "overruns of the receive buffer", bits=4),
    "port_xmit_wait": CounterKind("congestion", "ticks spent waiting for the switch's credit", bits=32),
    # These two count 4-byte words, whatever the number of lanes.
    "port_xmit_data": CounterKind("traffic", "bytes sent", bits=32, scale=4),
    "port_rcv_data": CounterKind("traffic", "bytes received", bits=32, scale=4),
    # The kernel's own, for any vendor's Ethernet interface.
    "carrier_down_count": _LINK_DOWN,
    "rx_crc_errors": _BAD_CHECKSUM,
    # mlx5. Newer versions of bnxt_re use the same names.
    "out_of_sequence": _EARLY,
    "packet_seq_err": _TOLD_OF_GAP,
    "local_ack_timeout_err": _LATE_ACK,
    "duplicate_request": _DUPLICATE,
    "roce_adp_retrans": CounterKind("loss", "adaptive retransmissions"),
    "np_ecn_marked_roce_packets": _MARKED,
    "np_cnp_sent": _NOTICE_SENT,
    "rp_cnp_handled": _NOTICE_HANDLED,
    "out_of_buffer": _NO_RECEIVE,
    "rnr_nak_retry_err": _PEER_NOT_READY,
    # mlx5, by ethtool.
    "rx_crc_errors_phy": _BAD_CHECKSUM,
    "rx_symbol_err_phy": _BAD_CODING,
    "rx_pcs_symbol_err_phy": _UNCORRECTED,
    "link_down_events_phy": _LINK_DOWN,
    "rx_discards_phy": _DISCARDED,
    **_each_priority("rx_prio{}_discards", _DISCARDED),
    "rx_global_pause_duration": _PAUSED,
    **_each_priority("rx_prio{}_pause_duration", _PAUSED),
    "tx_global_pause_duration": _PAUSING,
    **_each_priority("tx_prio{}_pause_duration", _PAUSING),
    "rx_corrected_bits_phy": _CORRECTED_BITS,
    "rx_bits_phy": _WIRE_BITS,
    # bnxt_re, older versions, and its ethtool counters.
    "oos_drop_count": _EARLY,
    "seq_err_naks_rcvd": _TOLD_OF_GAP,
    "to_retransmits": _LATE_ACK,
    "dup_req": _DUPLICATE,
    "rx_roce_discards": _DISCARDED,
    "rnr_naks_rcvd": _PEER_NOT_READY,
    **_each_priority("rx_pfc_ena_frames_pri{}", _PAUSE_FRAMES),
    **_each_priority("tx_pfc_ena_frames_pri{}", _PAUSE_FRAMES_SENT),
    "rx_roce_errors": CounterKind("cable", "damaged RoCE packets received"),
    "rx_fcs_err_frames": _BAD_CHECKSUM,
    "rx_pcs_symbol_err": _UNCORRECTED,
    "rx_fec_uncorrectable_blocks": CounterKind("cable", "blocks that FEC could not correct"),
    "link_down_events": _LINK_DOWN,
    "rx_corrected_bits": _CORRECTED_BITS,
    "rx_bits": _WIRE_BITS,
    # ionic.
    "frames_rx_bad_fcs": _BAD_CHECKSUM,
    "resp_rx_outouf_seq": _EARLY,  # The driver spells it so.
    "req_rx_pkt_seq_err": _TOLD_OF_GAP,
    "tx_rdma_ack_timeout": _LATE_ACK,
    "resp_rx_dup_request": _DUPLICATE,
    "tx_rdma_retx_pkts": _RESENT,
    "resp_rx_outof_buf": _NO_RECEIVE,
    "req_rx_rnr_retry_err": _PEER_NOT_READY,
    "rx_rdma_ecn_pkts": _MARKED,
    "tx_rdma_cnp_pkts": _NOTICE_SENT,
    "rx_rdma_cnp_pkts": _NOTICE_HANDLED,
    "frames_rx_pripause": _PAUSE_FRAMES,
    "frames_tx_pripause": _PAUSE_FRAMES_SENT,
    # irdma, and ice beneath it.
    "rx_crc_errors.nic": _BAD_CHECKSUM,
    "illegal_bytes.nic": _BAD_CODING,
    "ip4InDiscards": _DISCARDED,
    "ip6InDiscards": _DISCARDED,
    "RxECNMrkd": _MARKED,
    "cnpSent": _NOTICE_SENT,
    "cnpHandled": _NOTICE_HANDLED,
    # Before the third generation it counts only iWARP's segments, so having it does not mean that loss shows.
    "RetransSegs": CounterKind("loss", "segments sent again"),
    # irdma's third generation, the first to count sequence errors.
    "Rcvd Out of order packets": _EARLY,
    "Nak Sequence Error": _TOLD_OF_GAP,
    "RTO": _LATE_ACK,
    "RNR sent": _NO_RECEIVE,
    "RNR received": _PEER_NOT_READY,
    "CRC errors": _BAD_CHECKSUM,
    # Soft-RoCE.
    "out_of_seq_request": _EARLY,
    "rcvd_seq_err": _TOLD_OF_GAP,
    "completer_retry_err": _RESENT,
    "send_rnr_err": _NO_RECEIVE,
    "rcvd_rnr_err": _PEER_NOT_READY,
    "sent_pkts": CounterKind("traffic", "packets sent"),
    "rcvd_pkts": CounterKind("traffic", "packets received"),
}


def _names_of(*kinds: CounterKind) -> tuple[str, ...]:
    return tuple(name for name, kind in _KINDS.items() if kind in kinds)


# A gap in the packets of one direction shows at its receiver and at its sender.
GAPS_AT_RECEIVER = _names_of(_EARLY)
GAPS_AT_SENDER = _names_of(_TOLD_OF_GAP)
# Any of these shows a packet that was lost anywhere on its way. A discard shows only the port's own.
SHOWS_LOSS = _names_of(_EARLY, _TOLD_OF_GAP, _LATE_ACK, _RESENT)
LINK_DOWN = tuple(name for name, kind in _KINDS.items() if kind.meaning == _LINK_DOWN.meaning)


def counter_kind(name: str) -> CounterKind | None:
    return _KINDS.get(name)
