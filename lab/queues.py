"""The queue in front of a cable: one for all traffic, or a priority queue beside an ordinary one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .cables import LabCableEnd
from .commands import LabError
from .topology import MTU_BYTES

_CLASSES = {"priority": "1:10", "ordinary": "1:20"}
_UNLIMITED_MBPS = 100_000


def queue_commands(
    sender: LabCableEnd, rate_mbps: float | None, netem: Sequence[str], priority_dscp: float | None
) -> Iterator[str]:
    """Shell commands that replace the queue of what `sender` sends. `netem` has options other than the rate."""
    tc, link = sender.command("tc"), f"dev {sender.link}"
    # Changing a netem in place would keep its old rate.
    yield f"case $({tc} qdisc show {link} root) in *netem*|*htb*) {tc} qdisc del {link} root;; esac"
    if priority_dscp is None:
        if options := [*netem, *([f"rate {rate_mbps:f}mbit"] if rate_mbps else [])]:
            yield f"{tc} qdisc add {link} root netem {' '.join(options)}"
        return
    # netem sends in the order of arrival, so HTB sets the rate. The ordinary class only borrows what is left.
    rate, turn = f"{rate_mbps or _UNLIMITED_MBPS:f}mbit", f"quantum {2 * MTU_BYTES}"
    priority, ordinary = _CLASSES.values()
    yield f"{tc} qdisc add {link} root handle 1: htb default {ordinary.removeprefix('1:')}"
    yield f"{tc} class add {link} parent 1: classid 1:1 htb rate {rate} {turn}"
    for rank, (name, assured) in enumerate(((priority, rate), (ordinary, "1kbit"))):
        yield f"{tc} class add {link} parent 1:1 classid {name} htb rate {assured} ceil {rate} prio {rank} {turn}"
        yield f"{tc} qdisc add {link} parent {name} netem {' '.join(netem)}"
    match = f"match ip dsfield {int(priority_dscp) << 2:#04x} 0xfc"
    yield f"{tc} filter add {link} parent 1: protocol ip u32 {match} flowid {priority}"


def counters_command(sender: LabCableEnd) -> str:
    return f"{sender.command('tc')} -s class show dev {sender.link}"


def read_counters(sender: LabCableEnd, listing: str) -> dict[str, int]:
    """The packets that have left each queue, from the output of `counters_command`."""
    sent = dict(re.findall(r"^class htb (\S+) .*\n Sent \d+ bytes (\d+) pkt", listing, re.MULTILINE))
    if not sent:
        raise LabError(f"{sender} has no priority queue. Plant the fault 'priority' first.")
    return {queue: int(sent[name]) for queue, name in _CLASSES.items()}
