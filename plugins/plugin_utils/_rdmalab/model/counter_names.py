"""The port counters that we read, and what each one means."""

from __future__ import annotations

import re
from dataclasses import dataclass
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


_EARLY = CounterKind("loss", "packets that arrived after a gap")
_TOLD_OF_GAP = CounterKind("loss", "reports from a peer that our packets were missing")
_NO_RECEIVE = CounterKind("receiver", "messages that found no receive posted here")
_PEER_NOT_READY = CounterKind("receiver", "replies that a peer had no receive posted")
_LINK_DOWN = "times that the link went down"
_PAUSED = CounterKind("congestion", "microseconds for which the switch paused this port")
_PAUSE_NAME = re.compile(r"rx_(prio\d|global)_pause_duration")

_KINDS = {
    "symbol_error": CounterKind("cable", "damaged symbols received", bits=16),
    "port_rcv_errors": CounterKind("cable", "damaged packets received", bits=16),
    "link_downed": CounterKind("cable", _LINK_DOWN, bits=8),
    "link_error_recovery": CounterKind("cable", "times that the link retrained", bits=8),
    "local_link_integrity_errors": CounterKind("cable", "bursts of physical errors", bits=4),
    "rx_crc_errors_phy": CounterKind("cable", "frames received with a bad checksum"),
    "rx_pcs_symbol_err_phy": CounterKind("cable", "damaged symbols that FEC could not correct"),
    "link_down_events_phy": CounterKind("cable", _LINK_DOWN),
    "out_of_sequence": _EARLY,
    "out_of_seq_request": _EARLY,
    "packet_seq_err": _TOLD_OF_GAP,
    "rcvd_seq_err": _TOLD_OF_GAP,
    "local_ack_timeout_err": CounterKind("loss", "acknowledgements that did not come in time"),
    "duplicate_request": CounterKind("loss", "packets that arrived twice"),
    "roce_adp_retrans": CounterKind("loss", "adaptive retransmissions"),
    "completer_retry_err": CounterKind("loss", "retransmissions"),
    "port_xmit_wait": CounterKind("congestion", "ticks spent waiting for the switch's credit", bits=32),
    "np_ecn_marked_roce_packets": CounterKind("congestion", "packets received with a congestion mark"),
    "np_cnp_sent": CounterKind("congestion", "congestion notices sent"),
    "rp_cnp_handled": CounterKind("congestion", "congestion notices that slowed this port"),
    "out_of_buffer": _NO_RECEIVE,
    "send_rnr_err": _NO_RECEIVE,
    "rnr_nak_retry_err": _PEER_NOT_READY,
    "rcvd_rnr_err": _PEER_NOT_READY,
    # These two count 4-byte words, whatever the number of lanes.
    "port_xmit_data": CounterKind("traffic", "bytes sent", bits=32, scale=4),
    "port_rcv_data": CounterKind("traffic", "bytes received", bits=32, scale=4),
    "sent_pkts": CounterKind("traffic", "packets sent"),
    "rcvd_pkts": CounterKind("traffic", "packets received"),
}

# A gap in the packets of one direction shows at its receiver and at its sender.
GAPS_AT_RECEIVER = tuple(name for name, kind in _KINDS.items() if kind is _EARLY)
GAPS_AT_SENDER = tuple(name for name, kind in _KINDS.items() if kind is _TOLD_OF_GAP)


def counter_kind(name: str) -> CounterKind | None:
    return _KINDS.get(name) or (_PAUSED if _PAUSE_NAME.fullmatch(name) else None)
